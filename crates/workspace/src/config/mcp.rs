//! The workspace's `.mcp.json`.

use std::path::Path;

use homing_agent::definitions::read_text;
use homing_tools::McpConfig;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::claims::{STARTS, shown};
use super::error::{Mistake, reword};
use super::{Claim, ConfigError};

const FILE: &str = ".mcp.json";
const MAX_BYTES: usize = 1024 * 1024;

/// The servers and a claim for each, from one reading, so that what is used is what was trusted.
pub(super) fn load(workspace: &Path) -> Result<(McpConfig, Vec<Claim>), ConfigError> {
    let file = workspace.join(FILE);
    if !file.exists() {
        return Ok(Default::default());
    }
    let text = read_text(&file, MAX_BYTES).map_err(ConfigError::io("read", &file))?;
    let json: Value = if text.trim().is_empty() { Value::Null } else { parse(&file, &text)? };
    if json.is_null() || json.as_object().is_some_and(|keys| keys.is_empty()) {
        return Ok(Default::default());
    }
    let config: McpConfig = parse(&file, &text)?;
    let claims = config.names().map(|name| claim(name, &json)).collect();
    Ok((config, claims))
}

fn parse<T: DeserializeOwned>(file: &Path, text: &str) -> Result<T, ConfigError> {
    serde_json::from_str(text).map_err(|error| {
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let message = error.to_string();
        let message = reword(message.rsplit_once(" at line ").map_or(&message, |(start, _)| start));
        let kind = if error.is_data() { "" } else { "not valid JSON: " };
        ConfigError::Mistake(Mistake::new(file, text, offset, format!("{kind}{message}")))
    })
}

/// A server over HTTP counts too: its URL and headers can carry any `${VAR}` away.
fn claim(name: &str, json: &Value) -> Claim {
    let entry = ["mcpServers", "servers"].iter().find_map(|key| json.get(key)?.get(name));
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
