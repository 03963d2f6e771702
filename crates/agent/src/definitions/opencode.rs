//! opencode's patterns, in which `*` is any text, `/` included, and `?` is any one character.

use crate::permissions::{InvalidRule, Permission, Rule, Subject};

/// The rule that stands for `pattern` in the map of this tool.
pub(super) fn rule(tool: &str, pattern: &str, effect: Permission) -> Result<Rule, InvalidRule> {
    let argument = match Subject::of(tool) {
        Some(Subject::PathToRead | Subject::PathToWrite) => path(pattern),
        _ if effect == Permission::Allow => pattern.to_owned(),
        _ => pattern.replace('?', "*"),
    };
    let text = format!("{tool}({argument})");
    if effect == Permission::Allow { Rule::parse_allowing(&text) } else { text.parse() }
}

fn path(pattern: &str) -> String {
    let (start, rest) = match pattern.split_once('/') {
        Some(("~" | "$HOME", rest)) => ("~/", rest),
        Some(("", rest)) => ("//", rest),
        _ => ("./", pattern),
    };
    let part = |part: &str| {
        let part = part.replace('[', "[[]").replace('{', "[{]").replace('}', "[}]");
        match part.as_str() {
            "*" | "**" => "**".to_owned(),
            _ if part.starts_with('*') => format!("**/{part}"),
            _ => part,
        }
    };
    format!("{start}{}", rest.split('/').map(part).collect::<Vec<_>>().join("/"))
}
