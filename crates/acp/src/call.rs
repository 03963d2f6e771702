//! One of the agent's tool calls, pieced together from its updates.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};
use similar::TextDiff;

use crate::tool_server::SERVER_NAME;

/// Bytes of a command's streamed output that are kept.
const MAX_STREAMED: usize = 1 << 20;
/// After this long, a diff is still right but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// What sort of thing a call does, in the protocol's words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names are the protocol's")]
pub enum CallKind {
    Read,
    Edit,
    Delete,
    Move,
    Search,
    Execute,
    Fetch,
    SwitchMode,
    #[default]
    #[serde(other)]
    Other,
}

/// All that the agent has said of a call so far.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// What sort of thing it does.
    pub kind: CallKind,
    /// What it does, for people.
    pub title: String,
    /// The agent's name for the tool, if it gave one.
    pub name: Option<String>,
    /// Its arguments, in the agent's own form.
    pub input: Map<String, Value>,
    /// Where a command runs, if the agent said so.
    pub folder: Option<String>,
    /// Whether it ended in failure.
    pub has_failed: bool,
    locations: Vec<String>,
    diffs: Vec<Diff>,
    text: String,
    streamed: String,
    raw_output: Value,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Diff {
    path: String,
    old_text: Option<String>,
    new_text: String,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Call {
    /// Takes in a `tool_call`, a `tool_call_update` or the call in a request for permission. An
    /// empty field erases nothing, since a request often has less than the updates before it.
    pub(crate) fn update(&mut self, update: &Value) {
        if let Ok(kind) = CallKind::deserialize(&update["kind"]) {
            self.kind = kind;
        }
        if let Some(title) = update["title"].as_str() {
            title.clone_into(&mut self.title);
        }
        if let Some(name) = update["name"].as_str() {
            self.name = Some(name.to_owned());
        }
        if let Some(input) = update["rawInput"].as_object().filter(|input| !input.is_empty()) {
            self.input = input.clone();
        }
        if let Some(folder) = update["rawInput"]["cwd"].as_str() {
            self.folder = Some(folder.to_owned());
        }
        for path in list(&update["locations"]).iter().filter_map(|it| it["path"].as_str()) {
            self.locations.push(path.to_owned());
        }
        self.locations.sort();
        self.locations.dedup();
        let content = list(&update["content"]);
        let diffs: Vec<_> = content.iter().filter_map(|it| Diff::deserialize(it).ok()).collect();
        if !diffs.is_empty() {
            self.diffs = diffs;
        }
        self.update_output(update);
    }

    fn update_output(&mut self, update: &Value) {
        let streamed = update["_meta"]["terminal_output_delta"]["data"].as_str();
        if let Some(more) = streamed.filter(|_| self.streamed.len() < MAX_STREAMED) {
            self.streamed.push_str(more);
        }
        if !update["rawOutput"].is_null() {
            self.raw_output = update["rawOutput"].clone();
        }
        // Until a call has ended, its text describes it.
        if has_ended(update) {
            let texts = list(&update["content"]).iter().map(|it| &it["content"]["text"]);
            self.text = texts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
            self.has_failed = update["status"] == "failed";
        }
    }

    /// Whether enough is known of it to judge it.
    pub(crate) fn is_described(&self) -> bool {
        match self.kind {
            CallKind::Read | CallKind::Edit | CallKind::Delete | CallKind::Move => {
                self.command().is_some() || !self.paths().is_empty()
            }
            _ => !self.input.is_empty(),
        }
    }

    /// The command line that it runs.
    pub fn command(&self) -> Option<&str> {
        // Any other tool may have an argument of that name, and mean something else by it.
        let may_run = matches!(self.kind, CallKind::Execute | CallKind::Read | CallKind::Search);
        self.input.get("command").filter(|_| may_run)?.as_str()
    }

    /// Every file that it names, in order. A move may name one end only in its diff.
    pub fn paths(&self) -> Vec<&str> {
        let changed = self.diffs.iter().map(|diff| &diff.path);
        let mut paths: Vec<_> = self.locations.iter().chain(changed).map(String::as_str).collect();
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// Whether it changes text that is already there.
    pub fn replaces_text(&self) -> bool {
        self.diffs.iter().any(|diff| diff.old_text.as_ref().is_some_and(|old| !old.is_empty()))
    }

    /// Its changes as the lines of a unified diff, with paths relative to `folder`.
    pub fn diff(&self, folder: &Path) -> Vec<String> {
        let mut lines = Vec::new();
        for Diff { path, old_text, new_text } in &self.diffs {
            let path = Path::new(path);
            let name = path.strip_prefix(folder).unwrap_or(path).to_string_lossy();
            let old_text = old_text.as_deref().unwrap_or_default();
            let diff =
                TextDiff::configure().timeout(DIFF_TIME).diff_lines(old_text, new_text.as_str());
            let text = diff.unified_diff().header(&name, &name).to_string();
            lines.extend(text.split_terminator('\n').map(str::to_owned));
        }
        lines
    }

    /// `mcp__SERVER__TOOL`, if it is known to be a call of an MCP server.
    pub fn mcp_name(&self) -> Option<String> {
        if let Some(name) = self.name.as_ref().filter(|name| name.starts_with("mcp__")) {
            return Some(name.clone());
        }
        let text = |key: &str| self.input.get(key)?.as_str();
        let server = text("server").filter(|_| self.kind == CallKind::Execute)?;
        Some(format!("mcp__{server}__{}", text("tool")?))
    }

    /// Whether it looks like a call of this tool of our own server. Never grant anything by that.
    pub fn looks_like_ours(&self, tool: &str) -> bool {
        let name = self.mcp_name().unwrap_or_else(|| self.title.clone());
        self.command().is_none()
            && self.paths().is_empty()
            && name.contains(SERVER_NAME)
            && name.ends_with(tool)
    }

    /// What it gave.
    pub fn output(&self) -> String {
        match &self.raw_output {
            _ if !self.streamed.is_empty() => self.streamed.clone(),
            Value::String(text) => text.clone(),
            Value::Null => self.text.clone(),
            _ if !self.text.is_empty() => self.text.clone(),
            other => other.to_string(),
        }
    }
}

pub(crate) fn has_ended(update: &Value) -> bool {
    update["status"] == "completed" || update["status"] == "failed"
}
