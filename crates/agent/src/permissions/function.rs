//! Whether a user's own function runs.

use super::{Permission, Permissions, any_matches};
use crate::definitions::Definition;
use crate::functions::Function;

impl Definition {
    /// What becomes of this agent's call of a function. Whoever gave the agent a function has
    /// allowed it, so only the grant's `ask` and `deny` bear on it.
    pub fn decide_function(&self, grant: &Permissions, function: &Function) -> Permission {
        let name = function.spec().name.as_str();
        let traits = function.traits();
        let has_side_effects = !traits.read_only;
        let hands_off = self.read_only || self.orchestration_only;
        let has_it = self.tools.has_function(name) && !any_matches(&self.tools.deny, name);
        let asks = traits.approval
            || self.tools.asks(name.into())
            || (has_side_effects && self.tools.asks_about_side_effects);
        let own = if !has_it || (has_side_effects && hands_off) {
            Permission::Deny
        } else if asks {
            Permission::Ask
        } else {
            Permission::Allow
        };
        own.max(grant.restriction(name.into(), function.access()))
    }
}
