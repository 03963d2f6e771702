//! Judging a command line by rules such as `shell(git *)`.

use super::command_pattern::{CommandPattern, Suspect};
use super::script::{Clarity, Script, Word};
use super::wrappers::Reach;
use super::{Layer, Permission, Permissions, matches};
use crate::access::Access;
use crate::definitions::Definition;

/// What becomes of this agent's call of the shell under its tree's grant.
pub fn judge_command(agent: &Definition, grant: &Permissions, line: &str) -> Permission {
    let (by_name, layers) = agent.layers(grant, "shell".into(), Access::Execute);
    if layers.is_empty() {
        return by_name;
    }
    let line = line.trim_matches([' ', '\t', '\n']);
    let script = Script::parse(line);
    let verdict = |layer| allowance(layer, line, &script).max(restriction(layer, line, &script));
    layers.iter().map(verdict).fold(by_name, Permission::max)
}

/// The verdict of `allow` alone.
fn allowance(layer: &Layer<'_>, line: &str, script: &Script) -> Permission {
    let is_spelt_out = |rule: &&str| *rule == "*" || (*rule == line && !rule.contains('*'));
    if layer.otherwise == Permission::Allow || layer.allow.iter().any(is_spelt_out) {
        return Permission::Allow;
    }
    let patterns: Vec<_> = layer.allow.iter().map(|rule| CommandPattern::new(rule)).collect();
    let is_allowed = |command: &Vec<Word>| patterns.iter().any(|it| it.allows(command));
    if script.commands.is_empty() || !script.commands.iter().all(is_allowed) {
        layer.otherwise
    } else if script.clarity == Clarity::Plain {
        Permission::Allow
    } else {
        Permission::Ask
    }
}

/// The verdict of `ask` and `deny` alone.
fn restriction(layer: &Layer<'_>, line: &str, script: &Script) -> Permission {
    if !layer.restricts() {
        return Permission::Allow;
    }
    let reach = Reach::of(script);
    let mut verdict = if reach.is_complete { Permission::Allow } else { Permission::Ask };
    let commands: Vec<_> = reach.commands.iter().map(|words| Suspect::new(words)).collect();
    for (rules, effect) in [(&layer.deny, Permission::Deny), (&layer.ask, Permission::Ask)] {
        for rule in rules {
            let pattern = CommandPattern::new(rule).loosened();
            // The whole line, for a rule such as `curl * | sh`.
            if matches(rule, line) || commands.iter().any(|it| it.matches(&pattern)) {
                return effect;
            }
            if commands.iter().any(|it| it.may_match(&pattern)) {
                verdict = Permission::Ask;
            }
        }
    }
    verdict
}
