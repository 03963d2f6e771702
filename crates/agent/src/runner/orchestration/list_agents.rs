use async_trait::async_trait;
use homing_runtime::{Run, SessionView};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::operation::{Arguments, Operation, Query, given, refused};
use crate::runner::Item;
use crate::runner::settings::Settings;
use crate::tool::{CallResult, ToolError};

/// Children in one list. Live ones are shown first.
const MAX_ROWS: usize = 200;
const DESCRIPTION_BYTES: usize = 400;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListAgents {
    /// Words to search the agents that you can start, instead
    query: Option<String>,
}

impl Arguments for ListAgents {
    const NAME: &str = "list_agents";
    const DESCRIPTION: &str = "List your children and their states, without their results.";

    fn handle(self) -> Result<Operation, ToolError> {
        Ok(Operation::Query(Box::new(Self { query: given(self.query) })))
    }
}

#[async_trait]
impl Query for ListAgents {
    async fn answer(&self, run: &Run<Item>, settings: &Settings) -> CallResult {
        let Some(query) = &self.query else {
            let children = list_children(run, MAX_ROWS).await.map_err(|error| refused(&error))?;
            return Ok(children.to_string());
        };
        let found = settings.definitions.search(query);
        let lines: Vec<String> = found.iter().map(|agent| agent.line(DESCRIPTION_BYTES)).collect();
        Ok(if lines.is_empty() { "No agent matches.".to_owned() } else { lines.join("\n") })
    }
}

/// The session's children and their states, in at most this many rows.
pub(in crate::runner) async fn list_children(
    run: &Run<Item>,
    rows: usize,
) -> homing_runtime::Result<Value> {
    let mut children = run.children().await?;
    children.sort_by_key(|child| child.status.is_finished());
    let rows: Vec<Value> = children.iter().take(rows.min(MAX_ROWS)).map(row).collect();
    Ok(json!({"children": rows, "total": children.len()}))
}

fn row(child: &SessionView) -> Value {
    let mut row = json!({"name": child.id.name(), "agent": child.agent, "status": child.status});
    if let Some(reason) = &child.reason {
        row["reason"] = json!(reason);
    }
    row
}
