//! `.mcp.json`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use homing_agent::text;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use serde_path_to_error::Segment;

use super::McpError;
use crate::env::expand_env;
use crate::error::Result;

/// The servers that a `.mcp.json` names. A mistake in one entry affects only that server.
#[derive(Clone, Default)]
pub struct McpConfig {
    servers: BTreeMap<String, Value>,
    /// The file, in which to find the line of a mistake.
    text: String,
}

#[derive(Deserialize)]
struct File<Servers> {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: Servers,
}

/// Other programs read the same file, so their keys are ignored.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ServerConfig {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    pub(super) args: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) cwd: Option<String>,
    url: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    /// For a call, in milliseconds.
    pub(super) timeout: Option<u64>,
    /// It is read so that `"true"` is a mistake, and not a server that starts.
    #[serde(rename = "disabled")]
    _disabled: Option<bool>,
}

/// How a server is reached: by this command, or at this URL.
pub(super) enum Transport<'a> {
    Stdio(&'a str),
    Http(&'a str),
}

impl ServerConfig {
    pub(super) fn transport(&self) -> Result<Transport<'_>, McpError> {
        match (self.kind.as_deref(), &self.command, &self.url) {
            (Some("sse"), ..) => Err(McpError::OldTransport),
            (None | Some("stdio"), Some(command), _) => Ok(Transport::Stdio(command)),
            (None | Some("http" | "streamable-http"), _, Some(url)) => Ok(Transport::Http(url)),
            _ => Err(McpError::NoTransport),
        }
    }

    /// The command and its arguments, as written.
    pub(super) fn command_line(&self) -> impl Iterator<Item = &str> {
        self.command.iter().chain(&self.args).map(String::as_str)
    }

    pub(super) fn is_stdio(&self) -> bool {
        matches!(self.transport(), Ok(Transport::Stdio(_)))
    }

    /// Whether the program is given a path in this folder, and so may work there wherever it starts.
    pub(super) fn mentions(&self, folder: &Path) -> bool {
        let texts = self.args.iter().chain(self.env.values()).chain(&self.cwd);
        let leads_there = |text: String| {
            text.contains(&*folder.to_string_lossy())
                // The folder may have another spelling, through a link.
                || (Path::new(&text).is_absolute()
                    && Path::new(&text).canonicalize().is_ok_and(|real| real.starts_with(folder)))
        };
        texts.flat_map(|text| expand_env(text)).any(leads_there)
    }
}

impl McpConfig {
    /// Reads the file. Variables are expanded later, when a server starts.
    pub fn parse(bytes: impl AsRef<[u8]>) -> Result<Self, McpError> {
        let text = text::decode(bytes.as_ref()).map_err(McpError::Encoding)?.to_string();
        let File { servers } = serde_json::from_str(&text).map_err(McpError::Config)?;
        Ok(Self { servers, text })
    }

    /// The names of the servers that are not disabled.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.enabled().map(|(name, _)| name.as_str())
    }

    fn enabled(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.servers.iter().filter(|(_, entry)| entry["disabled"] != true)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (String, Result<ServerConfig>)> {
        self.enabled().map(|(name, entry)| (name.clone(), self.read(name, entry)))
    }

    /// Serde's own message is not passed on, since it quotes the value, which may be a key.
    fn read(&self, name: &str, entry: &Value) -> Result<ServerConfig> {
        let path: Vec<Segment> = match serde_path_to_error::deserialize(entry) {
            _ if !entry.is_object() => Vec::new(),
            Ok(entry) => return Ok(entry),
            Err(error) => error.path().iter().cloned().collect(),
        };
        let mut key = name.to_owned();
        for segment in &path {
            let dot = if matches!(segment, Segment::Seq { .. }) { "" } else { "." };
            key += &format!("{dot}{segment}");
        }
        let line = self.line_of(name, &path).unwrap_or(1);
        Err(McpError::Entry { line, key, expected: expected(&path) }.into())
    }

    fn line_of(&self, name: &str, path: &[Segment]) -> Option<usize> {
        let file: File<&RawValue> = serde_json::from_str(&self.text).ok()?;
        let mut value = field(file.servers, name)?;
        for segment in path {
            value = match segment {
                Segment::Seq { index } => {
                    *serde_json::from_str::<Vec<&RawValue>>(value.get()).ok()?.get(*index)?
                }
                key => field(value, &key.to_string())?,
            };
        }
        // A borrowed `RawValue` is a slice of the text.
        let offset = value.get().as_ptr().addr().checked_sub(self.text.as_ptr().addr())?;
        Some(self.text.get(..offset)?.matches('\n').count() + 1)
    }
}

fn field<'a>(object: &'a RawValue, key: &str) -> Option<&'a RawValue> {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(object.get()).ok()?.remove(key)
}

/// What belongs at this place in an entry.
fn expected(path: &[Segment]) -> &'static str {
    match path {
        [] => "an object with a `command` or a `url`",
        [Segment::Map { key }] => match key.as_str() {
            "args" => "a list of strings",
            "env" | "headers" => "an object whose values are strings",
            "timeout" => "a whole number of milliseconds, such as 5000, without quotes",
            "disabled" => "true or false, without quotes",
            _ => "a string",
        },
        _ => "a string, in quotes",
    }
}

/// Entries may hold keys.
impl fmt::Debug for McpConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
