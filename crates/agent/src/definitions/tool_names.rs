//! Homing's tools, and what other programs call them.

use super::closest;
use super::text::fold;
use crate::access::Access;

/// The tools with which an agent runs children.
pub const ORCHESTRATION_TOOLS: &[&str] =
    &["spawn_agent", "wait_agents", "send_message", "cancel_agent", "list_agents", "read_result"];

/// The tool that reads skills. It is there only if there are some, and yields to any other tool of
/// this name.
pub const SKILL_TOOL: &str = "read_skill";

/// The tools with which an agent wakes itself later. They too yield to any other of their names.
pub const TIMER_TOOLS: &[&str] = &["set_timer", "cancel_timer"];

/// The tool that lands a child's branch. A user's own tool of this name takes its place.
pub const MERGE_TOOL: &str = "merge_child";

/// Every other tool that needs no config.
pub const BUILT_IN_TOOLS: &[(&str, Access)] = &[
    ("spawn_agent", Access::Read),
    ("wait_agents", Access::Read),
    ("send_message", Access::Read),
    ("ask_parent", Access::Read),
    ("cancel_agent", Access::Read),
    ("list_agents", Access::Read),
    ("read_result", Access::Read),
    ("submit_report", Access::Read),
    ("read_file", Access::Read),
    ("glob", Access::Read),
    ("grep", Access::Read),
    ("write_file", Access::Write),
    ("edit_file", Access::Write),
    ("shell", Access::Execute),
];

/// Starts the name of every tool of an MCP server.
const MCP_PREFIX: &str = "mcp__";

/// Folded names from Claude Code and opencode.
const ALIASES: &[(&[&str], &[&str])] = &[
    (&["read", "notebookread"], &["read_file"]),
    (&["ls", "list"], &["glob"]),
    (&["write"], &["write_file"]),
    (&["edit", "multiedit", "patch", "applypatch"], &["edit_file"]),
    (&["bash"], &["shell"]),
    (&["task", "agent", "subagent"], ORCHESTRATION_TOOLS),
    (&["askuserquestion", "question"], &["ask_parent"]),
];

/// Folded names of their tools and permissions that have no counterpart here.
const FOREIGN: &[&str] = &[
    "bashoutput",
    "codesearch",
    "doomloop",
    "enterplanmode",
    "exitplanmode",
    "externaldirectory",
    "killbash",
    "killshell",
    "lsp",
    "notebookedit",
    "slashcommand",
    "todoread",
    "todowrite",
    "webfetch",
    "websearch",
];

/// The built-in tools that a name stands for.
pub(crate) fn built_in(name: &str) -> Option<&'static [&'static str]> {
    let name = fold(name);
    if name == "skill" || name == fold(SKILL_TOOL) {
        return Some(&[SKILL_TOOL]);
    }
    if name == fold(MERGE_TOOL) {
        return Some(&[MERGE_TOOL]);
    }
    if let Some(tool) = TIMER_TOOLS.iter().find(|tool| fold(tool) == name) {
        return Some(std::slice::from_ref(tool));
    }
    let own = BUILT_IN_TOOLS.iter().find(|(tool, _)| fold(tool) == name);
    own.map(|(tool, _)| std::slice::from_ref(tool)).or_else(|| {
        ALIASES.iter().find(|(names, _)| names.contains(&name.as_str())).map(|(_, tools)| *tools)
    })
}

pub(super) fn is_foreign(name: &str) -> bool {
    FOREIGN.contains(&fold(name).as_str())
}

/// The known name that this is likely a misspelling of.
pub(super) fn misspelt(name: &str) -> Option<&'static str> {
    let aliases = ALIASES.iter().flat_map(|(names, _)| names.iter().copied());
    closest(name, BUILT_IN_TOOLS.iter().map(|(tool, _)| *tool).chain(aliases))
}

/// Whether this is a built-in tool that can change nothing, even by way of a child.
pub(super) fn is_harmless(tool: &str) -> bool {
    tool == SKILL_TOOL
        || TIMER_TOOLS.contains(&tool)
        || (tool != "spawn_agent" && BUILT_IN_TOOLS.contains(&(tool, Access::Read)))
}

/// Whether this is the name of an MCP tool, or a pattern of such names.
pub fn is_mcp(name: &str) -> bool {
    name.starts_with(MCP_PREFIX)
}

/// A rule for MCP tools with `_` for each character that no model API takes, as other programs
/// write it. That lets a rule spell a tool as its server does, and still be read by every release.
pub(crate) fn common_spelling(rule: &str) -> String {
    rule.replace(|c: char| !c.is_ascii_alphanumeric() && !"-*".contains(c), "_")
}
