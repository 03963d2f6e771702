//! Deadlines, wait timeouts, retry timers, and the timers that sessions set.

use std::time::Duration;

use crate::refusal::refuse;
use crate::{Cause, Content, Decider, Event, Key, Refusal, RunId, Timer, Timestamp, Wait};

/// Pending timers in one session.
const MAX_TIMERS: usize = 100;
const MAX_DAYS_AHEAD: u64 = 366;
/// A pending timer is kept in memory whole.
const MAX_NOTE: usize = 4 << 10;
const MAX_NAME: usize = 256;

impl Decider<'_> {
    /// The time of this commit.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Has the run's session sent `note` at `at`, or at once if that has passed. Gives the name.
    pub fn set_timer(
        &mut self,
        run: RunId,
        name: Option<String>,
        at: Timestamp,
        note: String,
    ) -> Result<String, Refusal> {
        let key = self.current(run)?;
        let session = &self.tree[key];
        let is_taken = |name: &String| session.timers.iter().any(|timer| timer.name == *name);
        let mut numbered = (session.timers_set + 1..).map(|number| format!("timer-{number}"));
        let name = name.or_else(|| numbered.find(|it| !is_taken(it))).unwrap_or_default();
        if name.trim().is_empty() || name.len() > MAX_NAME {
            refuse!(Invalid, "a timer's name has 1 to {MAX_NAME} bytes");
        }
        if note.trim().is_empty() || note.len() > MAX_NOTE {
            refuse!(
                Invalid,
                "a timer's note has 1 to {MAX_NOTE} bytes; say what is to be done then"
            );
        }
        if at.since(self.now) > Duration::from_hours(24 * MAX_DAYS_AHEAD) {
            refuse!(
                Limit,
                "a timer lies at most {MAX_DAYS_AHEAD} days ahead, and it is now {}",
                self.now
            );
        }
        if is_taken(&name) {
            refuse!(
                Conflict,
                "the timer `{name}` is pending; cancel it first, or use another name"
            );
        }
        if session.timers.len() >= MAX_TIMERS {
            refuse!(Limit, "a session has at most {MAX_TIMERS} pending timers; cancel one first");
        }
        self.emit(Event::TimerSet { session: key, name: name.clone(), at, note });
        Ok(name)
    }

    /// Cancels a timer of the run's session, and says whether it was still pending.
    pub fn cancel_timer(&mut self, run: RunId, name: String) -> Result<bool, Refusal> {
        let session = self.current(run)?;
        let is_pending = self.tree[session].timers.iter().any(|timer| timer.name == name);
        if is_pending {
            self.emit(Event::TimerCancelled { session, name });
        }
        Ok(is_pending)
    }

    /// Fires every timer that is due.
    pub fn tick(&mut self) {
        while let Some((_, key)) = self.tree.agenda.next_timer().filter(|(at, _)| *at <= self.now)
            && self.broken.is_none()
        {
            self.fire(key);
        }
    }

    fn fire(&mut self, key: Key) {
        let session = &self.tree[key];
        if session.deadline.is_some_and(|deadline| deadline <= self.now) {
            self.stop(key, Cause::new("timed_out", "it ran out of time"));
        } else if let Some(due) = session.timers.first().filter(|timer| timer.at <= self.now) {
            let Timer { name, note, .. } = due.clone();
            self.deliver(key, Content::Timer { name, note });
        } else if let Some(Wait::Children { remaining, deadline: Some(at), once: false, .. }) =
            session.wait.as_deref()
            && *at <= self.now
        {
            let names: Vec<&str> =
                remaining.iter().take(20).map(|c| self.tree[*c].id.name()).collect();
            let count = remaining.len();
            let names = names.join(", ");
            let notice = format!(
                "The wait timed out with {count} still working ({names}). Nothing was cancelled, and their outcomes will still arrive."
            );
            self.release_with_notice(key, notice);
        } else {
            self.reserve(key);
        }
    }

    /// Starts the assignment's clock, if it has a time limit and is not yet on it.
    pub(super) fn set_deadline(&mut self, key: Key) {
        let session = &self.tree[key];
        let of_tree = self.limits.timeout.filter(|_| key == Key::ROOT);
        if let Some(timeout) = session.agent.timeout.into_iter().chain(of_tree).min()
            && session.deadline.is_none()
        {
            self.emit(Event::DeadlineSet { session: key, at: self.now.after(timeout) });
        }
    }
}
