//! What a tree may do without asking.

use homing_domain::FIRST_FORMAT;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::rule::split_list;
use super::{ARGUMENT_RULES_FORMAT, InvalidRule, Layer, Permission, Rule, ToolNames};
use crate::access::Access;
use crate::definitions::{
    BUILT_IN_TOOLS, MERGE_TOOL, SKILL_TOOL, TIMER_TOOLS, built_in_tools_named, closest,
};

/// A rule that names no known tool. Whoever wrote it can fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no tool `{name}`; {}", self.advice())]
pub struct UnknownTool {
    /// The list that the rule is in: `allow`, `ask` or `deny`.
    pub key: &'static str,
    name: String,
    meant: Option<String>,
}

impl UnknownTool {
    fn advice(&self) -> String {
        match &self.meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(
                "use `write`, `shell` or a tool's name, or `{}*` for an external tool",
                self.name
            ),
        }
    }
}

/// The `[permissions]` section, and a tree's grant. The default allows reading and asks about the
/// rest. The serde form is a stored format.
///
/// `write` is every tool that changes files. Allowing `shell` allows every tool that runs a program
/// or calls a server, as a shell could do either; in `ask` and `deny` it is the shell alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "allowing_rules")]
    allow: Vec<Rule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ask: Vec<Rule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deny: Vec<Rule>,
}

impl Permissions {
    /// Adds the rules of `--allow`, which has commas between them. That lifts an `ask` of the same
    /// spelling, and never a `deny`.
    pub fn allowing<S: AsRef<str>>(mut self, lists: &[S]) -> Result<Self, InvalidRule> {
        for text in lists.iter().flat_map(|list| split_list(list.as_ref())) {
            self.allow(&Rule::parse_allowing(text)?);
        }
        Ok(self)
    }

    /// Adds one rule, as [`Permissions::allowing`] does.
    pub fn allow(&mut self, rule: &Rule) {
        self.ask.retain(|asked| asked != rule);
        add(&mut self.allow, rule);
    }

    /// Adds rules to `ask` and to `deny`.
    pub fn restrict(&mut self, ask: &[Rule], deny: &[Rule]) {
        for (list, rules) in [(&mut self.ask, ask), (&mut self.deny, deny)] {
            for rule in rules {
                add(list, rule);
            }
        }
    }

    /// Every rule, after the name of its list.
    pub fn rules(&self) -> impl Iterator<Item = (&'static str, &Rule)> {
        let lists = [("deny", &self.deny), ("ask", &self.ask), ("allow", &self.allow)];
        lists.into_iter().flat_map(|(key, rules)| rules.iter().map(move |rule| (key, rule)))
    }

    /// The lowest stored format that can hold it.
    pub fn format(&self) -> u32 {
        let has_arguments = self.rules().any(|(_, rule)| rule.argument().is_some());
        if has_arguments { ARGUMENT_RULES_FORMAT } else { FIRST_FORMAT }
    }

    /// Refuses a rule that names no built-in tool, none of `custom_tools` and no MCP tool. A
    /// misspelt `deny` would otherwise deny nothing.
    pub fn check(&self, custom_tools: &[String]) -> Result<(), UnknownTool> {
        let known = || {
            let built_in = BUILT_IN_TOOLS.iter().map(|(name, _)| name).chain(TIMER_TOOLS).copied();
            built_in
                .chain(custom_tools.iter().map(String::as_str))
                .chain(["write", SKILL_TOOL, MERGE_TOOL])
        };
        let is_stray = |tool: &str| {
            !tool.starts_with("mcp__") && !tool.contains('*') && !known().any(|name| name == tool)
        };
        let Some((key, stray)) = self.rules().find(|(_, rule)| is_stray(rule.tool())) else {
            return Ok(());
        };
        let name = stray.tool();
        let theirs = built_in_tools_named(name).and_then(|tools| tools.first().copied());
        let meant = closest(name, known()).or(theirs).map(str::to_owned);
        Err(UnknownTool { key, name: name.to_owned(), meant })
    }

    /// Whether the shell may run anything without asking.
    pub fn allows_some_command(&self) -> bool {
        match self.restriction("shell".into(), Access::Execute) {
            Permission::Allow => {
                self.allow.iter().any(|rule| rule.tool() == "shell")
                    || self.decide("shell", Access::Execute) == Permission::Allow
            }
            Permission::Ask | Permission::Deny => false,
        }
    }

    /// What becomes of a call of this tool that no rule with an argument covers.
    pub fn decide<'a>(&self, tool: impl Into<ToolNames<'a>>, access: Access) -> Permission {
        let tool = tool.into();
        self.restriction(tool, access).max(self.allowance(tool, access))
    }

    /// The verdict of `ask` and `deny` on the whole tool.
    pub(crate) fn restriction(&self, tool: ToolNames<'_>, access: Access) -> Permission {
        if names(&self.deny, tool, access) {
            Permission::Deny
        } else if names(&self.ask, tool, access) {
            Permission::Ask
        } else {
            Permission::Allow
        }
    }

    /// The verdict of `allow` on the whole tool.
    fn allowance(&self, tool: ToolNames<'_>, access: Access) -> Permission {
        let is_allowed = access == Access::Read
            || names(&self.allow, tool, access)
            || (access == Access::Execute && whole_tools(&self.allow).any(|it| it == "shell"));
        if is_allowed { Permission::Allow } else { Permission::Ask }
    }

    /// The rules with an argument that bear on this tool.
    pub(crate) fn layer(&self, tool: ToolNames<'_>, access: Access) -> Layer<'_> {
        Layer::new(tool.own, [&self.allow, &self.ask, &self.deny], self.allowance(tool, access))
    }
}

fn add(list: &mut Vec<Rule>, rule: &Rule) {
    if !list.contains(rule) {
        list.push(rule.clone());
    }
}

fn whole_tools(list: &[Rule]) -> impl Iterator<Item = &str> {
    list.iter().filter(|rule| rule.argument().is_none()).map(Rule::tool)
}

/// Whether the list has a rule for the whole of this tool.
fn names(list: &[Rule], tool: ToolNames<'_>, access: Access) -> bool {
    whole_tools(list).any(|rule| {
        tool.match_pattern(rule)
            || (access == Access::Write && rule == "write")
            // `mcp__logs` is every tool of that server.
            || (rule.starts_with("mcp__") && tool.match_pattern(&format!("{rule}__*")))
    })
}

fn allowing_rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Rule>, D::Error> {
    let texts = Vec::<String>::deserialize(deserializer)?;
    texts.iter().map(|text| Rule::parse_allowing(text).map_err(D::Error::custom)).collect()
}
