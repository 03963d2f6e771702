//! Which tools an agent names.

use serde::{Deserialize, Serialize};

use super::{ArgumentRules, Permission, Rule, ToolNames, any_matches};
use crate::stored::is_default;

/// Tool names, in which `*` stands for any text. The default allows every tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolFilter {
    /// The only tools allowed. `None` is all of them.
    #[serde(skip_serializing_if = "is_default")]
    pub allow: Option<Vec<String>>,
    /// Names that `allow` would have, had there been such a tool. They match external tools alone.
    #[serde(skip_serializing_if = "is_default")]
    pub external: Vec<String>,
    /// The user's own functions that it has, whatever `allow` says. These are names, not patterns.
    #[serde(skip_serializing_if = "is_default")]
    pub functions: Vec<String>,
    /// Tools that are not allowed, whatever `allow` says.
    #[serde(skip_serializing_if = "is_default")]
    pub deny: Vec<String>,
    /// Tools that need approval, whatever the tree was granted.
    #[serde(skip_serializing_if = "is_default")]
    pub ask: Vec<String>,
    /// Whether `ask` stands for every tool with side effects, and so for external ones too.
    #[serde(skip_serializing_if = "is_default")]
    pub asks_about_side_effects: bool,
    /// What it may do with the tools that it has.
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: ArgumentRules,
}

impl ToolFilter {
    /// Whether the tool is allowed and not denied.
    pub fn allows<'a>(&self, tool: impl Into<ToolNames<'a>>) -> bool {
        let tool = tool.into();
        !any_matches(&self.deny, tool) && self.allow.as_ref().is_none_or(|a| any_matches(a, tool))
    }

    /// Lets the agent spawn these agents and no others.
    pub fn limit_children<'a>(&mut self, agents: impl IntoIterator<Item = &'a str>) {
        self.arguments.allow.extend(agents.into_iter().map(Rule::spawning));
        self.arguments.otherwise.insert("spawn_agent".to_owned(), Permission::Deny);
    }

    /// Whether its own rules let it spawn this agent, be it with approval.
    pub(crate) fn may_spawn(&self, agent: &str) -> bool {
        let layers = self.arguments.layers("spawn_agent");
        layers.iter().all(|layer| layer.judge_agent(agent) != Permission::Deny)
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function == name)
    }

    pub(crate) fn allows_external(&self, tool: &str) -> bool {
        self.allows(tool) || (any_matches(&self.external, tool) && !any_matches(&self.deny, tool))
    }

    pub(crate) fn asks(&self, tool: ToolNames<'_>) -> bool {
        any_matches(&self.ask, tool)
    }
}
