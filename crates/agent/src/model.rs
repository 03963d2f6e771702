//! What the loop needs from a model, whatever its API.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use homing_domain::Usage;
use serde::{Deserialize, Serialize};

use crate::tool::ToolSpec;

/// One entry of a conversation. This is the stored form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// A task, a message or a child's outcome. Several may follow one another.
    User(String),
    /// A reply of the model.
    Assistant(Vec<Block>),
    /// The result of a call in the last reply. Results may be in any order.
    Result(ToolResult),
}

/// A part of a reply. The order of the parts is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    /// Text for the reader.
    Text(String),
    /// A request to use a tool.
    Call(ToolCall),
    /// A block that only its own API understands, such as signed reasoning. It goes back unchanged.
    Opaque {
        /// The API that produced it; other APIs leave it out.
        api: String,
        /// The block as JSON text.
        data: String,
    },
}

/// A model's request to use a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Matches the call to its result. Not empty, and unique within the reply.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments as the model wrote them, which may not be JSON.
    pub arguments: String,
}

/// What a tool call gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The id of the call.
    pub call: String,
    /// The output, or what went wrong.
    pub text: String,
    /// Whether the call failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

/// One model call.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The system prompt.
    pub system: &'a str,
    /// The conversation so far.
    pub messages: &'a [&'a Message],
    /// The tools on offer, in a stable order.
    pub tools: &'a [ToolSpec],
    /// The same for every call of a session, for providers that route by it.
    pub cache_key: &'a str,
    /// The agent's reasoning effort, such as `high`, if it has one.
    pub effort: Option<&'a str>,
}

/// A whole reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    /// Its parts.
    pub blocks: Vec<Block>,
    /// Why it ended.
    pub stop: Stop,
    /// What it spent, with the cost if the model has a price.
    pub usage: Usage,
}

/// Why a reply ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The model was done, or wants its calls run.
    End,
    /// The output limit cut it short. The last call may be half written.
    Length,
    /// The model or a filter declined, for this reason.
    Refusal(String),
}

/// A model call that gave no reply. No message holds a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// A rate limit, a server error, or a lost or stalled connection.
    #[error("{reason}")]
    Transient {
        /// What happened.
        reason: String,
        /// How long the provider asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// No request was sent, because another session's call put the provider in a cooldown.
    #[error("{reason}")]
    CoolingDown {
        /// What started the cooldown.
        reason: String,
        /// What is left of it.
        remaining: Duration,
    },
    /// Only the operator can fix it: a missing or rejected key, or spent credit.
    #[error("{0}")]
    NeedsOperator(String),
    /// The prompt does not fit the context window.
    #[error("{0}")]
    Overflow(String),
    /// The provider refused this request for good.
    #[error("{0}")]
    Refused(String),
}

/// One model at one provider.
#[async_trait]
pub trait Model: Send + Sync {
    /// Makes one call, with no retry, passing the reply's text to `on_text` as it streams.
    async fn complete(
        &self,
        request: Request<'_>,
        on_text: &(dyn for<'t> Fn(&'t str) + Send + Sync),
    ) -> Result<Reply, ModelError>;

    /// Fails as a call would, without making one, while the provider asks to be left alone.
    fn check_cooldown(&self) -> Result<(), ModelError>;

    /// The context window in tokens, if known.
    fn context_window(&self) -> Option<u64>;

    /// Whether replies carry a cost.
    fn is_priced(&self) -> bool;
}

/// The configured providers.
pub trait Models: Send + Sync {
    /// The lasting `provider/model` name for a name or alias, or a message that says what to configure.
    fn resolve(&self, name: &str) -> Result<String, String>;

    /// The model named `provider/model`, or a message that says what to configure.
    fn get(&self, name: &str) -> Result<Arc<dyn Model>, String>;

    /// Takes every provider's key out of a text that is about to be stored or shown to a model.
    fn hide_keys(&self, text: &mut String);
}
