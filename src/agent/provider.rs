//! A model server that is given in code.

use std::fmt;

use homing_providers::ProviderConfig;
use serde::Deserialize;
use serde_json::{Value, json};

use super::SetupError;

/// The protocol that a [`Provider`] speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's chat completions, which most servers speak.
    OpenAiChat,
    /// OpenAI's Responses.
    OpenAiResponses,
    /// Anthropic's Messages.
    Anthropic,
}

/// A server of models. Those of a provider `local` are named `local/MODEL`.
#[derive(Clone)]
#[must_use]
pub struct Provider {
    pub(super) name: String,
    /// As the provider's table in a config file, so that the same checks apply.
    table: Value,
    key: Option<String>,
}

impl Provider {
    /// A provider at a URL such as `http://127.0.0.1:11434/v1`.
    pub fn new(name: impl Into<String>, base_url: impl Into<String>) -> Self {
        Self { name: name.into(), table: json!({"base_url": base_url.into()}), key: None }
    }

    /// Sets the protocol. The default is chat completions, unless the URL is of a service that is
    /// known to need another.
    pub fn with_api(mut self, api: Api) -> Self {
        self.table["api"] = json!(match api {
            Api::OpenAiChat => "openai-chat",
            Api::OpenAiResponses => "openai-responses",
            Api::Anthropic => "anthropic",
        });
        self
    }

    /// Sets the API key. It is never stored, and is hidden in replies and in tools' results.
    pub fn with_key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Says how many tokens its models take, so that a history is summarised before it overflows.
    pub fn with_context_window(mut self, tokens: u64) -> Self {
        self.table["context_window"] = json!(tokens);
        self
    }

    /// Sets the dollars per million tokens of its models, which a dollar cap needs.
    pub fn with_price(mut self, input: f64, output: f64) -> Self {
        self.table["price"] = json!({"input": input, "output": output});
        self
    }

    pub(super) fn to_config(&self) -> Result<ProviderConfig, SetupError> {
        let mistake = |what: &str| SetupError(format!("the provider {:?} {what}", self.name));
        if self.name.is_empty() || self.name.contains('/') {
            return Err(mistake("needs a name that is not empty and has no slash"));
        }
        let config = ProviderConfig::deserialize(&self.table)
            .map_err(|why| mistake(&format!("has a wrong setting: {why}")))?;
        match self.key.as_deref().map(str::trim) {
            None => Ok(config),
            Some("") => Err(mistake("has an empty key; give it one, or leave out `with_key`")),
            Some(key) => Ok(config.with_key(key)),
        }
    }
}

/// Leaves out the key, and the URL, which may hold one.
impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider").field("name", &self.name).finish_non_exhaustive()
    }
}
