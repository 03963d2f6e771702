//! Turns what a file says about tools into a filter. Every doubt is settled towards fewer tools.

mod opencode;

use serde_json::Value;

use super::text::{fold, shorten};
use super::tool_names::{
    BUILT_IN_TOOLS, ORCHESTRATION_TOOLS, SKILL_TOOL, built_in, common_spelling, is_foreign,
    is_harmless, misspelt,
};
use crate::permissions::{
    ArgumentRules, Permission, Rule, ToolFilter, any_matches, is_pattern, matches,
};

const FILE_WRITERS: [&str; 2] = ["write_file", "edit_file"];

/// What the rules come to, besides a filter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Limit {
    None,
    /// Its list has no tool known here that could change anything.
    NamesNoWriter,
    /// It is meant to change nothing, or may be.
    ReadOnly,
}

/// What has been read so far.
#[derive(Default)]
pub(super) struct ToolRules<'a> {
    custom: &'a [String],
    /// Whether the agent has only the tools in `named`.
    closed: bool,
    /// The tools that the file plainly grants.
    named: Vec<String>,
    /// The names that it grants and no tool here has. A job may bring such a tool.
    external: Vec<String>,
    deny: Vec<String>,
    ask: Vec<String>,
    asks_about_side_effects: bool,
    arguments: ArgumentRules,
    pub(super) read_only: bool,
    /// Names that were left out for want of such a tool.
    pub(super) unknown: Vec<String>,
    pub(super) notes: Vec<String>,
}

impl<'a> ToolRules<'a> {
    pub(super) fn new(custom: &'a [String]) -> Self {
        Self { custom, ..Self::default() }
    }

    /// Something that may have been meant to limit the agent could not be read.
    pub(super) fn make_read_only(&mut self, why: impl std::fmt::Display) {
        self.read_only = true;
        self.notes.push(format!("{why}, so the agent is read-only"));
    }

    /// An allow list, or opencode's map of switches.
    pub(super) fn tools(&mut self, key: &str, value: &Value) {
        if let Value::Object(switches) = value {
            return self.permission_map(switches);
        }
        let Some(items) = self.items(key, value) else { return };
        self.closed |= !items.iter().any(|item| item == "*");
        for item in items.iter().filter(|item| *item != "*") {
            self.grant(item);
        }
    }

    pub(super) fn deny_list(&mut self, key: &str, value: &Value) {
        if value.is_null() {
            return;
        }
        for item in self.items(key, value).unwrap_or_default() {
            self.forbid(&item);
        }
    }

    /// Stands in for a check that the file wants made before each call.
    pub(super) fn ask_about_side_effects(&mut self) {
        self.ask.extend(["write_file", "edit_file", "shell", "mcp__*"].map(str::to_owned));
        self.ask.extend_from_slice(self.custom);
        self.asks_about_side_effects = true;
    }

    fn items(&mut self, key: &str, value: &Value) -> Option<Vec<String>> {
        let texts: Option<Vec<&str>> = match value {
            Value::String(text) if !text.trim().is_empty() => Some(vec![text]),
            Value::Array(items) => items.iter().map(Value::as_str).collect(),
            _ => None,
        };
        let Some(texts) = texts else {
            self.make_read_only(format_args!("`{key}` is not a list of tools"));
            return None;
        };
        let mut items = Vec::new();
        for phrase in texts.iter().flat_map(|text| split(text, |c| ",;，、\n".contains(c))) {
            if matches!(fold(&phrase).as_str(), "all" | "alltools") {
                items.push("*".to_owned());
                continue;
            }
            let words = split(&phrase, char::is_whitespace);
            let known = |word: &String| self.exact(scope(word).0).is_some() || is_foreign(word);
            // A sentence such as "all but Write" must not grant the tools that it mentions.
            if (words.len() > 1 && !words.iter().all(known))
                || phrase.matches('(').count() != phrase.matches(')').count()
            {
                self.make_read_only(format_args!(
                    "{:?} in `{key}` is not a tool",
                    shorten(&phrase, 60)
                ));
            } else {
                items.extend(words);
            }
        }
        Some(items)
    }

    /// Homing's names for a tool, if it has any.
    fn exact(&self, name: &str) -> Option<Vec<String>> {
        let own = BUILT_IN_TOOLS.iter().map(|(tool, _)| *tool);
        let mut tools = own.chain(self.custom.iter().map(String::as_str));
        if tools.any(|tool| matches(name, tool)) {
            return Some(vec![name.to_owned()]);
        }
        if let Some(rest) = name.strip_prefix("mcp__") {
            let server_alone = !rest.contains("__") && !rest.ends_with('*');
            let name = common_spelling(name);
            return Some(vec![if server_alone { format!("{name}__*") } else { name }]);
        }
        let plain = name.starts_with(char::is_alphabetic) && is_pattern(name);
        built_in(name).filter(|_| plain).map(owned)
    }

    /// Every tool that a restriction on this name may have been meant for.
    fn widest(&self, name: &str) -> Vec<String> {
        self.exact(name).unwrap_or_else(|| {
            // An external tool may have this very name.
            let mut tools = vec![name.to_owned()];
            if !is_foreign(name) {
                match built_in(name).or_else(|| built_in(misspelt(name)?)) {
                    Some(meant) => tools.extend(owned(meant)),
                    // opencode writes an MCP tool as `server_tool`.
                    None => tools.push(format!("mcp__{}", name.replace('_', "*"))),
                }
            }
            tools
        })
    }

    fn grant(&mut self, item: &str) {
        match scope(item) {
            (_, true) => {
                for rule in one_agent_each(item) {
                    match Rule::parse_allowing(&rule) {
                        Ok(rule) => self.arguments.allow.push(rule),
                        Err(error) => self.notes.push(format!("{error}; it is left out")),
                    }
                }
            }
            (name, false) => match self.exact(name) {
                Some(tools) => self.named.extend(tools),
                None => {
                    self.unknown.push(shorten(name, 60));
                    if is_pattern(name) {
                        self.external.push(name.to_owned());
                    }
                }
            },
        }
    }

    fn forbid(&mut self, item: &str) {
        let (name, scoped) = scope(item);
        if scoped {
            match one_agent_each(item).iter().map(|it| it.parse()).collect::<Result<Vec<Rule>, _>>()
            {
                Ok(rules) => return self.arguments.deny.extend(rules),
                Err(error) => self.notes.push(format!("{error}; the whole tool is denied")),
            }
        }
        if self.exact(name).is_none() && !is_foreign(name) {
            self.unknown.push(shorten(name, 60));
        }
        self.deny.extend(self.widest(name));
    }

    pub(super) fn finish(&mut self) -> (ToolFilter, Limit) {
        let denied = |tool: &str| any_matches(&self.deny, tool);
        let mut arguments = self.arguments.clone();
        // The tools that the file grants for some commands, paths or agents.
        let limited: Vec<&str> =
            self.arguments.allow.iter().flat_map(|rule| tools_of(rule.tool())).collect();
        let mut named = self.named.clone();
        named.extend(owned(&limited));
        if limited.contains(&"spawn_agent") {
            named.extend(owned(ORCHESTRATION_TOOLS));
        }
        named.retain(|tool| !denied(tool));
        let mut closed = self.closed;
        let mut read_only = self.read_only;
        let is_confined = |tool: &str| arguments.otherwise.get(tool) == Some(&Permission::Deny);
        if !closed && FILE_WRITERS.into_iter().any(|tool| denied(tool) || is_confined(tool)) {
            // A shell, a command tool, a server or a child could write in its place.
            named.extend(FILE_WRITERS.into_iter().filter(|t| !denied(t)).map(str::to_owned));
            if named.iter().all(|tool| is_harmless(tool)) {
                read_only = true;
            } else {
                let own = BUILT_IN_TOOLS.iter().map(|(tool, _)| *tool).chain([SKILL_TOOL]);
                named.extend(own.filter(|tool| is_harmless(tool)).map(str::to_owned));
                closed = true;
            }
        }
        for tool in limited {
            // Where only the denial of writing closed the list, reading stays as it was.
            let is_whole = any_matches(&self.named, tool) || (!self.closed && is_harmless(tool));
            if closed && !is_whole {
                arguments.otherwise.insert(tool.to_owned(), Permission::Deny);
            }
        }
        let is_limited = |tool: &&str| arguments.otherwise.contains_key(*tool);
        arguments.allow.retain(|rule| tools_of(rule.tool()).iter().any(is_limited));
        let limit = if read_only {
            Limit::ReadOnly
        } else if closed && named.iter().all(|tool| is_harmless(tool)) {
            Limit::NamesNoWriter
        } else {
            Limit::None
        };
        let filter = ToolFilter {
            functions: Vec::new(),
            allow: closed.then(|| distinct(named)),
            external: if closed { distinct(self.external.clone()) } else { Vec::new() },
            deny: distinct(self.deny.clone()),
            ask: distinct(self.ask.clone()),
            asks_about_side_effects: self.asks_about_side_effects,
            arguments,
        };
        (filter, limit)
    }
}

/// The tools that a rule with an argument is for.
fn tools_of(tool: &str) -> Vec<&str> {
    if tool == "write" { FILE_WRITERS.to_vec() } else { vec![tool] }
}

/// Claude Code's `Agent(worker, scout)` is a rule for each. Any other item is one rule.
fn one_agent_each(item: &str) -> Vec<String> {
    match item.strip_suffix(')').and_then(|item| item.split_once('(')) {
        Some((tool, agents)) if Rule::tool_with_argument(tool.trim()) == Some("spawn_agent") => {
            agents.split(',').map(|agent| format!("{tool}({agent})")).collect()
        }
        _ => vec![item.to_owned()],
    }
}

/// The tool in `Bash(git:*)`, and whether the brackets limit it.
fn scope(item: &str) -> (&str, bool) {
    item.split_once('(').map_or((item, false), |(name, rest)| (name.trim(), rest.trim() != "*)"))
}

/// Splits outside round brackets, and drops the marks of a YAML list that did not parse.
fn split(text: &str, separator: impl Fn(char) -> bool) -> Vec<String> {
    let mut parts = Vec::new();
    let (mut start, mut depth) = (0, 0_usize);
    let mut chars = text.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 && separator(c) => {
                while chars.next_if(|(_, c)| c.is_whitespace()).is_some() {}
                // Brackets belong to the name before them, also after a space.
                if chars.peek().is_none_or(|(_, next)| *next != '(') {
                    parts.push(&text[start..at]);
                    start = at + c.len_utf8();
                }
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    let is_mark = |c: char| c.is_whitespace() || "[]\"'`“”‘’".contains(c);
    let bare = parts.into_iter().map(|p| p.trim().trim_start_matches("- ").trim_matches(is_mark));
    bare.filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

fn distinct(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names.dedup();
    names
}
