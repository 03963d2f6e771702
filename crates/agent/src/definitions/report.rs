//! Typed reports.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::schema::{InvalidSchema, Schema};

/// The form that an agent's answer must have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// Outcome, summary, evidence, checks run and blockers.
    Default,
    /// The agent's own JSON Schema, which describes an object.
    Schema(Value),
}

impl Report {
    /// Checks that `schema` is a JSON Schema that can serve as a tool's parameters.
    pub fn from_schema(mut schema: Value) -> Result<Self, InvalidSchema> {
        if let Some(keys) = schema.as_object_mut() {
            keys.entry("type").or_insert("object".into());
        }
        Schema::new(&schema)?;
        Ok(Self::Schema(schema))
    }

    /// The parameters of `submit_report`.
    pub fn schema(&self) -> Value {
        match self {
            Self::Default => default_schema(),
            Self::Schema(schema) => schema.clone(),
        }
    }
}

fn default_schema() -> Value {
    let list = |about| json!({"type": "array", "items": {"type": "string"}, "description": about});
    json!({
        "type": "object",
        "properties": {
            "outcome": {
                "type": "string",
                "enum": ["done", "partial", "blocked"],
                "description": "How much of the task was done"
            },
            "summary": {"type": "string", "minLength": 1, "description": "What you found or changed"},
            "evidence": list("What supports the summary, such as path:line or a command's output"),
            "checks_run": list("Each check that you ran, with its result"),
            "blockers": list("What kept you from finishing")
        },
        "required": ["outcome", "summary"],
        "additionalProperties": false
    })
}
