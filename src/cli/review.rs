//! What the web page needs of a workspace to review a tree's work, and to land it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use homing::{SessionId, Snapshot};
use homing_runtime::ParkedCall;
use homing_server::{MergeRequest, Refusal, Review};
use homing_tools::Check;
use homing_workspace::{Error, FixedBy, MergeOptions, Results, Runtime};
use serde_json::{Value, json};

/// How much of an item's output goes into the table. Its transcript has the rest.
const OUTPUT_CHARS: usize = 300;

pub(crate) struct WorkspaceReview(pub(crate) Arc<Runtime>);

impl fmt::Debug for WorkspaceReview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WorkspaceReview")
    }
}

fn refusal(error: impl Into<Error>) -> Refusal {
    let error = error.into();
    Refusal { is_callers: error.fixed_by() == FixedBy::Caller, detail: error.to_string() }
}

impl WorkspaceReview {
    async fn tree(&self, id: &SessionId) -> Result<Snapshot, Refusal> {
        self.0.homing().observer().snapshot(id).await.map_err(refusal)
    }
}

#[async_trait]
impl Review for WorkspaceReview {
    async fn results(&self, id: &SessionId) -> Result<Value, Refusal> {
        let mut tree = self.tree(id).await?;
        let results = Results::of(&mut tree, id).await.map_err(refusal)?;
        let results = results.in_workspace(self.0.workspace()).await;
        let mut items = Vec::new();
        for place in results.places() {
            let row = results.row(&mut tree, place).await.map_err(refusal)?;
            let mut item = row.json();
            item["output"] =
                json!(row.output().map(|it| it.chars().take(OUTPUT_CHARS).collect::<String>()));
            items.push(item);
        }
        Ok(json!({"items": items, "is_list": homing_workspace::is_list(&tree)}))
    }

    async fn patch(&self, id: &SessionId) -> Result<Value, Refusal> {
        let mut tree = self.tree(id).await?;
        let changes = self.0.workspace().changes(&mut tree, id).await.map_err(refusal)?;
        Ok(json!({"patch": changes.whole_patch(&tree), "unrecorded": changes.diff.unrecorded}))
    }

    async fn preview(&self, id: &SessionId, request: u64) -> Result<Value, Refusal> {
        let tree = self.tree(id).await?;
        let calls = ParkedCall::under(&tree, id).map_err(refusal)?;
        Ok(match calls.iter().find(|call| call.request.id == request) {
            Some(call) => json!(self.0.workspace().preview(&tree, call).await),
            None => Value::Null,
        })
    }

    async fn merge(&self, id: &SessionId, request: MergeRequest) -> Result<Value, Refusal> {
        let MergeRequest { verify, dry_run, resolve } = request;
        if let Some(command) = &verify {
            self.0.workspace().refuse_unless_allowed(command).map_err(refusal)?;
        }
        let options = MergeOptions {
            check: verify.map(|command| Check { command, timeout: Check::TIMEOUT }),
            dry_run,
            resolve: if resolve && !dry_run { MergeOptions::RETRIES } else { 0 },
        };
        Ok(json!(self.0.merge(id, &options, &mut |_| {}).await.map_err(refusal)?))
    }

    async fn redo(&self, id: &SessionId) -> Result<Value, Refusal> {
        let (_, item) = self.0.redo(id).await.map_err(refusal)?;
        Ok(json!({"item": item.text}))
    }
}
