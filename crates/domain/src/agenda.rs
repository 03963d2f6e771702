//! What a tree's owner has to do, indexed so that no step scans every session.

use std::collections::BTreeSet;

use crate::{Key, Position, Session, State, Status, Timestamp, Wait};

/// A reserved run. These sort in the order to start them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reservation {
    /// Sessions that have run before go first, so that a parent is not stuck behind its children.
    is_first_run: bool,
    at: Position,
    /// Whose run it is.
    pub session: Key,
}

/// How far someone has gone through the reserved runs. Runs that are reserved later always lie
/// ahead of it, even those that go first.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueCursor {
    first_runs: Position,
    later_runs: Position,
}

impl QueueCursor {
    /// Moves past what [`Agenda::next_queued`] gave.
    pub fn pass(&mut self, reservation: Reservation) {
        if reservation.is_first_run {
            self.first_runs = reservation.at + 1;
        } else {
            self.later_runs = reservation.at + 1;
        }
    }
}

/// The effects that the state calls for. Recovery reads them as any other step does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Agenda {
    queued: BTreeSet<Reservation>,
    timers: BTreeSet<(Timestamp, Key)>,
    to_stop: BTreeSet<Key>,
    to_clean: BTreeSet<Key>,
    asking: BTreeSet<Key>,
    running: u32,
    paused: u32,
    expected: u32,
    holding: u32,
}

/// One session's share of the agenda.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Duties {
    queued: Option<Reservation>,
    timer: Option<Timestamp>,
    to_stop: bool,
    to_clean: bool,
    asking: bool,
    running: bool,
    paused: bool,
    /// A timer or an outside worker will move it on with no help from a person.
    expected: bool,
    holding: bool,
}

impl Duties {
    pub(crate) fn of(session: &Session) -> Self {
        let mut queued = None;
        let mut wake = None;
        match session.state {
            State::Queued(at) => {
                let is_first_run = session.runs == 0;
                queued = Some(Reservation { is_first_run, at, session: session.key });
            }
            State::Sleeping { until, .. } => wake = Some(until),
            _ => {}
        }
        let wait = session.wait.as_deref();
        let wake = wake.into_iter().chain(wait.and_then(Wait::deadline)).min();
        let running = session.run().is_some();
        let paused = session.status() == Status::Paused;
        let own_timer = session.timers.first().map(|timer| timer.at);
        // Mail does not lift a pause, so a paused session's timer brings nobody any further.
        let will_wake = wake.is_some() || (own_timer.is_some() && !paused);
        Self {
            queued,
            timer: wake.into_iter().chain(own_timer).chain(session.deadline).min(),
            to_stop: running && session.is_stopping(),
            to_clean: matches!(session.state, State::Cleaning),
            asking: matches!(wait, Some(Wait::Reply)),
            running,
            paused,
            expected: will_wake || (session.agent.external && session.ending().is_none()),
            holding: !session.resources.is_empty(),
        }
    }
}

fn swap<T: Ord>(set: &mut BTreeSet<T>, old: Option<T>, new: Option<T>) {
    if old != new {
        if let Some(old) = old {
            set.remove(&old);
        }
        set.extend(new);
    }
}

fn recount(count: &mut u32, old: bool, new: bool) {
    *count = *count + u32::from(new) - u32::from(old);
}

impl Agenda {
    pub(crate) fn update(&mut self, key: Key, old: Duties, new: Duties) {
        swap(&mut self.queued, old.queued, new.queued);
        swap(&mut self.timers, old.timer.map(|t| (t, key)), new.timer.map(|t| (t, key)));
        swap(&mut self.to_stop, old.to_stop.then_some(key), new.to_stop.then_some(key));
        swap(&mut self.to_clean, old.to_clean.then_some(key), new.to_clean.then_some(key));
        swap(&mut self.asking, old.asking.then_some(key), new.asking.then_some(key));
        recount(&mut self.running, old.running, new.running);
        recount(&mut self.paused, old.paused, new.paused);
        recount(&mut self.expected, old.expected, new.expected);
        recount(&mut self.holding, old.holding, new.holding);
    }

    /// The sessions with a reserved run, in the order to start them.
    pub fn queued(&self) -> impl ExactSizeIterator<Item = Key> {
        self.queued.iter().map(|reservation| reservation.session)
    }

    /// The first reserved run that the cursor has not passed.
    pub fn next_queued(&self, cursor: QueueCursor) -> Option<Reservation> {
        let first_from = |is_first_run, at| {
            let start = Reservation { is_first_run, at, session: Key::ROOT };
            self.queued.range(start..).next().copied()
        };
        let later_run = first_from(false, cursor.later_runs).filter(|it| !it.is_first_run);
        later_run.or_else(|| first_from(true, cursor.first_runs))
    }

    /// Whether the run is still reserved, and has been neither started nor called off.
    pub fn is_queued(&self, reservation: Reservation) -> bool {
        self.queued.contains(&reservation)
    }

    /// The sessions whose live run must be stopped.
    pub fn to_stop(&self) -> impl Iterator<Item = Key> {
        self.to_stop.iter().copied()
    }

    /// The sessions whose resources must be closed.
    pub fn to_clean(&self) -> impl ExactSizeIterator<Item = Key> {
        self.to_clean.iter().copied()
    }

    /// The earliest timer, and whose it is.
    pub fn next_timer(&self) -> Option<(Timestamp, Key)> {
        self.timers.first().copied()
    }

    /// How many runs are live.
    pub fn running(&self) -> u32 {
        self.running
    }

    /// Whether any run is live or reserved, or any cleanup is due.
    pub fn has_work(&self) -> bool {
        self.running > 0 || !self.queued.is_empty() || !self.to_clean.is_empty()
    }

    /// Whether any session has resources open.
    pub fn holds_resources(&self) -> bool {
        self.holding > 0
    }

    /// Whether nothing will happen until a person acts.
    pub fn needs_person(&self) -> bool {
        self.paused > 0 && self.is_still()
    }

    /// The sessions waiting for a reply that nothing in the tree can bring about.
    pub(crate) fn unanswerable(&self) -> impl Iterator<Item = Key> {
        let stuck = self.paused == 0 && self.is_still();
        self.asking.iter().copied().take_while(move |_| stuck)
    }

    fn is_still(&self) -> bool {
        !self.has_work() && self.expected == 0
    }
}
