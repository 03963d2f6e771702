//! The tools with which a model runs its children. Each has its arguments, handler and result in a
//! file of its own, and the doc comments of its arguments are what the model reads.

mod ask_parent;
mod cancel_agent;
mod list_agents;
mod read_result;
mod send_message;
mod spawn_agent;
mod timers;
mod wait_agents;

use std::sync::LazyLock;

use async_trait::async_trait;
use homing_runtime::{Action, Effect, Run};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) use self::list_agents::list_children;
use super::{Item, Settings};
use crate::tool::{CallResult, ToolError, ToolSpec, parse_arguments};

/// The arguments of one tool.
trait Arguments: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const DESCRIPTION: &str;

    fn handle(self) -> Result<Operation, ToolError>;
}

/// What a call asks for.
pub(super) enum Operation {
    Act(Action, Describe),
    Query(Box<dyn Query>),
}

/// Makes an action's result. That never holds a child's text, so that each outcome appears once.
pub(super) type Describe = fn(&Effect) -> Value;

/// A call that only reads the tree.
#[async_trait]
pub(super) trait Query: Send + Sync {
    async fn answer(&self, run: &Run<Item>, settings: &Settings) -> CallResult;
}

pub(super) struct OrchestrationTool {
    pub(super) spec: ToolSpec,
    pub(super) handle: Handler,
}

pub(super) type Handler = fn(Value) -> Result<Operation, ToolError>;

/// In the order in which a model sees them.
pub(super) static TOOLS: LazyLock<[OrchestrationTool; 7]> = LazyLock::new(|| {
    [
        tool::<spawn_agent::SpawnAgent>(),
        tool::<wait_agents::WaitAgents>(),
        tool::<send_message::SendMessage>(),
        tool::<ask_parent::AskParent>(),
        tool::<cancel_agent::CancelAgent>(),
        tool::<list_agents::ListAgents>(),
        tool::<read_result::ReadResult>(),
    ]
});

pub(super) static TIMERS: LazyLock<[OrchestrationTool; 2]> =
    LazyLock::new(|| [tool::<timers::SetTimer>(), tool::<timers::CancelTimer>()]);

fn tool<A: Arguments>() -> OrchestrationTool {
    let mut spec = ToolSpec::of::<A>(A::NAME, A::DESCRIPTION);
    // An unknown argument is refused all the same, and some providers refuse this keyword.
    if let Some(schema) = spec.parameters.as_object_mut() {
        schema.remove("additionalProperties");
    }
    OrchestrationTool { spec, handle: |arguments| parse_arguments::<A>(arguments)?.handle() }
}

/// What the runtime refuses, such as a spawn past a limit, is for the model to work around.
pub(super) fn refused(error: &homing_runtime::Error) -> ToolError {
    ToolError::Model(error.to_string())
}

/// Models often fill an optional argument with an empty string.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
