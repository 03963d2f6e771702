//! The three wire formats. They share no code with the clients that they test.

mod anthropic;
mod chat;
pub(crate) mod lenient;
mod responses;

use axum::http::HeaderMap;
use serde_json::{Value, json};

pub(crate) use self::chat::{reject_call, wrap_error};
use crate::Violation;
use crate::reply::{Part, Reply};
use crate::service::Habits;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Violation::Malformed(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// A model API. One server speaks all three, each at its usual path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// OpenAI chat completions.
    Chat,
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Responses.
    Responses,
}

/// A request without its API's wrapping.
#[derive(Default)]
pub(crate) struct Prompt {
    pub(crate) model: String,
    pub(crate) system: String,
    pub(crate) tools: Vec<String>,
    pub(crate) effort: Option<String>,
    pub(crate) items: Vec<Item>,
    /// Whether signed reasoning is valid only after the prefix that it was made with.
    pub(crate) binds_reasoning: bool,
}

#[derive(Hash)]
pub(crate) enum Item {
    User(String),
    Assistant(Vec<Part>),
    Result { id: String, text: String, is_error: bool },
}

impl Api {
    /// For tests that run on each.
    pub const ALL: [Self; 3] = [Self::Chat, Self::Anthropic, Self::Responses];

    /// Its name in `homing.toml`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "openai-chat",
            Self::Anthropic => "anthropic",
            Self::Responses => "openai-responses",
        }
    }

    /// The path that it is served at.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Anthropic => "/v1/messages",
            Self::Responses => "/v1/responses",
        }
    }

    pub(crate) fn key(self, headers: &HeaderMap) -> &str {
        match self {
            Self::Anthropic if headers.contains_key("x-api-key") => header(headers, "x-api-key"),
            _ => header(headers, "authorization").strip_prefix("Bearer ").unwrap_or_default(),
        }
    }

    pub(crate) fn parse(
        self,
        habits: Habits,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Prompt, Violation> {
        ensure!(header(headers, "content-type") == "application/json", "the body must be JSON");
        let body: Value = serde_json::from_slice(body)
            .map_err(|e| Violation::Malformed(format!("invalid JSON: {e}")))?;
        ensure!(body["stream"] == true, "this server only streams");
        match self {
            Self::Chat => chat::parse(habits, &body),
            Self::Anthropic => anthropic::parse(headers, &body),
            Self::Responses => responses::parse(&body),
        }
    }

    /// The events that carry the content, and those that close the reply.
    pub(crate) fn stream(self, habits: Habits, reply: &Reply) -> (String, String) {
        match self {
            Self::Chat => chat::stream(habits, reply),
            Self::Anthropic => anthropic::stream(reply),
            Self::Responses => responses::stream(reply),
        }
    }

    pub(crate) fn error(self, status: u16, code: Option<&str>, message: &str) -> (u16, Value) {
        if self == Self::Anthropic {
            // Spent credit is a plain 400 there.
            let status = if code == Some("insufficient_quota") { 400 } else { status };
            return (status, anthropic::error(status, message));
        }
        let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
        (status, json!({"error": {"message": message, "type": kind, "param": null, "code": code}}))
    }

    pub(crate) fn overflow(self, tokens: u64, window: u64) -> String {
        match self {
            Self::Chat => format!(
                "This model's maximum context length is {window} tokens. \
                 However, your messages resulted in {tokens} tokens."
            ),
            Self::Anthropic => format!("prompt is too long: {tokens} tokens > {window} maximum"),
            Self::Responses => "Your input exceeds the context window of this model.".to_owned(),
        }
    }
}

pub(crate) fn output_tokens(parts: &[Part]) -> u64 {
    let sizes = parts.iter().map(|part| match part {
        Part::Text(text) | Part::Reasoning { text, .. } | Part::Call { arguments: text, .. } => {
            text.len() as u64
        }
    });
    sizes.sum::<u64>() / 4 + 1
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn string(object: &Value, key: &str) -> Result<String, Violation> {
    object[key]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| Violation::Malformed(format!("{key} must be a string")))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The texts of a content field: one string, or a list of parts of type `kind`.
fn texts(content: &Value, kind: &str) -> Result<Vec<String>, Violation> {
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
fn only(object: &Value, known: &str) -> Result<(), Violation> {
    for key in object.as_object().into_iter().flat_map(|object| object.keys()) {
        ensure!(known.split(' ').any(|name| name == key), "unknown parameter {key}");
    }
    Ok(())
}

fn check_cache_key(body: &Value) -> Result<(), Violation> {
    let key = body["prompt_cache_key"].as_str().unwrap_or_default();
    ensure!(key.len() <= 64, "prompt_cache_key is longer than 64 characters");
    Ok(())
}

/// A result in an API with no error flag.
fn unflagged_result(id: String, text: String) -> Item {
    match text.strip_prefix("Error: ") {
        Some(rest) => Item::Result { id, text: rest.to_owned(), is_error: true },
        None => Item::Result { id, text, is_error: false },
    }
}

/// Two deltas, so that every client has to join them.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// An event that is named after its `type`.
fn event(data: Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default())
}
