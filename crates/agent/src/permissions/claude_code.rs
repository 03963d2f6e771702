//! The `deny` and `ask` rules of Claude Code's settings, in Homing's terms.

use std::path::Path;

use super::path_pattern::from_below;
use super::{InvalidRule, Rule, Subject};
use crate::definitions::built_in_tools_named;

impl Rule {
    /// The rules that stand for one of Claude Code's. There are none if Homing has no such tool.
    pub fn from_claude_code(text: &str) -> Result<Vec<Self>, InvalidRule> {
        let text = text.trim();
        let whole = text.strip_suffix("(*)").or(text.strip_suffix("()")).unwrap_or(text);
        if let Some((name, _)) = whole.split_once('(') {
            let is_known = Self::tool_with_argument(name.trim()).is_some();
            return if is_known { Ok(vec![text.parse()?]) } else { Ok(Vec::new()) };
        }
        if whole.starts_with("mcp__") {
            let is_foreign = |c: char| !c.is_ascii_alphanumeric() && !"_-*".contains(c);
            return Ok(vec![whole.replace(is_foreign, "_").parse()?]);
        }
        let rule: Self = whole.parse()?;
        let tools = match Self::tool_with_argument(whole) {
            _ if whole.contains('*') => return Ok(vec![rule]),
            // It shows what is in a file as well.
            Some("read_file") => &["read_file", "grep"],
            Some(tool) => &[tool][..],
            None => built_in_tools_named(whole).unwrap_or_default(),
        };
        tools.iter().map(|tool| tool.parse()).collect()
    }

    /// The rules that stand in a workspace for this `ask` or `deny` of a folder `levels` above it.
    pub fn rebased(self, folder: &Path, levels: usize) -> Result<Vec<Self>, InvalidRule> {
        match (Subject::of(self.tool()), self.argument()) {
            (Some(Subject::PathToRead | Subject::PathToWrite), Some(path)) => {
                let paths = from_below(path, folder, levels);
                paths.iter().map(|path| format!("{}({path})", self.tool()).parse()).collect()
            }
            _ => Ok(vec![self]),
        }
    }
}
