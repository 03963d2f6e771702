//! What the call of an orchestration tool asks for.

use async_trait::async_trait;
use homing_runtime::{Action, Effect, Run};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::runner::Item;
use crate::runner::settings::Settings;
use crate::tool::{CallResult, ToolError};

/// The arguments of one tool.
pub(in crate::runner) trait Arguments: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const DESCRIPTION: &str;

    fn handle(self) -> Result<Operation, ToolError>;
}

/// What a call asks for.
pub(in crate::runner) enum Operation {
    Act(Action, Describe),
    Query(Box<dyn Query>),
}

/// Makes an action's result. That never holds a child's text, so that each outcome appears once.
pub(in crate::runner) type Describe = fn(&Effect) -> Value;

/// A call that only reads the tree.
#[async_trait]
pub(in crate::runner) trait Query: Send + Sync {
    async fn answer(&self, run: &Run<Item>, settings: &Settings) -> CallResult;
}

/// What the runtime refuses, such as a spawn past a limit, is for the model to work around.
pub(in crate::runner) fn refused(error: &homing_runtime::Error) -> ToolError {
    ToolError::Model(error.to_string())
}

/// Models often fill an optional argument with an empty string.
pub(in crate::runner) fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
