//! Calls that are decided within a commit, with no tool to run.

use homing_runtime::Action;
use serde_json::Value;

use super::orchestration::Describe;
use crate::tool::CallResult;

/// A call that is decided within a commit.
pub(super) enum Instant {
    Result(CallResult),
    Act(Action, Describe),
}

/// A message that is judged once its child is known, which may be a command agent.
pub(super) struct PendingMessage {
    pub(super) to: String,
    pub(super) text: String,
    pub(super) describe: Describe,
    pub(super) arguments: Value,
    pub(super) is_approved: bool,
}
