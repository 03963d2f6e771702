//! What the engine and a framework's host say to each other.

use std::time::Duration;

use homing_domain::Json;
use homing_runtime::RequestKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Block, Message, ModelError, ToolCall};
use crate::runner::clip::clip;
use crate::runner::item::{Item, calls_of};
use crate::tool::{ToolError, ToolSpec};

/// A server that meant a longer wait will say so again.
const LONGEST_WAIT: Duration = Duration::from_hours(1);

/// What the host's loop begins with.
#[derive(Serialize)]
pub(super) struct Start<'a> {
    /// Whether the last reply has yet to go through the framework. If not, a model call is due.
    pub(super) continues_turn: bool,
    /// What the model has to know to use `tools`.
    pub(super) instructions: String,
    /// Those of Homing's own tools that the agent has.
    pub(super) tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
pub(super) struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

impl<'a> From<&'a ToolSpec> for Tool<'a> {
    fn from(spec: &'a ToolSpec) -> Self {
        Self { name: &spec.name, description: &spec.description, parameters: &spec.parameters }
    }
}

/// Asks for the history that follows the `from` entries which the host has.
#[derive(Deserialize)]
pub(super) struct History {
    pub(super) from: usize,
}

#[derive(Serialize)]
pub(super) struct Entries<'a> {
    pub(super) entries: Vec<Entry<'a>>,
}

/// One entry of the history. `native` is the framework's own form, where the host gave one.
#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub(super) enum Entry<'a> {
    User { text: &'a str, native: Option<&'a Json> },
    Reply { calls: Vec<CallName<'a>>, native: Option<&'a Json> },
    Result { call: &'a str, text: &'a str, is_error: bool, native: Option<&'a Json> },
}

#[derive(Serialize)]
pub(super) struct CallName<'a> {
    id: &'a str,
    name: &'a str,
}

impl<'a> From<&'a Item> for Entry<'a> {
    fn from(item: &'a Item) -> Self {
        let native = item.native.as_ref();
        match &item.message {
            Message::User(text) => Self::User { text, native },
            Message::Assistant(blocks) => {
                let name = |call: &'a ToolCall| CallName { id: &call.id, name: &call.name };
                Self::Reply { calls: calls_of(blocks).map(name).collect(), native }
            }
            Message::Result(result) => Self::Result {
                call: &result.call,
                text: &result.text,
                is_error: result.is_error,
                native,
            },
        }
    }
}

/// The model has replied.
#[derive(Deserialize)]
pub(super) struct Replied {
    text: String,
    pub(super) calls: Vec<ToolCall>,
    native: Json,
    pub(super) usage: Option<Usage>,
}

impl Replied {
    pub(super) fn to_item(&self) -> Item {
        let text = (!self.text.is_empty()).then(|| Block::Text(self.text.clone()));
        let blocks = text.into_iter().chain(self.calls.iter().cloned().map(Block::Call)).collect();
        Item { native: Some(self.native.clone()), ..Item::assistant(blocks) }
    }
}

/// The framework is about to call its model.
#[derive(Deserialize)]
pub(super) struct Turn {
    pub(super) from: usize,
    pub(super) finished: Finished,
    pub(super) notes: Vec<Note>,
}

/// The framework's run has ended with this output.
#[derive(Deserialize)]
pub(super) struct Answer {
    pub(super) from: usize,
    pub(super) finished: Finished,
    pub(super) text: String,
}

/// Something that the framework did between turns, such as handing off or rejecting an output.
#[derive(Deserialize)]
pub(super) struct Note {
    text: String,
    native: Json,
}

impl From<Note> for Item {
    fn from(note: Note) -> Self {
        Self { native: Some(note.native), ..Self::reminder(&note.text) }
    }
}

/// A call of the last reply, with what the host knows of its tool.
#[derive(Deserialize)]
pub(super) struct Call {
    pub(super) id: String,
    /// Whether a read-only agent may make it.
    #[serde(default)]
    pub(super) read_only: bool,
    /// Whether it is made again if it is cut off.
    #[serde(default)]
    pub(super) repeatable: bool,
    /// What the framework wants from outside.
    pub(super) needs: Option<RequestKind>,
}

/// Calls that have finished, and what models have cost since the host last said.
#[derive(Deserialize)]
pub(super) struct Finished {
    pub(super) results: Vec<CallResult>,
    pub(super) usage: Option<Usage>,
}

#[derive(Deserialize)]
pub(super) struct CallResult {
    pub(super) call: String,
    text: String,
    is_error: bool,
    native: Option<Json>,
}

impl From<CallResult> for Item {
    fn from(CallResult { call, text, is_error, native }: CallResult) -> Self {
        let result = if is_error { Err(ToolError::Model(text)) } else { Ok(text) };
        Self { native, ..Self::result(&call, result) }
    }
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Usage {
    input_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    pub(super) cost_usd: Option<f64>,
}

impl Usage {
    pub(super) fn counted(self) -> homing_runtime::Usage {
        let tokens = homing_runtime::Usage::new(self.input_tokens, self.output_tokens)
            .with_cached(self.cached_tokens);
        self.cost_usd.map_or(tokens, |usd| tokens.with_cost_usd(usd))
    }
}

/// Why the host's loop gave up, if that may not be the agent's fault.
#[derive(Deserialize)]
pub(super) struct Trouble {
    cause: Cause,
    pub(super) message: String,
    pub(super) traceback: String,
    /// The seconds for which the provider asked to be left alone.
    retry_after: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Cause {
    /// The provider answered with this HTTP status.
    Status(u16),
    /// It could not be reached, or its reply broke off.
    Connection,
    /// There is no key for it.
    NoKey,
    NoCredit,
    /// The agent's code has changed, and cannot continue this history.
    Changed,
}

impl Trouble {
    /// `None` if neither time nor an operator can help.
    pub(super) fn to_model_error(&self, agent: &str) -> Option<ModelError> {
        let said = clip(&self.message, 600);
        let provider = format!("the provider of the agent `{agent}`");
        let passing = |what: &str| {
            let asked = self.retry_after.and_then(|it| Duration::try_from_secs_f64(it).ok());
            ModelError::Transient {
                reason: format!("{provider} {what} ({said})"),
                retry_after: asked.map(|wait| wait.min(LONGEST_WAIT)),
            }
        };
        Some(match self.cause {
            Cause::Status(429) => passing("is rate limited"),
            Cause::Status(408 | 409 | 425 | 498..=500 | 502..) => passing("failed"),
            Cause::Connection => passing("did not answer"),
            Cause::NoKey | Cause::Status(401 | 403) => ModelError::NeedsOperator(format!(
                "{provider} denied access ({said}): give the program a valid key, and resume"
            )),
            Cause::NoCredit | Cause::Status(402) => ModelError::NeedsOperator(format!(
                "{provider} is out of credit ({said}): add credit or raise the account's limit"
            )),
            Cause::Changed => ModelError::NeedsOperator(format!(
                "the agent `{agent}` has changed since this session began ({said}): resume it in \
                 a program that has the earlier one, or cancel it"
            )),
            Cause::Status(_) => return None,
        })
    }
}
