use homing_runtime::{Action, Effect};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::operation::{Arguments, Operation};
use crate::tool::ToolError;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AskParent {
    question: String,
}

impl Arguments for AskParent {
    const NAME: &str = "ask_parent";
    const DESCRIPTION: &str = "Ask your parent a question and sleep until it replies.";

    fn handle(self) -> Result<Operation, ToolError> {
        Ok(Operation::Act(Action::Ask(self.question), describe))
    }
}

fn describe(_: &Effect) -> Value {
    json!({"sent": true, "note": "the reply follows as a message"})
}
