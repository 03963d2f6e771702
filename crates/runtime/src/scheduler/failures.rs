//! What has gone wrong with trees lately, and how long to wait before the next try.
//!
//! This is apart from a tree's state because it outlasts several: a tree that is retried is
//! inspected, queued and taken before its failure is known to be over.

use std::collections::HashMap;
use std::time::Duration;

use homing_domain::TreeId;

use crate::{Error, ErrorKind};

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(5);

/// A disk with room for a run's start but not for its reply has each try pay for a model call.
const LONGEST_DELAY_AFTER_LOST_RUNS: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Failures(HashMap<TreeId, History>);

#[derive(Default)]
struct History {
    /// The latest failure, until the tree is seen to work again.
    error: Option<Error>,
    /// Failures since then.
    in_a_row: u32,
    /// Ownerships in a row that ended in a failure after they had launched runs.
    lost_runs: u32,
}

pub(super) fn may_pass(error: &Error) -> bool {
    error.kind() == ErrorKind::Unavailable
}

impl Failures {
    pub(super) fn error(&self, tree: &TreeId) -> Option<&Error> {
        self.0.get(tree)?.error.as_ref()
    }

    /// Whether the tree has a failure that trying again will not mend.
    pub(super) fn is_lasting(&self, tree: &TreeId) -> bool {
        self.error(tree).is_some_and(|error| !may_pass(error))
    }

    /// Returns how many failures the tree has had in a row.
    pub(super) fn add(&mut self, tree: &TreeId, error: Error) -> u32 {
        let history = self.0.entry(tree.clone()).or_default();
        history.error = Some(error);
        history.in_a_row = history.in_a_row.saturating_add(1);
        history.in_a_row
    }

    pub(super) fn add_lost_runs(&mut self, tree: &TreeId) {
        let history = self.0.entry(tree.clone()).or_default();
        history.lost_runs = history.lost_runs.saturating_add(1);
    }

    pub(super) fn retry_delay(&self, tree: &TreeId) -> Duration {
        let Some(history) = self.0.get(tree) else { return FIRST_DELAY };
        let doubled = |times: u32| FIRST_DELAY * (1 << times.min(16));
        let for_failures = doubled(history.in_a_row).min(LONGEST_DELAY);
        for_failures.max(doubled(history.lost_runs).min(LONGEST_DELAY_AFTER_LOST_RUNS))
    }

    /// The store works for the tree again. Whether its runs can get anywhere is yet to be seen.
    pub(super) fn clear_error(&mut self, tree: &TreeId) {
        match self.0.get_mut(tree) {
            Some(history) if history.lost_runs > 0 => {
                history.error = None;
                history.in_a_row = 0;
            }
            Some(_) => self.clear(tree),
            None => {}
        }
    }

    pub(super) fn clear(&mut self, tree: &TreeId) {
        self.0.remove(tree);
    }
}
