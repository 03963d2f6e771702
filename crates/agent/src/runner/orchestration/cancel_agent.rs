use homing_runtime::{Action, Effect};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::operation::{Arguments, Operation};
use crate::tool::ToolError;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CancelAgent {
    child: String,
}

impl Arguments for CancelAgent {
    const NAME: &str = "cancel_agent";
    const DESCRIPTION: &str = "Stop a child and its descendants.";

    fn handle(self) -> Result<Operation, ToolError> {
        Ok(Operation::Act(Action::Cancel(self.child), describe))
    }
}

fn describe(effect: &Effect) -> Value {
    match effect {
        Effect::AlreadyEnded => json!({"cancelled": false, "note": "it had already ended"}),
        _ => json!({"cancelled": true}),
    }
}
