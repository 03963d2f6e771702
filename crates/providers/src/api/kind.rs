//! The APIs, and the facts that tell them apart.

use reqwest::header::{AUTHORIZATION, HeaderName};
use serde::Deserialize;
use serde_json::Value;

use crate::json::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum Api {
    #[serde(rename = "openai-chat")]
    Chat,
    #[serde(rename = "openai-responses")]
    Responses,
    #[serde(rename = "anthropic")]
    Anthropic,
}

impl Api {
    /// OpenAI, Azure and Groq refuse a chat completion with more.
    pub(crate) fn max_tools(self) -> Option<usize> {
        (self == Self::Chat).then_some(128)
    }

    /// Its name in the config, and in stored opaque blocks.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Chat => "openai-chat",
            Self::Responses => "openai-responses",
            Self::Anthropic => "anthropic",
        }
    }

    /// Marks a stored opaque block that holds extra fields of the block after it.
    pub(crate) fn fields_tag(self) -> String {
        format!("{}/fields", self.name())
    }

    /// The API whose streams start with such an event.
    pub(crate) fn that_opens_with(event: &Value) -> Option<Self> {
        match text(&event["type"]) {
            "message_start" => Some(Self::Anthropic),
            "response.created" => Some(Self::Responses),
            "" if event["choices"][0]["delta"].is_object() => Some(Self::Chat),
            _ => None,
        }
    }

    pub(crate) fn path_end(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
            Self::Anthropic => "/messages",
        }
    }

    /// The path to post to, given that of `base_url`, which may already be the whole of it.
    pub(crate) fn path(self, base: &str) -> String {
        let base = base.trim_end_matches('/');
        let end = self.path_end();
        if base.ends_with(end) {
            return base.to_owned();
        }
        // Anthropic's own clients take a base without the version.
        let version = if self == Self::Anthropic && !base.ends_with("/v1") { "/v1" } else { "" };
        format!("{base}{version}{end}")
    }

    /// The header that carries the key, and what comes before the key in it.
    pub(crate) fn key_header(self) -> (HeaderName, &'static str) {
        match self {
            Self::Anthropic => (HeaderName::from_static("x-api-key"), ""),
            Self::Chat | Self::Responses => (AUTHORIZATION, "Bearer "),
        }
    }
}
