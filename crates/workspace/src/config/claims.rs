//! Which parts of a workspace's own files need trust.
//!
//! A section is judged as merged with the user's config, so that overriding one key of it cannot
//! send the user's key elsewhere or change the user's program.

use std::path::Path;

use homing_agent::definitions::{Definitions, Origin};
use homing_agent::variables;
use serde_json::{Value, json};

use super::Claim;
use super::error::names_a_secret;
use super::layers::Merged;
use super::sections::Sections;

pub(super) const STARTS: &str = "starts a program";
const WIDENS: &str = "widens the sandbox";

pub(super) fn find(
    workspace: &Path,
    merged: &Merged<'_>,
    sections: &Sections,
    agents: &Definitions,
) -> Vec<Claim> {
    [in_config(merged, sections), in_agent_files(workspace, agents)].concat()
}

fn in_config(merged: &Merged<'_>, sections: &Sections) -> Vec<Claim> {
    let mut keys: Vec<([&str; 2], &'static str)> = vec![
        (["permissions", "allow"], "grants a permission"),
        (["sandbox", "writable"], WIDENS),
        (["worktree", "setup"], STARTS),
        (["server", "retain_completed"], "deletes finished trees"),
    ];
    if !sections.sandbox.enabled {
        keys.push((["sandbox", "enabled"], WIDENS));
    }
    if sections.sandbox.caches
        && merged.value_in(Origin::User, &["sandbox", "caches"]) == Some(false.into())
    {
        keys.push((["sandbox", "caches"], WIDENS));
    }
    let remote = sections.providers.iter().filter(|(_, provider)| !provider.is_keyless_loopback());
    keys.extend(remote.map(|(name, _)| (["providers", name], "names a provider")));
    keys.extend(sections.tools.keys().map(|name| (["tools", name], STARTS)));
    keys.extend(sections.tool_sessions.keys().map(|name| (["tool_sessions", name], STARTS)));
    let runs = |name: &&String| {
        ["command", "program", "acp"]
            .iter()
            .any(|key| merged.source(&["agents", name, key]).is_some())
    };
    keys.extend(sections.agents.keys().filter(runs).map(|name| (["agents", name], STARTS)));

    keys.extend(
        sections.tokens.keys().map(|name| (["tokens", name], "opens the server to a token")),
    );
    let keys = keys.iter().map(|(path, effect)| (&path[..], *effect));
    let keys = keys.chain([(&["notify"][..], "sends outcomes to an address or a program")]);

    let claim = |(path, effect): (&[&str], &'static str)| {
        let own = merged.value_in(Origin::Workspace, path)?;
        let (layer, offset) = merged.source(path)?;
        own.as_array().is_none_or(|list| !list.is_empty()).then(|| Claim {
            file: "homing.toml".to_owned(),
            line: Some(layer.line(offset)),
            key: path.join("."),
            effect,
            value: if path[0] == "providers" {
                shown_provider(json!(own))
            } else {
                shown(json!(own))
            },
            content: json!(merged.value(path)).to_string(),
        })
    };
    let mut claims: Vec<Claim> = keys.filter_map(claim).collect();
    claims.sort_by_key(|claim| claim.line);
    claims
}

fn in_agent_files(workspace: &Path, agents: &Definitions) -> Vec<Claim> {
    let own = agents.iter().filter(|agent| agent.origin == Origin::Workspace);
    let claims = own.filter_map(|agent| {
        let source = agent.source.as_deref()?;
        let file = source.strip_prefix(workspace).unwrap_or(source);
        let argv = agent.definition.kind.argv().filter(|_| file != "homing.toml")?;
        Some(Claim {
            file: file.display().to_string(),
            line: None,
            key: agent.definition.name.clone(),
            effect: STARTS,
            value: match &agent.definition.env {
                env if env.is_empty() => json!(argv).to_string(),
                env => shown(json!({"command": argv, "env": env})),
            },
            content: json!(agent.definition).to_string(),
        })
    });
    claims.collect()
}

/// Any header of a provider may be a secret, so only the variables that it would send are shown.
fn shown_provider(mut provider: Value) -> String {
    let headers = provider.get_mut("headers").and_then(Value::as_object_mut);
    for value in headers.into_iter().flat_map(|headers| headers.values_mut()) {
        let names = variables::names(value.as_str().unwrap_or_default());
        let names: Vec<String> = names.iter().map(|name| format!("${{{name}}}")).collect();
        *value = if names.is_empty() { "…".into() } else { names.join(" ").into() };
    }
    provider.to_string()
}

/// All of a value, but for secrets written out in its `env` or `headers`. A `${VAR}` is always
/// shown, since it may be the user's secret that would be sent.
pub(super) fn shown(mut value: Value) -> String {
    for table in ["env", "headers"] {
        let entries = value.get_mut(table).and_then(Value::as_object_mut).into_iter().flatten();
        for (name, text) in entries {
            if names_a_secret(name) && text.as_str().is_some_and(|text| !text.contains('$')) {
                *text = "…".into();
            }
        }
    }
    value.to_string()
}
