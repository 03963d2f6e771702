//! The caps that every way in suggests for a tree that has spent its budget.

use homing_domain::{Budget, Timestamp, Tree};

use crate::Snapshot;

/// Caps under which a tree that has spent its budget can go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HigherCap {
    tokens: Option<u64>,
    /// In whole cents.
    usd: Option<f64>,
    /// When the tree times out, paused or not.
    deadline: Option<Timestamp>,
}

impl HigherCap {
    /// If the tree is paused for its budgets: round caps that let it spend as much again.
    pub fn for_tree(snapshot: &Snapshot) -> Option<Self> {
        Self::of(&snapshot.tree)
    }

    pub(crate) fn of(tree: &Tree) -> Option<Self> {
        let paused = tree.sessions.iter().filter(|session| session.spent_budget().is_some());
        let latest = paused.max_by_key(|session| session.changed)?;
        let has_spent = |budget| [latest.budget, latest.also_spent].contains(&Some(budget));
        Some(Self {
            tokens: has_spent(Budget::Tokens).then(|| more_tokens(tree)),
            usd: has_spent(Budget::Cost).then(|| more_dollars(tree)),
            deadline: tree.root()?.deadline,
        })
    }

    /// The flags of `homing resume` that set them.
    pub fn flags(&self) -> String {
        let tokens = self.tokens.map(|tokens| format!("--max-tokens {tokens}"));
        let usd = self.usd.map(|usd| format!("--max-cost {usd:.2}"));
        [tokens, usd].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// A sentence to follow the advice, with a space before it. Empty if the tree has no timeout.
    pub fn timeout_warning(&self) -> String {
        match self.deadline {
            Some(at) => format!(" Its timeout runs on while it is paused, and ends it at {at}."),
            None => String::new(),
        }
    }
}

/// A stored cap may have been raised already, and advice must not lower it.
fn more_tokens(tree: &Tree) -> u64 {
    let twice = tree.usage.total_tokens().saturating_mul(2);
    let round = twice.checked_next_multiple_of(1000).unwrap_or(u64::MAX);
    round.max(tree.limits.max_tokens.unwrap_or(0))
}

fn more_dollars(tree: &Tree) -> f64 {
    let twice = tree.usage.known_usd() * 2.0;
    (twice.max(tree.limits.max_cost_usd.unwrap_or(0.0)) * 100.0).ceil() / 100.0
}
