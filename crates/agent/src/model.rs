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
    /// The provider takes no calls for a known time: a usage limit is reached, or another
    /// session's call has started a cooldown. Waiting for it uses up no retry.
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
    /// The provider discarded the reply for a tool call that is not valid. The model can fix that.
    #[error("{0}")]
    RejectedCall(String),
    /// The provider refused this request for good.
    #[error("{0}")]
    Refused(String),
}

/// A call that gave no reply, and what it had spent by then.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{error}")]
pub struct FailedCall {
    /// What went wrong.
    pub error: ModelError,
    /// What the provider had reported before the reply broke off. It is never an estimate.
    pub usage: Usage,
}

impl From<ModelError> for FailedCall {
    fn from(error: ModelError) -> Self {
        Self { error, usage: Usage::default() }
    }
}

/// Why a name gives no model to call. Whoever named it, a model included, can name another; only the
/// operator can make this one work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    /// No model is named, and there is no provider.
    #[error(
        "no model is configured: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a provider and a \
         model in homing.toml. For Ollama on this machine, that is:\n\n\
         model = \"local/qwen3\"\n\n\
         [providers.local]\n\
         base_url = \"http://127.0.0.1:11434/v1\"\n\
         context_window = 32768\n\n\
         Then try it with `homing check --model`."
    )]
    NoProvider,
    /// No model is named, and this provider has no default.
    #[error("no model is chosen: pass --model {0}/MODEL, or set `model` in homing.toml")]
    NotChosen(String),
    /// The name is neither an alias nor `provider/model`.
    #[error("the model {name:?} must be written as PROVIDER/MODEL{}", choices(providers))]
    Malformed {
        /// As it was given.
        name: String,
        /// The providers that there are.
        providers: Vec<String>,
    },
    /// Its provider is not in the config.
    #[error(
        "the model {name:?} names an unknown provider: add [providers.{provider}] to homing.toml{}",
        choices(providers)
    )]
    UnknownProvider {
        /// As it was given.
        name: String,
        /// The provider that it names.
        provider: String,
        /// The providers that there are.
        providers: Vec<String>,
    },
    /// Its vendor's key is not in the environment.
    #[error("the model {name:?} needs {variable} to be set")]
    NoKey {
        /// As it was given.
        name: String,
        /// The variable for the key.
        variable: &'static str,
    },
    /// The config has a mistake, which this names with its remedy.
    #[error("{0}")]
    Misconfigured(String),
    /// It could pass a dollar cap unseen.
    #[error(
        "max_cost_usd is set, but `{0}` has no price; give it one under [providers], or cap \
         max_tokens instead"
    )]
    Unpriced(String),
}

fn choices(providers: &[String]) -> String {
    if providers.is_empty() {
        String::new()
    } else {
        format!(" (providers: {})", providers.join(", "))
    }
}

/// One model at one provider.
#[async_trait]
pub trait Model: Send + Sync {
    /// Makes one call, with no retry, passing the reply's text to `on_text` as it streams.
    async fn complete(
        &self,
        request: Request<'_>,
        on_text: &(dyn for<'t> Fn(&'t str) + Send + Sync),
    ) -> Result<Reply, FailedCall>;

    /// Fails as a call would, without making one, while the provider asks to be left alone.
    fn check_cooldown(&self) -> Result<(), ModelError>;

    /// The context window in tokens, if known.
    fn context_window(&self) -> Option<u64>;

    /// The most tools that a request may have, if there is a limit.
    fn max_tools(&self) -> Option<usize> {
        None
    }

    /// Whether replies carry a cost.
    fn is_priced(&self) -> bool;
}

/// The configured providers.
pub trait Models: Send + Sync {
    /// The lasting `provider/model` name for a name or alias.
    fn resolve(&self, name: &str) -> Result<String, Unavailable>;

    /// The model named `provider/model`.
    fn get(&self, name: &str) -> Result<Arc<dyn Model>, Unavailable>;

    /// Takes every provider's key out of a text that is about to be stored or shown to a model.
    fn hide_keys(&self, text: &mut String);
}
