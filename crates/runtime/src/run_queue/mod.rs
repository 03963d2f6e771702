//! Choosing a tree's next run, without going through all those that cannot start.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use homing_domain::{Agenda, Decider, Key, QueueCursor, Reservation};

use crate::slots::{Blocked, Conflict, Slot, Slots, Ticket};

/// An owner's memory of the reserved runs that it had to pass over. Each is set aside under what
/// held it up, and is looked at again only once that is gone.
#[derive(Default)]
pub(crate) struct RunQueue {
    /// Every reserved run behind it is in `waiting`.
    cursor: QueueCursor,
    /// A run that was called off stays here until it comes first under its obstacle.
    waiting: BTreeMap<Obstacle, BTreeSet<Reservation>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    /// The task of this session's last run has yet to return.
    Busy(Key),
    Claim(Conflict),
}

/// What a tree can do next.
pub(crate) enum Next {
    /// Start this session's run.
    Start(Key, Slot),
    /// Stay in the line for a slot.
    WaitForSlot,
    /// No run could use a slot.
    Nothing,
}

impl RunQueue {
    /// Finds the first reserved run that nothing holds up, and takes its slot and its claim.
    pub(crate) fn next(
        &mut self,
        decider: &Decider<'_>,
        slots: &Slots,
        ticket: &mut Ticket,
        is_busy: impl Fn(Key) -> bool,
    ) -> Next {
        // Only the end of one of the tree's own runs helps, and that wakes the owner anyway.
        if slots.room_in_tree(decider) == Some(0) {
            return Next::Nothing;
        }
        let tree = decider.tree();
        let is_gone = |obstacle: &Obstacle| match obstacle {
            Obstacle::Busy(session) => !is_busy(*session),
            Obstacle::Claim(conflict) => !slots.still_has(conflict),
        };
        let next = loop {
            let Some((run, waited_for)) = self.first(&tree.agenda, is_gone) else {
                break Next::Nothing;
            };
            let session = &tree[run.session];
            let obstacle = if is_busy(run.session) {
                Obstacle::Busy(run.session)
            } else {
                let alone = session.must_run_alone(decider.limits());
                match slots.take(ticket, &session.agent.write_paths, alone) {
                    Ok(slot) => break Next::Start(run.session, slot),
                    Err(Blocked::Slot) => break Next::WaitForSlot,
                    Err(Blocked::Claim(conflict)) => Obstacle::Claim(conflict),
                }
            };
            match waited_for {
                Some(earlier) => drop(self.waiting.entry(earlier).or_default().remove(&run)),
                None => self.cursor.pass(run),
            }
            self.waiting.entry(obstacle).or_default().insert(run);
        };
        ticket.wants_claim = self.waiting.keys().any(|it| matches!(it, Obstacle::Claim(_)));
        next
    }

    /// The first run that is worth a try, and the obstacle that it was set aside under, if it was.
    fn first(
        &mut self,
        agenda: &Agenda,
        is_gone: impl Fn(&Obstacle) -> bool,
    ) -> Option<(Reservation, Option<Obstacle>)> {
        self.waiting.retain(|_, runs| {
            while runs.first().is_some_and(|run| !agenda.is_queued(*run)) {
                runs.pop_first();
            }
            !runs.is_empty()
        });
        let freed = self.waiting.iter().filter(|(obstacle, _)| is_gone(obstacle));
        let freed = freed.filter_map(|(obstacle, runs)| Some((*runs.first()?, Some(obstacle))));
        let untried = agenda.next_queued(self.cursor).map(|run| (run, None));
        let (run, obstacle) = freed.chain(untried).min_by_key(|(run, _)| *run)?;
        Some((run, obstacle.cloned()))
    }
}
