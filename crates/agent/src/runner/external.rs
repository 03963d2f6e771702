//! Tools that a job declares, and whose results come from outside.

use homing_runtime::{Assignment, ExternalTool};
use serde_json::Value;

use super::labels::EXTERNAL_TOOLS;
use crate::access::Access;
use crate::schema::Schema;
use crate::tool::{ToolError, ToolSpec};

/// The first format whose readers know of `side_effects`.
pub(super) const SIDE_EFFECTS_FORMAT: u32 = 2;

pub(super) fn declared(assignment: &Assignment) -> homing_runtime::Result<Vec<ExternalTool>> {
    Ok(assignment.label(EXTERNAL_TOOLS)?.unwrap_or_default())
}

pub(super) fn access(tool: &ExternalTool) -> Access {
    if tool.side_effects == Some(true) { Access::Execute } else { Access::Read }
}

pub(super) fn spec(tool: ExternalTool) -> ToolSpec {
    ToolSpec { name: tool.name, description: tool.description, parameters: tool.parameters.into() }
}

/// Checks a call before anyone is asked about it.
pub(super) fn check_arguments(tool: &ToolSpec, arguments: &Value) -> Result<(), ToolError> {
    // Release 0.1 stored schemas unchecked. The model cannot mend one, so its calls go through.
    let Ok(schema) = Schema::new(&tool.parameters) else { return Ok(()) };
    schema
        .check(arguments)
        .map_err(|faults| ToolError::Model(format!("invalid arguments: {faults}")))
}
