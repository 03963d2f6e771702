use homing_runtime::{Action, Effect};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::operation::{Arguments, Operation};
use crate::tool::ToolError;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SendMessage {
    /// A child's name, or parent
    to: String,
    text: String,
}

impl Arguments for SendMessage {
    const NAME: &str = "send_message";
    const DESCRIPTION: &str = "Send a message. A finished child takes it as a follow-up task.";

    fn handle(self) -> Result<Operation, ToolError> {
        Ok(Operation::Act(Action::Send { to: self.to, text: self.text }, describe))
    }
}

fn describe(_: &Effect) -> Value {
    json!({"sent": true})
}
