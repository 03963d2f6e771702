//! Reading and writing the parts that the wire formats have in common.

use axum::http::HeaderMap;
use serde_json::Value;

use super::prompt::Item;
use crate::Violation;
use crate::reply::Part;
use crate::violation::ensure;

pub(crate) fn output_tokens(parts: &[Part]) -> u64 {
    let sizes = parts.iter().map(|part| match part {
        Part::Text(text) | Part::Reasoning { text, .. } | Part::Call { arguments: text, .. } => {
            text.len() as u64
        }
    });
    sizes.sum::<u64>() / 4 + 1
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub(super) fn string(object: &Value, key: &str) -> Result<String, Violation> {
    object[key]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| Violation::Malformed(format!("{key} must be a string")))
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The texts of a content field: one string, or a list of parts of type `kind`.
pub(super) fn texts(content: &Value, kind: &str) -> Result<Vec<String>, Violation> {
    if let Some(text) = content.as_str() {
        return Ok(vec![text.to_owned()]);
    }
    ensure!(!list(content).is_empty(), "content must be a string or a list that is not empty");
    let text = |part: &Value| {
        ensure!(part["type"] == kind, "a content part has type {}, not {kind}", part["type"]);
        string(part, "text")
    };
    list(content).iter().map(text).collect()
}

/// Rejects fields outside `known`, which is separated by spaces.
pub(super) fn only(object: &Value, known: &str) -> Result<(), Violation> {
    for key in object.as_object().into_iter().flat_map(|object| object.keys()) {
        ensure!(known.split(' ').any(|name| name == key), "unknown parameter {key}");
    }
    Ok(())
}

pub(super) fn check_cache_key(body: &Value) -> Result<(), Violation> {
    let key = body["prompt_cache_key"].as_str().unwrap_or_default();
    ensure!(key.len() <= 64, "prompt_cache_key is longer than 64 characters");
    Ok(())
}

/// A result in an API with no error flag.
pub(super) fn unflagged_result(id: String, text: String) -> Item {
    match text.strip_prefix("Error: ") {
        Some(rest) => Item::Result { id, text: rest.to_owned(), is_error: true },
        None => Item::Result { id, text, is_error: false },
    }
}

/// Two deltas, so that every client has to join them.
pub(super) fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// An event that is named after its `type`.
pub(super) fn event(data: Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default())
}
