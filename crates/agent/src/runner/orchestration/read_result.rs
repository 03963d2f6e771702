use async_trait::async_trait;
use homing_runtime::{Envelope, Run};
use schemars::JsonSchema;
use serde::Deserialize;

use super::operation::{Arguments, Operation, Query, refused};
use crate::runner::settings::Settings;
use crate::runner::{Item, background};
use crate::tool::{CallResult, ToolError};

const PAGE_BYTES: usize = 16 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReadResult {
    child: String,
    /// In bytes
    offset: Option<usize>,
}

impl Arguments for ReadResult {
    const NAME: &str = "read_result";
    const DESCRIPTION: &str =
        "Read more of a long outcome, or what a background command has printed so far.";

    fn handle(self) -> Result<Operation, ToolError> {
        Ok(Operation::Query(Box::new(self)))
    }
}

#[async_trait]
impl Query for ReadResult {
    async fn answer(&self, run: &Run<Item>, settings: &Settings) -> CallResult {
        let child = &self.child;
        let Some(outcome) = run.outcome_of(child).await.map_err(|error| refused(&error))? else {
            let unfinished =
                || ToolError::Model(format!("{child} has no outcome yet; use wait_agents"));
            return background::output_so_far(run, settings, child).ok_or_else(unfinished);
        };
        page(outcome.output.as_deref().unwrap_or_default(), self.offset.unwrap_or(0))
    }
}

fn page(text: &str, offset: usize) -> CallResult {
    let total = text.len();
    if offset > total {
        let mistake = format!("the offset is past the end: the outcome has {total} bytes");
        return Err(ToolError::Model(mistake));
    }
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + PAGE_BYTES);
    let next = if end < total {
        format!("the next offset is {end}")
    } else {
        "this is the end".to_owned()
    };
    let page = Envelope::escape(&text[start..end]);
    Ok(format!("[bytes {start} to {end} of {total}; {next}]\n{page}"))
}
