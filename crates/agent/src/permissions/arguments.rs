//! Rules with an argument, and those of them that bear on one tool.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Permission, Rule, Subject, matches};
use crate::stored::is_default;

/// What an agent's file says of commands, paths and agents. The serde form is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ArgumentRules {
    /// The exceptions to `otherwise`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) allow: Vec<Rule>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ask: Vec<Rule>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) deny: Vec<Rule>,
    /// By tool, what becomes of a call that no rule covers, if it is not left to the grant.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) otherwise: BTreeMap<String, Permission>,
}

impl ArgumentRules {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        is_default(self)
    }

    /// The tool as it is listed: its name, or the rules that it is limited to.
    pub fn listed(&self, tool: &str) -> Vec<String> {
        if self.otherwise.get(tool) != Some(&Permission::Deny) {
            return vec![tool.to_owned()];
        }
        let rules = self.allow.iter().filter(|rule| can_allow(rule, tool));
        rules.filter_map(Rule::argument).map(|argument| format!("{tool}({argument})")).collect()
    }

    /// Takes over a parent's restrictions, so that it cannot get around them through a child.
    pub(crate) fn inherit(&mut self, parent: &Self) {
        for (own, inherited) in [(&mut self.ask, &parent.ask), (&mut self.deny, &parent.deny)] {
            for rule in inherited {
                if !own.contains(rule) {
                    own.push(rule.clone());
                }
            }
        }
    }

    /// What they make of this tool's calls.
    pub(crate) fn layers(&self, tool: &str) -> Vec<Layer<'_>> {
        let layer = |tool: &str| {
            let otherwise = self.otherwise.get(tool).copied().unwrap_or(Permission::Allow);
            Layer::new(tool, [&self.allow, &self.ask, &self.deny], otherwise)
        };
        let mut layers = vec![layer(tool)];
        // These show what is in a file, so they are kept to what the agent may read.
        if matches!(tool, "grep" | "glob" | "edit_file") {
            layers.push(layer("read_file"));
        }
        layers
    }
}

/// The arguments that one party, the grant or the agent, has named for one tool.
pub(crate) struct Layer<'a> {
    pub(super) allow: Vec<&'a str>,
    pub(super) ask: Vec<&'a str>,
    pub(super) deny: Vec<&'a str>,
    /// What becomes of a call that none of them covers.
    pub(crate) otherwise: Permission,
}

impl<'a> Layer<'a> {
    pub(super) fn new(
        tool: &str,
        [allow, ask, deny]: [&'a [Rule]; 3],
        otherwise: Permission,
    ) -> Self {
        let arguments = |rules: &'a [Rule], applies: fn(&Rule, &str) -> bool| {
            rules.iter().filter(|rule| applies(rule, tool)).filter_map(Rule::argument).collect()
        };
        Self {
            allow: arguments(allow, can_allow),
            ask: arguments(ask, can_restrict),
            deny: arguments(deny, can_restrict),
            otherwise,
        }
    }

    pub(super) fn restricts(&self) -> bool {
        !self.ask.is_empty() || !self.deny.is_empty()
    }

    /// Whether the argument can make a difference.
    pub(crate) fn depends_on_argument(&self) -> bool {
        self.restricts() || (self.otherwise != Permission::Allow && !self.allow.is_empty())
    }

    /// What a model may be told: the only arguments that are not refused, if there is such a list.
    pub(crate) fn only(&self) -> Option<&[&'a str]> {
        (self.otherwise == Permission::Deny).then_some(&self.allow)
    }

    /// What becomes of spawning the agent with this name.
    pub(crate) fn judge_agent(&self, name: &str) -> Permission {
        let names = |patterns: &[&str]| {
            patterns.iter().any(|it| matches(&it.to_lowercase().replace(' ', "-"), name))
        };
        if names(&self.deny) {
            Permission::Deny
        } else if names(&self.allow) {
            if names(&self.ask) { Permission::Ask } else { Permission::Allow }
        } else if names(&self.ask) {
            self.otherwise.max(Permission::Ask)
        } else {
            self.otherwise
        }
    }
}

fn can_allow(rule: &Rule, tool: &str) -> bool {
    rule.tool() == tool || (rule.tool() == "write" && Subject::of(tool) == Subject::of("write"))
}

/// A restriction is on the path, whichever tool it names, or another tool would get around it.
fn can_restrict(rule: &Rule, tool: &str) -> bool {
    match (Subject::of(rule.tool()), Subject::of(tool)) {
        (Some(Subject::PathToRead), Some(Subject::PathToWrite)) => true,
        (of_rule, of_tool) => of_rule == of_tool,
    }
}
