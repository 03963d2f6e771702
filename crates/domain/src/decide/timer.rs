//! Deadlines, wait timeouts and retry timers.

use crate::{Cause, Decider, Event, Key, Wait};

impl Decider<'_> {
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
