//! The tools with which a model runs its children. Each has its arguments, handler and result in a
//! file of its own, and the doc comments of its arguments are what the model reads.

mod ask_parent;
mod cancel_agent;
mod list_agents;
mod operation;
mod read_result;
mod send_message;
mod spawn_agent;
mod timers;
mod wait_agents;

use std::sync::LazyLock;

use serde_json::Value;

pub(super) use self::list_agents::list_children;
use self::operation::Arguments;
pub(super) use self::operation::{Describe, Operation, Query, refused};
use crate::tool::{ToolError, ToolSpec, parse_arguments};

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
