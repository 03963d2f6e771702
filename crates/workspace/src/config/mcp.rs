//! The workspace's `.mcp.json`.

use std::path::Path;

use homing_agent::definitions::read_text;
use homing_tools::{McpConfig, McpError};
use serde_json::Value;

use super::claims::{STARTS, shown};
use super::error::{Mistake, reword};
use super::{Claim, ConfigError};

const FILE: &str = ".mcp.json";
/// The keys under which the servers may be.
const KEYS: [&str; 2] = ["mcpServers", "servers"];
const MAX_BYTES: usize = 1024 * 1024;

/// The servers and a claim for each, from one reading, so that what is used is what was trusted.
pub(super) fn load(workspace: &Path) -> Result<(McpConfig, Vec<Claim>), ConfigError> {
    let file = workspace.join(FILE);
    if !file.exists() {
        return Ok(Default::default());
    }
    let text = read_text(&file, MAX_BYTES).map_err(ConfigError::io("read", &file))?;
    if text.trim().is_empty() {
        return Ok(Default::default());
    }
    let json: Value = serde_json::from_str(&text)
        .map_err(|error| mistake(&file, &text, "not valid JSON: ", &error))?;
    if json.is_null() || json.as_object().is_some_and(|keys| keys.is_empty()) {
        return Ok(Default::default());
    }
    let config = McpConfig::parse(&text).map_err(|error| match error {
        McpError::Config(error) => mistake(&file, &text, &key_at_fault(&json), &error),
        other => ConfigError::Other(format!("{}: {other}", file.display())),
    })?;
    let claims = config.names().map(|name| claim(name, &json)).collect();
    Ok((config, claims))
}

/// The start of a message about the key whose value should have held the servers, if one is wrong.
fn key_at_fault(json: &Value) -> String {
    let key = KEYS.iter().find(|key| json.get(key).is_some_and(|servers| !servers.is_object()));
    key.map(|key| format!("`{key}`: ")).unwrap_or_default()
}

fn mistake(file: &Path, text: &str, prefix: &str, error: &serde_json::Error) -> ConfigError {
    let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let message = error.to_string();
    let message = reword(message.rsplit_once(" at line ").map_or(&message, |(start, _)| start));
    ConfigError::Mistake(Mistake::new(file, text, offset, format!("{prefix}{message}")))
}

/// A server over HTTP counts too: its URL and headers can carry any `${VAR}` away.
fn claim(name: &str, json: &Value) -> Claim {
    let entry = KEYS.iter().find_map(|key| json.get(key)?.get(name));
    let entry = entry.unwrap_or(json);
    Claim {
        file: FILE.to_owned(),
        line: None,
        key: name.to_owned(),
        effect: if entry.get("command").is_some() { STARTS } else { "calls a server" },
        value: shown(entry.clone()),
        content: entry.to_string(),
    }
}
