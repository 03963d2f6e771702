//! What can happen to one tree, and what the scheduler makes of it.

use homing_domain::{Timestamp, TreeId};
use homing_storage::Rest;

use super::Scheduler;
use super::failures::may_pass;
use super::trees::{Plan, State};
use crate::Error;

#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// A caller depends on the tree being run.
    Wanted,
    /// No caller does any more.
    Unwanted,
    /// Its keeper has the lock, and has read the journal.
    Taken,
    /// The new owner's first commit is durable.
    Recovered,
    /// The owner has runs to launch, and no capacity.
    NeedsCapacity,
    /// The owner is giving up, and has stopped runs that it launched. `Failed` follows.
    RunsLost,
    /// The owner has given the tree up in order. `ours` is whether this process may run it.
    Released { rest: Rest, ours: bool },
    /// Its keeper has deleted it, or has found it missing or finished.
    Gone,
    /// Its keeper could not take it, or has lost it.
    Failed(Error),
    /// A reader saw this, some time ago.
    Seen(Sighting),
    /// A reader could not read it.
    ReadFailed(Error),
}

/// What a tree looked like to someone who did not hold its lock.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sighting {
    /// It is finished or is another scope's or host's, or the store will say when it needs an owner.
    NothingToDo,
    /// It is in this scope, and another process owns it.
    OwnedElsewhere,
    /// It has work, or a timer that is due.
    Runnable,
    /// It has mail, or something that a crash left and only an owner clears away.
    NeedsOwner,
    /// Nothing can run until mail comes or this deadline, if any, passes.
    Idle(Option<Timestamp>),
}

/// What to do after an event.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub(crate) struct Effects {
    /// The dispatcher may be asleep past the next alarm, or not waiting for capacity.
    pub(crate) wake_dispatcher: bool,
    /// A failure was recorded, which the tree's waiters must hear of.
    pub(crate) notice: Option<Notice>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    /// The tree will not be tried again unless something asks for it.
    Stopped(Error),
    /// It will be tried again.
    Retrying(Error),
    /// It has failed again, which is not worth another line in the log.
    StillRetrying,
    /// It needs a later release, and the log has said so.
    StillTooNew,
}

impl<K> Scheduler<K> {
    pub(crate) fn handle(&mut self, tree: &TreeId, event: Event, now: Timestamp) -> Effects {
        let old_alarm = self.trees.next_alarm();
        let had_queue = self.trees.has_queue();
        let mut notice = None;
        match event {
            Event::Wanted if self.policy.adopt => {}
            Event::Wanted => drop(self.wanted.insert(tree.clone())),
            Event::Unwanted => drop(self.wanted.remove(tree)),
            Event::Taken => self.trees.change(tree, State::own),
            Event::Recovered | Event::NeedsCapacity | Event::RunsLost | Event::Released { .. }
                if !self.trees.is_owned(tree) =>
            {
                debug_assert!(false, "{event:?} from a keeper that does not own `{tree}`");
            }
            Event::Recovered => {
                self.failures.clear_error(tree);
                self.too_new.remove(tree);
            }
            Event::NeedsCapacity => self.trees.enqueue(tree, true),
            Event::RunsLost => self.failures.add_lost_runs(tree),
            Event::Released { rest, ours } => self.on_released(tree, rest, ours),
            Event::Gone => self.on_gone(tree),
            Event::Failed(error) => {
                // A lost lease comes this way too. Another worker may be running the tree already,
                // so it is not taken back. The retry reads it first, and leaves it if it is owned.
                self.trees.change(tree, State::disown);
                notice = self.on_failure(tree, error, now);
            }
            // The owner knows better, and says what is left to do when it releases the tree.
            Event::Seen(_) | Event::ReadFailed(_) if self.trees.is_owned(tree) => {}
            Event::Seen(sighting) => self.on_seen(tree, sighting, now),
            Event::ReadFailed(error) => notice = self.on_failure(tree, error, now),
        }
        let alarm = self.trees.next_alarm();
        let is_sooner = alarm.is_some_and(|new| old_alarm.is_none_or(|old| new < old));
        Effects { wake_dispatcher: is_sooner || (self.trees.has_queue() && !had_queue), notice }
    }

    fn on_released(&mut self, tree: &TreeId, rest: Rest, ours: bool) {
        self.failures.clear(tree);
        self.trees.change(tree, State::disown);
        if rest == Rest::Finished {
            self.wanted.remove(tree);
        }
        let stays = ours && self.stays_for(tree);
        match rest {
            Rest::Runnable if stays => self.trees.enqueue(tree, true),
            Rest::Idle(Some(until)) if stays => {
                self.trees.change_plan(tree, |_| Plan::Sleep { until });
            }
            _ => self.trees.change_plan(tree, |_| Plan::Nothing),
        }
    }

    /// The tree stays wanted, since a request to create it anew may be with its keeper already.
    fn on_gone(&mut self, tree: &TreeId) {
        debug_assert!(self.keeper(tree).is_some(), "only a keeper knows that `{tree}` is gone");
        self.too_new.remove(tree);
        self.failures.clear(tree);
        self.trees.change(tree, |state| state.disown().with_plan(Plan::Nothing));
    }

    fn on_failure(&mut self, tree: &TreeId, error: Error, now: Timestamp) -> Option<Notice> {
        if !self.tracks(tree) {
            return None;
        }
        let in_a_row = self.failures.add(tree, error.clone());
        if error.needs_upgrade() && !self.too_new.insert(tree.clone()) {
            return Some(Notice::StillTooNew);
        }
        if !may_pass(&error) {
            return Some(Notice::Stopped(error));
        }
        let retry = Plan::Retry { at: now.after(self.failures.retry_delay(tree)) };
        self.trees.change_plan(tree, |plan| match plan {
            // Its waiters are told of the failure until it is looked at again, and its turn may be
            // far off. The retry puts it back in the queue.
            Plan::Queue(_) => retry,
            plan => plan.or_sooner(retry),
        });
        Some(if in_a_row == 1 { Notice::Retrying(error) } else { Notice::StillRetrying })
    }

    /// A sighting never puts an alarm off or takes a tree out of the queue, because it may be older
    /// than the plan:
    ///
    /// 1. A reader sees a deadline an hour away, and is held up before it reports that.
    /// 2. A message comes. A keeper takes the tree, runs it, and releases it to sleep ten seconds.
    /// 3. The reader reports. If its hour replaced the ten seconds, the tree would oversleep.
    ///
    /// An alarm that is too early costs one needless read.
    fn on_seen(&mut self, tree: &TreeId, sighting: Sighting, now: Timestamp) {
        if !self.tracks(tree) {
            return;
        }
        let alarm = match sighting {
            Sighting::Runnable => return self.trees.enqueue(tree, true),
            Sighting::NeedsOwner => return self.trees.enqueue(tree, false),
            // Only an owner can tell that a failure is over, or that an alarm is no longer needed.
            Sighting::Idle(deadline) => {
                let spare_alarm = deadline.is_none() && self.trees.plan(tree).alarm().is_some();
                if spare_alarm || self.has_failed(tree) {
                    return self.trees.enqueue(tree, false);
                }
                deadline.map(|until| Plan::Sleep { until })
            }
            // The failure was this process's, and must not hide what another gets done.
            Sighting::NothingToDo => {
                self.failures.clear_error(tree);
                None
            }
            Sighting::OwnedElsewhere => {
                self.failures.clear_error(tree);
                self.policy.owner_poll.map(|poll| Plan::Follow { at: now.after(poll) })
            }
        };
        // A tree in the queue is not reserved in the store, so another worker can get there first:
        //
        // 1. This process has no capacity, and queues the tree. Its waiters stop reading it.
        // 2. Another process takes the tree and runs it, and a reader here sees that.
        // 3. The waiters must read it again, or they would learn its outcome only at its turn.
        self.trees.change_plan(tree, |plan| {
            let plan = plan.not_known_runnable();
            alarm.map_or(plan, |alarm| plan.or_sooner(alarm))
        });
    }
}
