//! The wire formats. Each writes a request, and reads a stream into a [`Draft`].

mod anthropic;
mod chat;
mod reasoning;
mod responses;

use std::borrow::Cow;

use homing_agent::model::{Request, Stop};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName};
use serde::Deserialize;
use serde_json::Value;

use crate::config::Settings;
use crate::draft::Draft;
use crate::fault::Fault;
use crate::history;
use crate::json::{count, text};
use crate::services::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum Api {
    #[serde(rename = "openai-chat")]
    Chat,
    #[serde(rename = "openai-responses")]
    Responses,
    #[serde(rename = "anthropic")]
    Anthropic,
}

/// Whom a request is for.
pub(crate) struct Target<'a> {
    pub(crate) model: &'a str,
    pub(crate) dialect: Dialect,
    pub(crate) settings: Settings,
}

/// Reads the events of one reply. Unknown events and fields are skipped, since APIs add them.
pub(crate) trait Decoder: Send {
    /// Takes the token counts of an event that has any, even of one that reports an error.
    fn count_tokens(&mut self, event: &Value, draft: &mut Draft<'_>);

    /// Takes an event, parsed and as text.
    fn event(&mut self, event: &Value, text: &str, draft: &mut Draft<'_>) -> Result<(), Fault>;

    /// Takes the `[DONE]` marker.
    fn done(&mut self, _draft: &mut Draft<'_>) {}

    /// Adds what was held back until the end.
    fn finish(&mut self, _draft: &mut Draft<'_>) -> Result<(), Fault> {
        Ok(())
    }
}

impl Api {
    pub(crate) const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Anthropic];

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

    /// Adds the headers that the API itself needs to those of the provider.
    pub(crate) fn add_headers(self, model: &str, headers: &mut HeaderMap) {
        if self == Self::Anthropic {
            anthropic::add_headers(model, headers);
        }
    }

    pub(crate) fn encode(
        self,
        target: &Target<'_>,
        request: &Request<'_>,
    ) -> serde_json::Result<Vec<u8>> {
        let history = history::arrange(self, request.messages);
        let mut body = match self {
            Self::Chat => chat::encode(target, request, &history),
            Self::Responses => responses::encode(target, request, &history),
            Self::Anthropic => anthropic::encode(target, request, &history),
        }?;
        // It is held until the server answers.
        body.shrink_to_fit();
        Ok(body)
    }

    pub(crate) fn decoder(self, target: &Target<'_>) -> Box<dyn Decoder> {
        match self {
            Self::Chat => Box::new(chat::Reader::default()),
            Self::Responses => Box::new(responses::Reader::new(target)),
            Self::Anthropic => Box::new(anthropic::Reader::default()),
        }
    }
}

impl Target<'_> {
    /// OpenAI's `prompt_cache_key`, which has at most 64 characters.
    fn cache_key<'k>(&self, key: &'k str) -> Option<Cow<'k, str>> {
        if self.dialect != Dialect::OpenAi || key.is_empty() {
            return None;
        }
        if key.len() <= 64 {
            return Some(key.into());
        }
        Some(homing_domain::sha256(key).into())
    }
}

fn refusal(reason: &str) -> Stop {
    let reason = if reason.trim().is_empty() { "the provider gave no reason" } else { reason };
    Stop::Refusal(reason.to_owned())
}

const FILTERED: &str = "the provider's content filter stopped the reply";

/// The output tokens. Some services count reasoning only in the total, and charge for it as output.
fn output_tokens(usage: &Value, input: u64, output_key: &str) -> u64 {
    count(&usage[output_key]).max(count(&usage["total_tokens"]).saturating_sub(input))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn non_blank(text: &str) -> Option<&str> {
    (!text.trim().is_empty()).then_some(text)
}
