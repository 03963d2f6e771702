//! What the program behind the server does for the page that reviews and lands work.

use std::fmt::Debug;

use async_trait::async_trait;
use homing_runtime::SessionId;
use serde::Deserialize;
use serde_json::Value;

/// What only a workspace can tell or do. Each answer is the JSON that the page reads.
#[async_trait]
pub trait Review: Debug + Send + Sync {
    /// The table of a list's items, or of a session's descendants.
    async fn results(&self, id: &SessionId) -> Result<Value, Refusal>;

    /// What a session and its descendants have changed.
    async fn patch(&self, id: &SessionId) -> Result<Value, Refusal>;

    /// What a call that waits would do to a file.
    async fn preview(&self, id: &SessionId, request: u64) -> Result<Value, Refusal>;

    /// Lands the branches of a session and its descendants.
    async fn merge(&self, id: &SessionId, request: MergeRequest) -> Result<Value, Refusal>;

    /// Starts a list's item afresh.
    async fn redo(&self, id: &SessionId) -> Result<Value, Refusal>;
}

/// Why a [`Review`] did not succeed.
#[derive(Debug)]
pub struct Refusal {
    /// Whether the caller can put it right.
    pub is_callers: bool,
    /// The cause and the next step.
    pub detail: String,
}

/// How to merge.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MergeRequest {
    /// The command that each commit must pass.
    pub verify: Option<String>,
    /// Whether to change nothing.
    pub dry_run: bool,
    /// Whether a branch that does not fit goes back to its child.
    pub resolve: bool,
}
