//! Text on its way from and to a model.

use std::path::PathBuf;

use homing_agent::tool::{Access, Tool, ToolSpec};
use serde_json::{Value, json};

/// The most that one tool result holds, apart from a closing note.
pub(crate) const MAX_RESULT: usize = 48 * 1024;

/// Ends a line that was cut.
pub(crate) const CUT: &str = "… [cut]";

/// Any bytes as text that every model API and store accepts.
pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}")
}

/// At most `limit` bytes of `text`, with a mark where it was cut.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}{CUT}", &text[..text.floor_char_boundary(limit)])
}

/// What a program printed, to follow a sentence about it.
pub(crate) fn on_next_line(printed: &str) -> String {
    format!("\n{printed}").trim_end().to_owned()
}

pub(crate) fn paths(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
}

pub(crate) fn object_schema(properties: Value, required: &[&str]) -> Value {
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

pub(crate) fn tool(name: &str, access: Access, description: &str, parameters: Value) -> Tool {
    let spec = ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters };
    Tool { spec, access }
}
