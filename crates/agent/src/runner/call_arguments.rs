//! What a call's arguments mean. They are read once, so the rules, the person who approves the call
//! and the tool all see the same values.

use serde_json::{Map, Value};

use super::loop_state::Loop;
use super::offer::Offer;
use crate::definitions::{BUILT_IN_TOOLS, Kind};
use crate::model::ToolCall;
use crate::schema::lenient;
use crate::tool::{ToolError, ToolSpec};

impl Loop<'_> {
    /// `is_cut` says that the output limit ended the reply.
    pub(super) fn read_arguments(
        &self,
        call: &ToolCall,
        tool: &ToolSpec,
        offer: Offer,
        is_cut: bool,
    ) -> Result<Value, ToolError> {
        let mut arguments = parse_object(call, is_cut)?;
        let gives_read_only = arguments.get("read_only").is_some();
        lenient::normalize(&tool.parameters, &mut arguments);
        let is_built_in = matches!(offer, Offer::Orchestration(_) | Offer::Toolbox(_))
            && BUILT_IN_TOOLS.iter().any(|(name, _)| *name == tool.name);
        // A program means what it writes, such as a timeout of zero.
        if is_built_in
            && self.work.spec.definition.kind == Kind::Model
            && let Value::Object(fields) = &mut arguments
        {
            remove_blanks(tool, fields, gives_read_only);
        }
        Ok(arguments)
    }
}

/// In Homing's own tools, a blank optional field asks for the default.
fn remove_blanks(tool: &ToolSpec, fields: &mut Map<String, Value>, gives_read_only: bool) {
    fields.retain(|name, value| {
        // Alone, an empty list is the model's one word on what the child may write, and it holds.
        let forbids_writing = name == "write_paths" && !gives_read_only;
        let is_optional = tool.parameters["properties"].get(name).is_some()
            && !lenient::is_required(&tool.parameters, name);
        forbids_writing || !is_optional || !lenient::is_blank(value)
    });
}

fn parse_object(call: &ToolCall, is_cut: bool) -> Result<Value, ToolError> {
    let text = Some(call.arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    let parsed = match serde_json::from_str(text) {
        // Some servers encode the arguments twice.
        Ok(Value::String(inner)) => Ok(serde_json::from_str(&inner).unwrap_or(Value::Null)),
        parsed => parsed,
    };
    let mistake = match parsed {
        Ok(object @ Value::Object(_)) => return Ok(object),
        Ok(_) => "the arguments must be a JSON object".to_owned(),
        Err(_) if is_cut => {
            "your reply reached the output limit in the middle of this call, so it \
            was not run; make it in smaller pieces"
                .to_owned()
        }
        Err(error) => format!("the arguments are not valid JSON ({error}); make the call again"),
    };
    Err(ToolError::Model(mistake))
}
