//! What stands in for this module in a build without the `acp` feature.

use homing_runtime::RunError;
use serde_json::Value;

use super::rules::Rules;
use super::work::{NO_ACP, Work};
use crate::permissions::Permission;

pub(super) type Note = Value;

pub(super) enum AcpHost {}

pub(super) async fn run(_: Work<'_>, _: Option<&AcpHost>) -> Result<(), RunError> {
    Err(RunError::pause(NO_ACP))
}

pub(super) fn asks_first(_argv: &[String]) -> bool {
    false
}

pub(super) fn judge(_: &Rules<'_>, _tool: &str, _arguments: &Value) -> Option<Permission> {
    Some(Permission::Ask)
}
