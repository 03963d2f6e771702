//! What a tree may do without asking.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::{ToolNames, any_matches, is_pattern};
use crate::definitions::{BUILT_IN_TOOLS, built_in_tools_named, closest};
use crate::tool::Access;

/// What becomes of a call, from the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    /// It runs.
    Allow,
    /// It waits for approval.
    Ask,
    /// It is refused.
    Deny,
}

/// A rule that no tool could match. Whoever wrote it can fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a tool's name: use `write`, `shell`, a name such as `edit_file` or a pattern \
     such as `mcp__logs__*`"
)]
pub struct InvalidRule(String);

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

/// The `[permissions]` section, and a tree's grant: lists of tool names, `*` patterns and groups. The
/// default allows reading and asks about the rest. The serde form is a stored format.
///
/// `write` is every tool that changes files. Allowing `shell` allows every tool that runs a program
/// or calls a server, as a shell could do either; in `ask` and `deny` it is the shell alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "rules")]
    allow: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "rules")]
    ask: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "rules")]
    deny: Vec<String>,
}

impl Permissions {
    /// Adds what `--allow` names. That lifts an `ask` of the same spelling, and never a `deny`.
    pub fn allowing<S: AsRef<str>>(mut self, names: &[S]) -> Result<Self, InvalidRule> {
        for name in names.iter().map(|name| name.as_ref().trim()).filter(|name| !name.is_empty()) {
            let name = rule(name)?;
            self.ask.retain(|asked| *asked != name);
            if !self.allow.contains(&name) {
                self.allow.push(name);
            }
        }
        Ok(self)
    }

    /// Refuses a rule that names no built-in tool, none of `custom_tools` and no MCP tool. A
    /// misspelt `deny` would otherwise deny nothing.
    pub fn check(&self, custom_tools: &[String]) -> Result<(), UnknownTool> {
        let known = || {
            let built_in = BUILT_IN_TOOLS.iter().map(|(name, _)| *name);
            built_in.chain(custom_tools.iter().map(String::as_str)).chain(["write"])
        };
        let is_stray = |rule: &&String| {
            !rule.starts_with("mcp__") && !rule.contains('*') && !known().any(|name| name == *rule)
        };
        for (key, rules) in [("deny", &self.deny), ("ask", &self.ask), ("allow", &self.allow)] {
            let Some(stray) = rules.iter().find(is_stray) else { continue };
            let theirs = built_in_tools_named(stray).and_then(|tools| tools.first().copied());
            let meant = closest(stray, known()).or(theirs).map(str::to_owned);
            return Err(UnknownTool { key, name: stray.clone(), meant });
        }
        Ok(())
    }

    /// What becomes of a call of this tool.
    pub fn decide<'a>(&self, tool: impl Into<ToolNames<'a>>, access: Access) -> Permission {
        let tool = tool.into();
        let has = |list: &[String], group: &str| list.iter().any(|rule| rule == group);
        let names = |list: &[String]| {
            any_matches(list, tool)
                || (access == Access::Write && has(list, "write"))
                // `mcp__logs` is every tool of that server.
                || list.iter().any(|r| r.starts_with("mcp__") && tool.match_pattern(&format!("{r}__*")))
        };
        if names(&self.deny) {
            Permission::Deny
        } else if names(&self.ask) {
            Permission::Ask
        } else if access == Access::Read
            || names(&self.allow)
            || (access == Access::Execute && has(&self.allow, "shell"))
        {
            Permission::Allow
        } else {
            Permission::Ask
        }
    }
}

fn rule(text: &str) -> Result<String, InvalidRule> {
    if is_pattern(text) { Ok(text.to_owned()) } else { Err(InvalidRule(text.to_owned())) }
}

fn rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let texts = Vec::<String>::deserialize(deserializer)?;
    texts.iter().map(|text| rule(text.trim()).map_err(D::Error::custom)).collect()
}
