//! The cap that every way in suggests for a tree that has spent its budget.

use homing_domain::{Budget, Tree};

use crate::Snapshot;

/// A cap under which a tree that has spent its budget can go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HigherCap {
    /// For `max_tokens`.
    Tokens(u64),
    /// For `max_cost_usd`, in whole cents.
    Dollars(f64),
}

impl HigherCap {
    /// If the tree is paused for a budget: a round cap that lets it spend as much again.
    pub fn for_tree(snapshot: &Snapshot) -> Option<Self> {
        Self::of(&snapshot.tree)
    }

    pub(crate) fn of(tree: &Tree) -> Option<Self> {
        // A stored cap may have been raised already, and advice must not lower it.
        let stored = tree.limits;
        match tree.spent_budget()? {
            Budget::Tokens => {
                let twice = tree.usage.total_tokens().saturating_mul(2);
                let round = twice.checked_next_multiple_of(1000).unwrap_or(u64::MAX);
                Some(Self::Tokens(round.max(stored.max_tokens.unwrap_or(0))))
            }
            Budget::Cost => {
                let twice = tree.usage.known_usd() * 2.0;
                let cents = (twice.max(stored.max_cost_usd.unwrap_or(0.0)) * 100.0).ceil();
                Some(Self::Dollars(cents / 100.0))
            }
            _ => None,
        }
    }
}
