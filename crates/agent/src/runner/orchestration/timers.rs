use std::time::{Duration, SystemTime};

use chrono::DateTime;
use homing_runtime::{Action, Effect, Timer};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::operation::{Arguments, Operation, given};
use crate::tool::ToolError;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SetTimer {
    /// What you will be told then
    note: String,
    /// From now
    seconds: Option<f64>,
    /// Instead, a time such as 2030-01-31T09:00:00+01:00
    at: Option<String>,
}

impl Arguments for SetTimer {
    const NAME: &str = "set_timer";
    const DESCRIPTION: &str = "Have a note sent to you later, which wakes you.";

    fn handle(self) -> Result<Operation, ToolError> {
        let mistake = |text: &str| ToolError::Model(text.to_owned());
        // A model that fills in every field gives 0 for the one that it does not mean.
        let timer = match (given(self.at), self.seconds) {
            (Some(at), None | Some(0.0)) => {
                let at = DateTime::parse_from_rfc3339(at.trim()).map_err(|_| {
                    mistake("`at` needs a date, a time and an offset, as in 2030-01-31T09:00:00Z")
                })?;
                Timer::at(SystemTime::from(at), self.note)
            }
            (None, Some(seconds)) => {
                let delay = Duration::try_from_secs_f64(seconds)
                    .map_err(|_| mistake("`seconds` must be a number of seconds, 0 or more"))?;
                Timer::after(delay, self.note)
            }
            _ => return Err(mistake("give either `seconds` or `at`")),
        };
        Ok(Operation::Act(Action::SetTimer(timer), describe))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CancelTimer {
    /// As set_timer named it
    timer: String,
}

impl Arguments for CancelTimer {
    const NAME: &str = "cancel_timer";
    const DESCRIPTION: &str = "Cancel a timer. You cannot finish while one is pending.";

    fn handle(self) -> Result<Operation, ToolError> {
        Ok(Operation::Act(Action::CancelTimer(self.timer.trim().to_owned()), describe))
    }
}

fn describe(effect: &Effect) -> Value {
    match effect {
        Effect::TimerSet { name, at, .. } => {
            let note = "to sleep until then, reply with no call";
            json!({"timer": name, "at": at.to_string(), "note": note})
        }
        Effect::Cancelled => json!({"cancelled": true}),
        _ => json!({"cancelled": false, "note": "no timer of that name is pending"}),
    }
}
