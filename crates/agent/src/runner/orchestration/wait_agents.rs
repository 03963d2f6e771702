use std::time::Duration;

use homing_runtime::{Action, Effect, Until, Wait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::operation::{Arguments, Operation};
use crate::tool::ToolError;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WaitAgents {
    /// Their names; the default is all that you have not heard from
    children: Option<Vec<String>>,
    #[schemars(with = "Option<String>", extend("enum" = [Until::All, Until::Any, Until::FirstError]))]
    until: Option<Until>,
    timeout_seconds: Option<f64>,
}

impl Arguments for WaitAgents {
    const NAME: &str = "wait_agents";
    const DESCRIPTION: &str = "Sleep until children end. Their outcomes then arrive as messages.";

    fn handle(self) -> Result<Operation, ToolError> {
        let mut wait = Wait::new(self.until.unwrap_or_default());
        if let Some(children) = self.children {
            wait = wait.on(children);
        }
        if let Some(seconds) = self.timeout_seconds {
            let Ok(timeout) = Duration::try_from_secs_f64(seconds) else {
                let mistake = "timeout_seconds must be a number of seconds, 0 or more";
                return Err(ToolError::Model(mistake.to_owned()));
            };
            wait = wait.with_timeout(timeout);
        }
        Ok(Operation::Act(Action::Wait(wait), describe))
    }
}

fn describe(effect: &Effect) -> Value {
    match effect {
        Effect::Waiting { working, .. } => {
            json!({"waiting_for": working, "note": "outcomes follow as messages"})
        }
        _ => {
            let note = "the wait is already over; each outcome is delivered once, as a message";
            json!({"waiting_for": 0, "note": note})
        }
    }
}
