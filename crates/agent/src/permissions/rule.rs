//! One rule: a tool, and perhaps the command, path or agent that it is about.

use std::fmt;
use std::path::{Component, Path};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::command_pattern::CommandPattern;
use super::is_pattern;
use crate::definitions::{common_spelling, fold, is_mcp, shorten};

const MAX_BYTES: usize = 4096;

/// Folded names of the tools whose rules take an argument, here and in Claude Code.
const WITH_ARGUMENT: &[(&[&str], &str)] = &[
    (&["shell", "bash"], "shell"),
    (&["readfile", "read", "notebookread"], "read_file"),
    (&["grep"], "grep"),
    (&["glob", "ls"], "glob"),
    (&["write", "edit", "multiedit"], "write"),
    (&["writefile"], "write_file"),
    (&["editfile"], "edit_file"),
    (&["spawnagent", "agent", "task"], "spawn_agent"),
];

/// What the argument of a rule, or of a call, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    Command,
    PathToRead,
    PathToWrite,
    Agent,
}

impl Subject {
    pub(crate) fn of(tool: &str) -> Option<Self> {
        match tool {
            "shell" => Some(Self::Command),
            "read_file" | "grep" | "glob" => Some(Self::PathToRead),
            "write" | "write_file" | "edit_file" => Some(Self::PathToWrite),
            "spawn_agent" => Some(Self::Agent),
            _ => None,
        }
    }
}

/// A rule that nothing could match. Whoever wrote it can fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rule:?} {fault}")]
pub struct InvalidRule {
    rule: String,
    fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Fault {
    #[error(
        "is not a tool's name: use `write`, `shell`, a name such as `edit_file` or a pattern such \
         as `mcp__logs__*`"
    )]
    NotAName,
    #[error("is longer than {MAX_BYTES} bytes")]
    TooLong,
    #[error("does not end in `)`: write a rule such as `shell(git status)`")]
    Unclosed,
    #[error("has nothing in its parentheses: name a command or a path, or leave them out")]
    Empty,
    #[error(
        "has an argument, which only `shell`, `read_file`, `write`, the other file tools and \
         `spawn_agent` take"
    )]
    NoArgument,
    #[error("has a path that is not a valid pattern: {0}")]
    Path(globset::ErrorKind),
    #[error(
        "could allow nothing: a rule with `*` is for one plain command, so give each command its \
         own rule, with no variable or redirection"
    )]
    NotPlain,
}

/// A rule such as `write` or `shell(git *)`, in Homing's spelling. It is stored as that text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    tool: String,
    argument: Option<String>,
}

impl Rule {
    /// A tool's name, a pattern of names or a group.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What is in the parentheses.
    pub fn argument(&self) -> Option<&str> {
        self.argument.as_deref()
    }

    /// The rule that allows calls like this one: the very same command, writes in the same folder,
    /// or else the whole tool. There is none where a rule would allow more than that.
    pub fn for_calls_like(tool: &str, arguments: &Value) -> Option<Self> {
        let text = match Subject::of(tool) {
            Some(Subject::Command) => {
                format!("shell({})", arguments["command"].as_str().filter(|it| !it.contains('*'))?)
            }
            Some(Subject::PathToWrite) => {
                let folder = Path::new(arguments["path"].as_str()?).parent()?;
                let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
                if !folder.components().all(is_plain) {
                    return None;
                }
                match globset::escape(folder.to_str()?).trim_start_matches("./") {
                    "" | "." => "write(./*)".to_owned(),
                    folder => format!("write(./{folder}/**)"),
                }
            }
            // These ask because of an `ask` rule, or for a shell's permission.
            Some(Subject::PathToRead | Subject::Agent) => return None,
            None if tool == "send_message" => return None,
            None => tool.to_owned(),
        };
        Self::parse_allowing(&text).ok()
    }

    /// The rule for spawning this agent.
    pub(super) fn spawning(agent: &str) -> Self {
        Self { tool: "spawn_agent".to_owned(), argument: Some(agent.to_owned()) }
    }

    /// Homing's name for a tool, if a rule for it can have an argument.
    pub(crate) fn tool_with_argument(name: &str) -> Option<&'static str> {
        // Claude Code's `Write` is one tool, whereas `write` is the group.
        let folded = if name == "Write" { "writefile".to_owned() } else { fold(name) };
        let known = WITH_ARGUMENT.iter().find(|(names, _)| names.contains(&folded.as_str()));
        known
            .filter(|_| name.starts_with(char::is_alphabetic) && !name.contains('*'))
            .map(|it| it.1)
    }

    /// Reads a rule that is to allow, which must be exact about what it covers.
    pub(crate) fn parse_allowing(text: &str) -> Result<Self, InvalidRule> {
        let rule: Self = text.parse()?;
        match rule.argument() {
            Some(command) if rule.tool == "shell" && !CommandPattern::new(command).can_allow() => {
                Err(Fault::NotPlain.of(text))
            }
            _ => Ok(rule),
        }
    }
}

impl Fault {
    fn of(self, rule: &str) -> InvalidRule {
        InvalidRule { rule: shorten(rule, 200), fault: self }
    }
}

fn parse(text: &str) -> Result<Rule, Fault> {
    let Some((name, rest)) = text.split_once('(') else {
        // With these, it is more likely a list of rules than a server's name for one tool.
        let is_one_mcp_name = is_mcp(text) && !text.contains([',', ';', ' ']);
        let tool = if is_one_mcp_name { common_spelling(text) } else { text.to_owned() };
        return if is_pattern(&tool) {
            Ok(Rule { tool, argument: None })
        } else {
            Err(Fault::NotAName)
        };
    };
    if text.len() > MAX_BYTES {
        return Err(Fault::TooLong);
    }
    let argument = rest.strip_suffix(')').ok_or(Fault::Unclosed)?.trim();
    let tool = Rule::tool_with_argument(name.trim()).ok_or(Fault::NoArgument)?;
    let argument = match Subject::of(tool) {
        // Claude Code's older way to write a prefix.
        Some(Subject::Command) if let Some(prefix) = argument.strip_suffix(":*") => {
            if prefix.is_empty() { String::new() } else { format!("{} *", prefix.trim_end()) }
        }
        Some(Subject::PathToRead | Subject::PathToWrite) => {
            globset::Glob::new(argument).map_err(|error| Fault::Path(error.kind().clone()))?;
            argument.to_owned()
        }
        _ => argument.to_owned(),
    };
    if argument.is_empty() {
        return Err(Fault::Empty);
    }
    Ok(Rule { tool: tool.to_owned(), argument: Some(argument) })
}

impl FromStr for Rule {
    type Err = InvalidRule;

    fn from_str(text: &str) -> Result<Self, InvalidRule> {
        parse(text.trim()).map_err(|fault| fault.of(text.trim()))
    }
}

impl TryFrom<String> for Rule {
    type Error = InvalidRule;

    fn try_from(text: String) -> Result<Self, InvalidRule> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.argument {
            Some(argument) => write!(f, "{}({argument})", self.tool),
            None => f.write_str(&self.tool),
        }
    }
}

/// The rules of a list such as `write,shell(git log --format=%h,%s)`.
pub(super) fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let is_separator = move |c| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).filter(|rule| !rule.is_empty())
}
