//! Lifting pauses, and giving failed sessions another try.

use crate::refusal::refuse;
use crate::{Content, Decider, Key, Pause, Refusal, State, Status};

const RETRY: &str = "Your last assignment failed, and you are asked to try again. Go on from where you stopped. Children that were cancelled go on if you send them a message.";

impl Decider<'_> {
    /// Lifts the pauses at and under `top` that wait for no decision, and retries what failed if
    /// that is asked for.
    ///
    /// A refused command must leave no event. So once any session goes on, the command succeeds,
    /// and a session that cannot be retried stays as it is.
    pub(super) fn resume(&mut self, top: Key, retry_failed: bool) -> Result<(), Refusal> {
        let before = self.tree.position;
        let mut first_refusal = None;
        // Parents come first, so a failed parent is open again by the time its children are retried.
        for key in self.tree.subtree(top).map(|session| session.key).collect::<Vec<_>>() {
            let session = &self.tree[key];
            if matches!(session.state, State::Paused(Pause::Trouble(_))) {
                self.reserve(key);
            } else if retry_failed
                && session.status() == Status::Failed
                && let Err(refusal) = self.retry(key)
            {
                first_refusal.get_or_insert(refusal);
            }
        }
        if !retry_failed || self.tree.position > before {
            return Ok(());
        }
        self.check_not_stopped(top)?;
        first_refusal.map_or(Ok(()), Err)
    }

    fn retry(&mut self, key: Key) -> Result<(), Refusal> {
        let ended_badly = |status: Status| status.is_finished() && status != Status::Completed;
        // The highest is named, because nothing below it can be continued before it is.
        if let Some(above) = self.tree.ancestors(key).filter(|it| ended_badly(it.status())).last() {
            let next_step = match above.status() {
                Status::Failed => format!("retry `{}` instead", above.id),
                _ => format!("continue `{}` with a message first", above.id),
            };
            refuse!(
                Conflict,
                "`{}` cannot be retried, because its ancestor `{}` has ended as {}; {next_step}",
                self.tree[key].id,
                above.id,
                above.status()
            );
        }
        self.post(key, Content::Notice(RETRY.to_owned())).map(drop)
    }

    /// Whoever retries a session that was stopped wants it to go on, which a retry does not do.
    fn check_not_stopped(&self, key: Key) -> Result<(), Refusal> {
        let session = &self.tree[key];
        let id = &session.id;
        if session.is_stopping() {
            refuse!(Busy, "`{id}` is being stopped; retry once that has ended");
        }
        if let status @ (Status::Cancelled | Status::TimedOut) = session.status() {
            refuse!(
                Conflict,
                "`{id}` has ended as {status}, and only failed sessions are retried; continue it with a message"
            );
        }
        Ok(())
    }
}
