//! Deciding what a session does next, once something about it has changed.

use crate::{Decider, Event, Key, Pause, RunEnd, Session, State, Wait};

/// The one place that decides whether a session is owed a run.
///
/// It is asked in the same commit as every delivery and every run's end, so no crash can fall
/// between an envelope and the successor that admits it.
#[derive(Clone, Copy, Debug)]
pub struct ActivationRouter;

impl ActivationRouter {
    /// Whether the session has no run, and holds an envelope that its current wait lets through.
    pub fn owes_successor(session: &Session) -> bool {
        let held = session.wait.as_ref().map_or(0, |wait| wait.held());
        session.state == State::Idle
            && !session.is_stopping()
            && !session.agent.external
            && session.inbox.len() > held
    }
}

impl Decider<'_> {
    /// Takes one step for the session. Any event that it emits brings it back here.
    pub(super) fn route(&mut self, key: Key) {
        let session = &self.tree[key];
        let parked = session.requests().next().is_some();
        match session.state {
            State::Running(_) if session.is_stopping() => {}
            State::Running(_) if parked => self.pause(key, Pause::Requests),
            State::Running(_) if session.last_turn && session.calls.is_empty() => {
                self.end_run(key, RunEnd::Done);
            }
            State::Paused(Pause::Requests) if !parked => self.reserve(key),
            State::Idle if session.is_stopping() && session.live.is_empty() => self.finalize(key),
            State::Idle if ActivationRouter::owes_successor(session) => {
                self.reserve(key);
                self.conclude_review(key);
            }
            State::Idle if session.answer.is_some() && session.expects_nothing() => {
                self.finalize(key);
            }
            _ => {}
        }
    }

    pub(super) fn reserve(&mut self, session: Key) {
        if let Some(Wait::Children { once: true, .. }) = self.tree[session].wait.as_deref() {
            self.emit(Event::WaitReleased { session });
        }
        self.emit(Event::Reserved { session });
    }
}
