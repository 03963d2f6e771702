//! Which tools an agent names.

use serde::{Deserialize, Serialize};

use super::definition::is_default;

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
    /// Tools that are not allowed, whatever `allow` says.
    #[serde(skip_serializing_if = "is_default")]
    pub deny: Vec<String>,
    /// Tools that need approval, whatever the tree was granted.
    #[serde(skip_serializing_if = "is_default")]
    pub ask: Vec<String>,
    /// Whether `ask` stands for every tool with side effects, and so for external ones too.
    #[serde(skip_serializing_if = "is_default")]
    pub asks_about_side_effects: bool,
}

impl ToolFilter {
    /// Whether the tool is allowed and not denied.
    pub fn allows(&self, tool: &str) -> bool {
        !any_matches(&self.deny, tool) && self.allow.as_ref().is_none_or(|a| any_matches(a, tool))
    }

    pub(super) fn allows_external(&self, tool: &str) -> bool {
        self.allows(tool) || (any_matches(&self.external, tool) && !any_matches(&self.deny, tool))
    }

    pub(super) fn asks(&self, tool: &str) -> bool {
        any_matches(&self.ask, tool)
    }
}

pub(super) fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}

/// Whether some tool could have a name that this matches.
pub(super) fn is_pattern(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c))
}
