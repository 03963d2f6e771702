//! `.mcp.json`.

use std::collections::BTreeMap;
use std::fmt;

use homing_agent::text;
use serde::Deserialize;
use serde_json::Value;

use super::McpError;
use crate::error::Result;

/// The servers that a `.mcp.json` names. A mistake in one entry affects only that server.
#[derive(Clone, Default, Deserialize)]
pub struct McpConfig {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: BTreeMap<String, Value>,
}

/// Other programs read the same file, so their keys are ignored.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ServerConfig {
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
    pub(super) command: Option<String>,
    pub(super) args: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) cwd: Option<String>,
    pub(super) url: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    /// For a call, in milliseconds.
    pub(super) timeout: Option<u64>,
}

impl McpConfig {
    /// Reads the file. Variables are expanded later, when a server starts.
    pub fn parse(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let text = text::decode(bytes.as_ref()).map_err(McpError::Encoding)?;
        serde_json::from_str(&text).map_err(|error| McpError::Config(error).into())
    }

    /// The names of the servers that are not disabled.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.enabled().map(|(name, _)| name.as_str())
    }

    fn enabled(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.servers.iter().filter(|(_, entry)| entry["disabled"] != true)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (String, Result<ServerConfig>)> {
        let read =
            |entry| ServerConfig::deserialize(entry).map_err(|it| McpError::Entry(it).into());
        self.enabled().map(move |(name, entry)| (name.clone(), read(entry)))
    }
}

/// Entries may hold keys.
impl fmt::Debug for McpConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
