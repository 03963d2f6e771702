//! Leaving a tree, for a while, to a process that is better set up for it.
//!
//! A command makes a tree runnable and then runs it, or starts a process that does. Nobody holds the
//! lock in between, so a worker that adopts every tree would often get there first:
//!
//! 1. `resume` lifts a pause, with a config that has the tree's provider, and releases the tree.
//! 2. The worker hears of the commit, and runs the tree with a config that lacks the provider.
//! 3. The tree pauses again, as it will after every `resume`.
//!
//! So such a worker waits before it starts the tree's runs. It does not wait if it was given a
//! command for the tree itself, or if the tree's owner has died in the middle of a run.

use std::time::Duration;

use homing_domain::{Timestamp, Tree};

use crate::Labels;
use crate::shared::Shared;

/// Long enough for a new process to start and take the tree.
const HEAD_START: Duration = Duration::from_secs(10);

impl Shared {
    /// Whether an owner that takes the tree now must start none of its runs unasked.
    pub(crate) fn yields(&self, tree: &Tree) -> bool {
        // Work that this owner's own commits bring, as from mail, is new.
        self.head_start_ends(tree)
            .is_some_and(|end| !tree.agenda.has_work() || end > self.clock.now())
    }

    /// If the tree has work that is still left to others, when to look at it again.
    pub(crate) fn yields_until(&self, tree: &Tree) -> Option<Timestamp> {
        let end = self.head_start_ends(tree).filter(|_| tree.agenda.has_work())?;
        let next = tree.agenda.next_timer().map_or(end, |(at, _)| at.min(end));
        (next > self.clock.now()).then_some(next)
    }

    fn head_start_ends(&self, tree: &Tree) -> Option<Timestamp> {
        let hook = self.yield_hook.as_ref()?;
        if !hook(Labels(&tree.labels)) || tree.sessions.iter().any(|it| it.run().is_some()) {
            return None;
        }
        let changed = tree.sessions.iter().map(|session| session.changed).max()?;
        Some(changed.after(HEAD_START))
    }
}
