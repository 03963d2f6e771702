//! The three wire formats. They share no code with the clients that they test.

mod anthropic;
mod chat;
pub(crate) mod lenient;
mod parts;
mod prompt;
mod responses;

use axum::http::HeaderMap;
use serde_json::{Value, json};

pub(crate) use self::chat::{reject_call, wrap_error};
use self::parts::header;
use crate::Violation;
use crate::reply::Reply;
use crate::service::Habits;
use crate::violation::ensure;

pub(crate) use self::parts::output_tokens;
pub use self::prompt::Api;
pub(crate) use self::prompt::{Item, Prompt};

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
