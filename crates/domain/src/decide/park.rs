//! The rules for a runner that is plain code: it takes no turns, and decides anew what to wait for
//! each time that it is woken.

use std::collections::BTreeSet;

use super::wait::NO_REPLY;
use crate::{
    Decider, Event, Json, Key, Recipient, Refusal, RunId, State, Status, Timestamp, Until, Wait,
};

impl Decider<'_> {
    /// Ends the run until mail comes or `deadline` passes. The outcomes of these children are held
    /// back as in any wait. Unlike other waits, this one ends with whatever wakes the session.
    pub fn park(
        &mut self,
        run: RunId,
        names: &[String],
        until: Until,
        deadline: Option<Timestamp>,
    ) -> Result<(), Refusal> {
        let session = self.current(run)?;
        let mut named = BTreeSet::new();
        for name in names {
            named.insert(self.tree.child(session, name)?.key);
        }
        let mut endings = named.iter().filter_map(|child| self.tree[*child].ending());
        // The outcomes that end the wait are in the inbox already, and must not be held back.
        if named.is_disjoint(&self.tree[session].live)
            || endings.any(|ending| until.is_met_by(ending.status))
        {
            named.clear();
        }
        let children = named.into_iter().collect();
        self.emit(Event::WaitArmed { session, children, until, deadline, once: true });
        self.close(session);
        Ok(())
    }

    /// Ends the run until the parent replies to a question that an earlier run asked.
    pub fn await_reply(&mut self, run: RunId) -> Result<(), Refusal> {
        let session = self.current(run)?;
        // Mail may be the reply, and brings a successor in any case.
        if self.tree[session].inbox.is_empty() && !self.is_asking(session) {
            self.emit(Event::Asked { session });
        }
        self.close(session);
        Ok(())
    }

    /// Drops the session's wait, which would keep an answer from being final.
    pub fn end_wait(&mut self, run: RunId) -> Result<(), Refusal> {
        let session = self.current(run)?;
        if self.tree[session].wait.is_some() {
            self.emit(Event::WaitReleased { session });
        }
        Ok(())
    }

    /// Gives a waiting session a run with no mail, because its code has more to do.
    pub fn wake(&mut self, session: Key) {
        let waiting = &self.tree[session];
        if waiting.state != State::Idle || waiting.wait.is_none() {
            return;
        }
        if self.is_asking(session) {
            // The question stays open, so it is a timer that accounts for this run.
            let reason = "its code has more to do".to_owned();
            self.emit(Event::Slept { session, until: self.now, reason, retry: false });
        }
        self.reserve(session);
    }

    /// Admits all that the run may. No limit applies, since no model is shown it.
    pub fn admit_all(&mut self, run: RunId) -> Result<(), Refusal> {
        let session = self.between_turns(run)?;
        let seqs: Vec<u64> = self.tree[session].inbox.open_to(run.number).collect();
        if !seqs.is_empty() {
            self.emit(Event::Admitted { session, seqs, more: false });
        }
        Ok(())
    }

    /// Adds an item that is the result of some work, which breaks a row of crashes.
    pub fn append_result(&mut self, run: RunId, item: Json) -> Result<(), Refusal> {
        let session = self.between_turns(run)?;
        let progress = self.tree[session].crashes_in_a_row() > 0;
        self.emit(Event::Appended { session, item, progress });
        Ok(())
    }

    /// Sends a child a message, and says which of the child's assignments will read it.
    pub fn instruct(&mut self, run: RunId, child: &str, text: String) -> Result<u32, Refusal> {
        let key = self.send(run, Recipient::Child(child), text)?;
        let child = &self.tree[key];
        Ok(child.assignment + u32::from(child.state == State::Cleaning))
    }

    /// Gives a child its task again if it has ended without success, and says which assignment
    /// is then its latest.
    pub fn restart(&mut self, run: RunId, child: &str, task: String) -> Result<u32, Refusal> {
        let found = self.tree.child(self.current(run)?, child)?;
        if found.ending().is_some_and(|ending| ending.status != Status::Completed) {
            return self.instruct(run, child, task);
        }
        Ok(found.assignment)
    }

    /// Replies to a child's question, or tells it that no reply will come. A child that has
    /// stopped waiting is sent nothing, since a message would give it a new assignment.
    pub fn reply_to(
        &mut self,
        run: RunId,
        child: &str,
        text: Option<String>,
    ) -> Result<(), Refusal> {
        let key = self.tree.child(self.current(run)?, child)?.key;
        match text {
            _ if !self.is_asking(key) => {}
            Some(text) => drop(self.send(run, Recipient::Child(child), text)?),
            None => self.release_with_notice(key, NO_REPLY.to_owned()),
        }
        Ok(())
    }

    fn is_asking(&self, session: Key) -> bool {
        self.tree[session].wait.as_deref() == Some(&Wait::Reply)
    }
}
