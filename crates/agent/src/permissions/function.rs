//! Whether a user's own function runs.

use super::{Permission, Permissions, any_matches};
use crate::access::Access;
use crate::definitions::Definition;
use crate::functions::{Function, Traits};

impl Definition {
    /// What becomes of this agent's call of a function. Whoever gave the agent a function has
    /// allowed it, so only the grant's `ask` and `deny` bear on it.
    pub fn decide_function(&self, grant: &Permissions, function: &Function) -> Permission {
        let name = function.spec().name.as_str();
        if !self.tools.has_function(name) {
            return Permission::Deny;
        }
        self.decide_own_tool(grant, name, function.traits())
    }

    /// The same for any tool that the agent's author gave it, such as one in a framework.
    pub(crate) fn decide_own_tool(
        &self,
        grant: &Permissions,
        name: &str,
        traits: Traits,
    ) -> Permission {
        let has_side_effects = !traits.read_only;
        let hands_off = self.read_only || self.orchestration_only;
        let is_denied = any_matches(&self.tools.deny, name);
        let asks = traits.approval
            || self.tools.asks(name.into())
            || (has_side_effects && self.tools.asks_about_side_effects);
        let own = if is_denied || (has_side_effects && hands_off) {
            Permission::Deny
        } else if asks {
            Permission::Ask
        } else {
            Permission::Allow
        };
        let access = if has_side_effects { Access::Execute } else { Access::Read };
        own.max(grant.restriction(name.into(), access))
    }
}
