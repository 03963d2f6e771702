//! Which trees this process owns, follows, queues or retries.
//!
//! The [`Scheduler`] is a state machine. It does no I/O, reads no clock and starts no task. Keepers,
//! owners and readers tell it [`Event`]s, and the dispatcher asks it for the next [`Step`].
//! `Shared` holds it under one lock, and does what it answers.
//!
//! Each tree has one [`State`], which says who stands for it here:
//!
//! ```text
//!              a request, or its turn              Taken
//! Unattended ──────────────────────────▶ Attended ───────────────────────▶ Owned
//!            ◀──────────────────────────          ◀───────────────────────
//!               no request is left                 Released, Gone, Failed
//! ```
//!
//! A tree that is not owned here also has a [`Plan`], which says when to attend to it next.
//!
//! The rule behind most of it: only an owner knows a tree for certain. A reader holds no lock, so
//! what it reports may be out of date. It can make a plan sooner, and never later.

mod events;
mod failures;
mod inspections;
mod policy;
#[cfg(test)]
mod tests;
mod trees;

use std::collections::HashSet;
use std::time::Duration;

use homing_domain::{Timestamp, TreeId};

pub(crate) use self::events::{Event, Notice, Sighting};
use self::failures::Failures;
use self::inspections::Inspections;
pub(crate) use self::policy::Policy;
use self::trees::{Plan, State, Trees};
use crate::Error;

/// How long to wait after the store has failed to list its unfinished trees.
const SCAN_RETRY: Duration = Duration::from_secs(1);

/// `K` is the way to reach a tree's keeper.
pub(crate) struct Scheduler<K> {
    policy: Policy,
    trees: Trees<K>,
    /// The trees that callers wait for, in a process that does not adopt them all.
    wanted: HashSet<TreeId>,
    failures: Failures,
    /// Trees that were reported as needing a later release. Their failure is cleared and found again
    /// each time that such a release takes them.
    too_new: HashSet<TreeId>,
    inspections: Inspections,
    stopping: bool,
}

/// What the dispatcher does next.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// List the unfinished trees, and answer with [`Scheduler::scanned`] or
    /// [`Scheduler::scan_failed`].
    Scan,
    /// Read a tree, and then call [`Scheduler::inspection_ended`].
    Inspect(Inspection),
    /// Have the tree's keeper look at it.
    NotifyKeeper(TreeId),
    /// Sleep until this time, a hint or a wake-up, or until there is capacity for a queued tree.
    Wait { until: Option<Timestamp>, for_capacity: bool },
}

/// How to read a tree without taking it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Inspection {
    pub(crate) tree: TreeId,
    /// Whether to read it even if the store says that it is finished. It has an alarm, which only
    /// taking it clears.
    pub(crate) read_if_finished: bool,
    /// Whether to leave it alone if nobody owns it.
    pub(crate) skip_if_free: bool,
    pub(crate) if_owned: IfOwned,
}

/// What to do about a tree that another process owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IfOwned {
    /// Nothing. The store will say when it needs an owner.
    Leave,
    /// Read its scope, and follow it if that is this process's.
    CheckScope,
    /// Go on following it.
    Follow,
}

/// A queued tree whose turn has come.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub(crate) tree: TreeId,
    /// Whether to ask the store first if another worker has finished it.
    pub(crate) check_first: bool,
}

/// What a caller should do who waits for a tree that is not owned here.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Advice {
    /// Do not read it. After a failed sync, the journal may show what is not durable.
    Failed(Error),
    /// It has runs that start only at its turn, unless `check` and the store says otherwise.
    Queued {
        check: bool,
    },
    Read,
}

impl<K> Scheduler<K> {
    pub(crate) fn new(policy: Policy) -> Self {
        let mut inspections = Inspections::default();
        if policy.adopt {
            inspections.scan_at(Timestamp::default());
        }
        Self {
            policy,
            trees: Trees::new(),
            wanted: HashSet::new(),
            failures: Failures::default(),
            too_new: HashSet::new(),
            inspections,
            stopping: false,
        }
    }

    pub(crate) fn keeper(&self, tree: &TreeId) -> Option<&K> {
        self.trees.get(tree)?.keeper()
    }

    /// Gives a keeper to a tree that has none, and says whether to start it. None starts after
    /// [`Scheduler::stop`].
    #[must_use]
    pub(crate) fn add_keeper(&mut self, tree: &TreeId, keeper: K) -> bool {
        if self.stopping {
            return false;
        }
        self.trees.change(tree, |state| state.attend(keeper));
        true
    }

    /// Removes a keeper, and says whether it did. One that has requests stays, except at shutdown.
    #[must_use]
    pub(crate) fn retire_keeper(&mut self, tree: &TreeId, has_requests: bool) -> bool {
        if has_requests && !self.stopping {
            return false;
        }
        self.trees.change(tree, State::unattend);
        true
    }

    pub(crate) fn stop(&mut self) {
        self.stopping = true;
    }

    /// The store says that a tree may have changed.
    pub(crate) fn hinted(&mut self, tree: TreeId) {
        self.inspections.add(tree, false);
    }

    /// The store says that it may have left hints out.
    pub(crate) fn hints_missed(&mut self, now: Timestamp) {
        self.inspections.scan_at(now);
    }

    pub(crate) fn scanned(&mut self, unfinished: Vec<TreeId>) {
        self.inspections.scanned(unfinished);
    }

    pub(crate) fn scan_failed(&mut self, now: Timestamp) {
        self.inspections.scan_at(now.after(SCAN_RETRY));
    }

    pub(crate) fn inspection_ended(&mut self) {
        self.inspections.end();
    }

    pub(crate) fn next_step(&mut self, now: Timestamp) -> Step {
        let scan = self.inspections.next_scan();
        if scan.is_some_and(|at| at <= now) {
            return Step::Scan;
        }
        while let Some((tree, plan)) = self.trees.pop_alarm(now) {
            self.inspections.add(tree, matches!(plan, Plan::Follow { .. }));
        }
        while let Some((tree, followed)) = self.inspections.pop() {
            // An owner reads its own mail, and a keeper that does not own the tree inspects it.
            if self.keeper(&tree).is_some() {
                return Step::NotifyKeeper(tree);
            }
            if let Some(inspection) = self.plan_inspection(&tree, followed) {
                self.inspections.begin();
                return Step::Inspect(inspection);
            }
        }
        let until = [self.trees.next_alarm(), scan].into_iter().flatten().min();
        Step::Wait { until, for_capacity: self.trees.has_queue() }
    }

    /// There is capacity for one more tree. It goes to the one that has waited longest.
    pub(crate) fn next_turn(&mut self) -> Option<Turn> {
        let tree = self.trees.pop_queue()?;
        Some(Turn { tree, check_first: self.policy.queue_is_shared })
    }

    /// How a keeper inspects its tree. `None` if this process has no interest in it.
    pub(crate) fn inspection(&self, tree: &TreeId) -> Option<Inspection> {
        self.plan_inspection(tree, false)
    }

    fn plan_inspection(&self, tree: &TreeId, followed: bool) -> Option<Inspection> {
        if !self.tracks(tree) {
            return None;
        }
        let plan = self.trees.plan(tree);
        let if_owned = match self.policy.owner_poll {
            None => IfOwned::Leave,
            Some(_) if followed || matches!(plan, Plan::Follow { .. }) => IfOwned::Follow,
            Some(_) => IfOwned::CheckScope,
        };
        Some(Inspection {
            tree: tree.clone(),
            read_if_finished: plan.alarm().is_some(),
            skip_if_free: !self.policy.retake_damaged && self.failures.is_lasting(tree),
            if_owned,
        })
    }

    pub(crate) fn advise_waiter(&self, tree: &TreeId) -> Advice {
        if let Some(error) = self.failures.error(tree) {
            return Advice::Failed(error.clone());
        }
        match self.trees.plan(tree) {
            Plan::Queue(place) if place.runnable => {
                Advice::Queued { check: self.policy.queue_is_shared }
            }
            _ => Advice::Read,
        }
    }

    /// Whether this process launches the tree's runs, given that the tree is in its scope.
    pub(crate) fn stays_for(&self, tree: &TreeId) -> bool {
        self.policy.adopt || self.wanted.contains(tree)
    }

    /// Whether this process's last try at the tree ended in a failure.
    pub(crate) fn has_failed(&self, tree: &TreeId) -> bool {
        self.failures.error(tree).is_some()
    }

    /// A failure is followed up even once nobody wants the tree, or it would be all that a later
    /// caller is ever told.
    fn tracks(&self, tree: &TreeId) -> bool {
        self.stays_for(tree) || self.has_failed(tree)
    }

    /// Whether no tree has a keeper, and none will get one without a new request or hint.
    pub(crate) fn is_idle(&self) -> bool {
        let expects_work = self.trees.has_plans() || !self.inspections.is_empty();
        !self.trees.has_keepers() && (self.stopping || !expects_work)
    }
}
