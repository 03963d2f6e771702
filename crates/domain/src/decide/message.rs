//! Putting envelopes into inboxes, and reopening finished sessions for them.

use super::check_text;
use crate::refusal::refuse;
use crate::{Content, Decider, Event, Key, Refusal, RunId, Status, Wait};

/// Whom a session can write to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient<'a> {
    /// Its parent.
    Parent,
    /// The child of this name.
    Child(&'a str),
}

impl Decider<'_> {
    /// Sends a message from a run. One from the parent answers the child's question, if it has one.
    pub fn send(&mut self, run: RunId, to: Recipient<'_>, text: String) -> Result<Key, Refusal> {
        let from = self.current(run)?;
        let target = match to {
            Recipient::Parent => self.parent_of(from)?,
            Recipient::Child(name) => self.tree.child(from, name)?.key,
        };
        self.post(target, Content::Message { from, text })?;
        if to != Recipient::Parent && self.tree[target].wait.as_deref() == Some(&Wait::Reply) {
            self.emit(Event::WaitReleased { session: target });
        }
        Ok(target)
    }

    /// Asks the parent a question. The run ends, and the session waits for a message in reply.
    pub fn ask(&mut self, run: RunId, text: String) -> Result<(), Refusal> {
        let session = self.current(run)?;
        let parent = self.parent_of(session)?;
        check_text("question", &text)?;
        self.deliver(parent, Content::Question { from: session, text });
        self.emit(Event::Asked { session });
        self.close(session);
        Ok(())
    }

    /// Tells a run's session something on the runtime's behalf.
    pub fn notify(&mut self, run: RunId, text: String) {
        if self.tree.is_current(run) {
            self.deliver(run.session, Content::Notice(text));
        }
    }

    fn parent_of(&self, key: Key) -> Result<Key, Refusal> {
        match self.tree[key].parent {
            Some(parent) => Ok(parent),
            None => refuse!(NotFound, "this is the root session, which has no parent"),
        }
    }

    /// Delivers a message that may be refused. A finished session starts a new assignment for it.
    pub(super) fn post(&mut self, to: Key, content: Content) -> Result<u64, Refusal> {
        check_text("message", content.text().unwrap_or_default())?;
        let session = &self.tree[to];
        let id = &session.id;
        if session.is_stopping() {
            refuse!(Busy, "`{id}` is being stopped; send it again once that has ended");
        }
        if session.inbox.is_full(&self.limits) {
            refuse!(Busy, "the inbox of `{id}` is full (max_pending); send it again later");
        }
        if session.ending().is_some() {
            self.reopen(to)?;
            if to == Key::ROOT && matches!(content, Content::User(_)) {
                self.emit(Event::CountsRestarted);
            }
        }
        Ok(self.deliver(to, content))
    }

    /// Gives a finished session a new assignment, and each completed ancestor one in which to
    /// receive the outcome.
    fn reopen(&mut self, key: Key) -> Result<(), Refusal> {
        let mut finished = vec![key];
        for ancestor in self.tree.ancestors(key) {
            let id = &ancestor.id;
            match ancestor.status() {
                Status::Completed => finished.push(ancestor.key),
                Status::Finalizing => {
                    refuse!(Busy, "its ancestor `{id}` is finalizing; send it again in a moment")
                }
                status if status.is_finished() => {
                    refuse!(
                        Conflict,
                        "its ancestor `{id}` has ended as {status}; continue that one first"
                    )
                }
                _ => {}
            }
        }
        for session in finished.into_iter().rev() {
            self.assign(session);
        }
        Ok(())
    }

    pub(super) fn assign(&mut self, session: Key) {
        self.emit(Event::Assigned { session });
        if session == Key::ROOT || self.tree[session].agent.external {
            self.set_deadline(session);
        }
    }

    /// Delivers an envelope. An outcome that reaches a closed run is fenced to it.
    pub(super) fn deliver(&mut self, session: Key, content: Content) -> u64 {
        let target = &self.tree[session];
        let closed = target.run().filter(|run| run.closed);
        let fence = closed.filter(|_| matches!(content, Content::Outcome { .. }));
        let seq = target.inbox.next_seq();
        self.emit(Event::Delivered { session, seq, content, fence: fence.map(|run| run.number) });
        seq
    }
}
