//! Stopping, cleaning up, and sending an outcome home.

use std::collections::BTreeMap;

use crate::{Cause, Content, Decider, Event, Json, Key, Refusal, RunEnd, RunId, State, Status};

impl Decider<'_> {
    /// Cancels a child of the run's session, with all its descendants.
    pub fn cancel_child(&mut self, run: RunId, name: &str) -> Result<Key, Refusal> {
        let child = self.tree.child(self.current(run)?, name)?.key;
        self.stop(child, Cause::new("cancelled", "its parent cancelled it"));
        Ok(child)
    }

    /// Fails the run's session. `output` is what it has to show all the same.
    pub fn give_up(
        &mut self,
        run: RunId,
        message: String,
        output: Option<String>,
    ) -> Result<(), Refusal> {
        let session = self.current(run)?;
        self.fail_with_output(session, Cause::new("error", message), output);
        Ok(())
    }

    /// The same for a session that has taken its last turn without finishing.
    pub fn give_up_out_of_turns(
        &mut self,
        run: RunId,
        output: Option<String>,
    ) -> Result<(), Refusal> {
        let session = self.current(run)?;
        self.fail_with_output(session, Cause::out_of_turns(self.tree[session].turns), output);
        Ok(())
    }

    fn fail_with_output(&mut self, session: Key, cause: Cause, output: Option<String>) {
        self.fail(session, cause);
        if let Some(output) = output {
            self.record_answer(session, output, None);
        }
    }

    /// Stops a session whose own run, if it has one, is known to do nothing more.
    pub(super) fn fail(&mut self, session: Key, cause: Cause) {
        self.end_run(session, RunEnd::Done);
        self.stop(session, cause);
    }

    /// Records the cause on the session and a cancel on every live descendant, in this one commit.
    pub(super) fn stop(&mut self, top: Key, cause: Cause) {
        self.stop_for(top, cause, None);
    }

    /// The same, and records on the session who asked for it.
    pub(super) fn stop_for(&mut self, top: Key, cause: Cause, mut by: Option<String>) {
        let inherited = format!("`{}` ended as {}", self.tree[top].id, cause.status());
        let mut stack = vec![(top, cause)];
        while let Some((key, cause)) = stack.pop() {
            let session = &self.tree[key];
            if session.ending().is_none() && !session.is_stopping() {
                let cancel = |child: &Key| (*child, Cause::new("cancelled", &inherited));
                stack.extend(session.live.iter().rev().map(cancel));
                self.emit(Event::Stopping { session: key, cause, by: by.take() });
            }
        }
    }

    /// Ends the assignment of a session that has no run and no live child.
    pub(super) fn finalize(&mut self, session: Key) {
        if self.tree[session].resources.is_empty() {
            self.publish(session);
        } else {
            self.emit(Event::Cleaning { session });
        }
    }

    /// Publishes the outcome of a session whose cleanup is over.
    pub fn cleaned(&mut self, session: Key, details: BTreeMap<String, Json>, failed: bool) {
        if self.tree[session].state != State::Cleaning {
            return;
        }
        for (name, value) in details {
            self.emit(Event::DetailSet { session, name, value });
        }
        if failed {
            let cause = Cause::new("cleanup", "its cleanup failed; the log has the detail");
            self.emit(Event::Stopping { session, cause, by: None });
        }
        self.publish(session);
    }

    /// The completion coordinator: the outcome, its envelope and the release of the parent's wait
    /// are one commit, which the successor's reservation then joins.
    pub(super) fn publish(&mut self, key: Key) {
        let status = self.tree[key].causes.first().map_or(Status::Completed, Cause::status);
        if status != Status::Completed || self.tree[key].agent.external {
            self.drain(key);
        }
        let session = &self.tree[key];
        let parent = session.parent;
        let assignment = session.assignment;
        self.emit(Event::Published {
            session: key,
            assignment,
            status,
            output: session.answer.map(|answer| answer.text),
            causes: session.causes.clone(),
            review: session.answer.and_then(|answer| answer.review),
            details: session.details.clone(),
        });
        if let Some(parent) = parent {
            self.deliver(parent, Content::Outcome { from: key, assignment });
            let wait = self.tree[parent].wait.as_ref();
            if wait.is_some_and(|wait| wait.is_released_by(key, status)) {
                self.emit(Event::WaitReleased { session: parent });
            }
        }
        // Mail that came during the cleanup would otherwise lie in a finished session's inbox.
        if !self.tree[key].inbox.is_empty() {
            self.assign(key);
            if parent.is_none() {
                self.emit(Event::CountsRestarted);
            }
        }
    }

    /// Completes the transcript of a session that will take no more turns.
    fn drain(&mut self, session: Key) {
        self.lose_calls(session, |_| true);
        let seqs: Vec<u64> = self.tree[session].inbox.iter().map(|p| p.envelope.seq).collect();
        if !seqs.is_empty() {
            self.emit(Event::Admitted { session, seqs, more: false });
        }
    }
}
