//! A tree's own limits, and its pause when a budget is spent.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Budget, Decider, Event, Json, Key, Limits, Pause, State, Tree, TreeLimits};

/// Gives the process's limits for a tree with these labels.
pub trait DeriveLimits: fmt::Debug + Sync {
    /// The same labels must always give the same limits.
    fn derive(&self, labels: &BTreeMap<String, Json>) -> Limits;
}

impl Tree {
    /// Whether each of its sessions pauses at its next safe point.
    pub fn has_spent_budget(&self, limits: &Limits) -> bool {
        self.has_spent_tokens(limits) || self.has_spent_cost(limits)
    }

    fn has_spent_tokens(&self, limits: &Limits) -> bool {
        self.spent.total_tokens() >= limits.max_tokens
    }

    fn has_spent_cost(&self, limits: &Limits) -> bool {
        limits.max_cost_usd.is_some_and(|max| self.spent.known_usd() >= max)
    }
}

impl<'a> Decider<'a> {
    /// Has the limits derived again whenever this commit changes the tree's labels.
    #[must_use]
    pub fn deriving(self, derive: &'a dyn DeriveLimits) -> Self {
        Self { derive: Some(derive), ..self }
    }

    /// The limits in force for the tree, with everything decided so far.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(super) fn set_labels(&mut self, labels: impl IntoIterator<Item = (String, Json)>) {
        for (name, value) in labels {
            self.emit(Event::LabelSet { name, value });
        }
        if let Some(derive) = self.derive {
            self.limits = self.tree.effective_limits(&derive.derive(&self.tree.labels));
        }
    }

    /// Stores the limits that `given` names, and leaves the rest.
    pub(super) fn set_limits(&mut self, given: TreeLimits) {
        if given.or(self.tree.limits) != self.tree.limits {
            self.emit(Event::LimitsSet(given));
            self.limits = self.tree.effective_limits(&self.limits);
        }
        let Some(timeout) = given.timeout else { return };
        let Some(root) = self.tree.root() else { return };
        if root.is_stopping() || matches!(root.state, State::Cleaning | State::Finished(_)) {
            return;
        }
        // Counted from the assignment's start, a timeout given to an old tree would end it at once.
        let mut at = self.now.after(timeout);
        if let Some(of_agent) = root.agent.timeout {
            at = at.min(root.assigned.after(of_agent));
        }
        self.emit(Event::DeadlineSet { session: Key::ROOT, at });
    }

    /// Pauses the session if the tree has spent a budget, and says whether it has.
    pub(super) fn pause_if_spent(&mut self, session: Key) -> bool {
        let tokens = self.tree.spent.total_tokens();
        let usd = self.tree.spent.known_usd();
        let stored = self.tree.limits;
        let has_spent_tokens = self.tree.has_spent_tokens(&self.limits);
        let has_spent_cost = self.tree.has_spent_cost(&self.limits);
        let (spent, reason): (&[Budget], _) = match (has_spent_tokens, has_spent_cost) {
            (false, false) => return false,
            (true, false) => {
                let advice = advice("max_tokens", stored.max_tokens.is_some());
                (&[Budget::Tokens], format!("the tree has spent {tokens} tokens; {advice}"))
            }
            (false, true) => {
                let advice = advice("max_cost_usd", stored.max_cost_usd.is_some());
                (&[Budget::Cost], format!("the tree has spent ${usd:.2}; {advice}"))
            }
            (true, true) => {
                let spent = format!("the tree has spent {tokens} tokens and ${usd:.2}");
                let reason = format!("{spent}; raise its max_tokens and max_cost_usd and resume");
                (&[Budget::Tokens, Budget::Cost], reason)
            }
        };
        self.pause_for(session, Pause::Trouble(reason), spent);
        true
    }
}

/// Raising the process's limit does nothing for a tree that has its own.
fn advice(limit: &str, is_stored: bool) -> String {
    if is_stored {
        format!("raise the {limit} that is stored with it and resume")
    } else {
        format!("raise {limit} and resume")
    }
}
