//! What is particular to the tools of MCP servers: they come and go, and there may be hundreds.

use std::collections::{BTreeSet, HashMap};

use crate::definitions::{Definition, closest, is_mcp};
use crate::permissions::{Permissions, ToolNames};
use crate::tool::{Tool, Toolbox};

/// A warning names this many of the tools that are left out.
const MAX_NAMED: usize = 3;

/// A warning for each of the grant's and the agent's rules for MCP tools that matches none of `tools`.
pub fn unmatched_rules(
    grant: &Permissions,
    agent: &Definition,
    tools: &[Tool],
    toolbox: &dyn Toolbox,
) -> Vec<String> {
    let filter = &agent.tools;
    let of_agent = filter.allow.iter().flatten().chain(&filter.ask).chain(&filter.deny);
    // Such a pattern is what an agent file's other words were taken to mean, and not its author's.
    let is_derived = |rule: &str| rule.contains('*') && rule.matches("__").count() == 1;
    let of_agent = of_agent.filter(|rule| !is_derived(rule));
    let of_agent = of_agent.map(|rule| (rule.as_str(), format!(" of the agent {}", agent.name)));
    let rules = grant.rules().map(|(_, rule)| (rule.tool(), String::new())).chain(of_agent);
    let mut rules = rules.filter(|(rule, _)| is_mcp(rule) && *rule != "mcp__*").peekable();
    if rules.peek().is_none() {
        return Vec::new();
    }

    let own_names = tools.iter().map(|tool| tool.spec.name.as_str()).filter(|name| is_mcp(name));
    let names: Vec<_> = own_names.map(|own| (own, toolbox.other_names(own))).collect();
    let matches = |pattern: &str| {
        names.iter().any(|(own, others)| ToolNames { own, others }.match_pattern(pattern))
    };
    let warning = |(rule, whose): (&str, String)| {
        let usual = names.iter().map(|(own, others)| others.first().map_or(*own, String::as_str));
        let advice = match closest(rule, usual) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "check its spelling, and that its server is in .mcp.json and starts".to_owned(),
        };
        format!("the rule `{rule}`{whose} matches no MCP tool; {advice}")
    };
    let unmatched = rules.filter(|(rule, _)| !matches(rule) && !matches(&format!("{rule}__*")));
    unmatched.map(warning).collect()
}

/// The MCP tools that an agent has to do without, because its model takes only so many tools.
#[derive(Debug)]
pub struct Excess {
    /// Their names.
    pub tools: BTreeSet<String>,
    /// What to tell the user.
    pub warning: String,
}

impl Excess {
    /// Chooses among an agent's tools. The largest servers lose their last, so small ones stay whole.
    pub fn of(tools: &[&str], model: &str, limit: usize) -> Option<Self> {
        let excess = tools.len().checked_sub(limit)?;
        let mut counts = HashMap::new();
        let mut by_place = Vec::new();
        for name in tools.iter().filter(|name| is_mcp(name)) {
            let count: &mut usize = counts.entry(name.split("__").nth(1)).or_default();
            *count += 1;
            by_place.push((*count, *name));
        }
        by_place.sort_unstable();
        let left_out: Vec<&str> =
            by_place.iter().rev().take(excess).map(|(_, name)| *name).collect();
        if left_out.is_empty() {
            return None;
        }
        let warning = format!(
            "{model} takes at most {limit} tools, so some MCP tools are left out, such as {}; \
             to choose which, deny those that are not needed",
            left_out[..left_out.len().min(MAX_NAMED)].join(", ")
        );
        Some(Self { tools: left_out.into_iter().map(str::to_owned).collect(), warning })
    }
}
