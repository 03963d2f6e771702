//! Tools that a tree's caller runs. They are declared in a label of the tree, which the runner reads.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Error, ErrorKind, Result, Task};

const LABEL: &str = "external_tools";
const MAX_TOOLS: usize = 128;
const MAX_NAME: usize = 64;

/// A tool that the caller runs.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ExternalTool {
    /// The name by which the model calls it.
    #[cfg_attr(feature = "openapi", schema(pattern = "^[a-zA-Z0-9_-]{1,64}$"))]
    pub name: String,
    /// What the model is told of it.
    pub description: String,
    /// The JSON Schema of its arguments, with `"type": "object"`.
    #[cfg_attr(feature = "openapi", schema(value_type = HashMap<String, Value>))]
    pub parameters: Map<String, Value>,
    /// Whether it changes anything. Read-only agents lack a tool that does.
    // A repeated job must give the same label as before, also where an earlier release stored it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side_effects: Option<bool>,
}

/// What is wrong with one declaration.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("needs a name of 1 to {MAX_NAME} letters, digits, `_` and `-`")]
    BadName,
    #[error("has the name of another tool; rename it")]
    NameTaken,
    #[error("needs parameters with \"type\": \"object\"")]
    NotAnObject,
    #[error("needs parameters that are a valid JSON Schema: {0}")]
    BadSchema(Box<jsonschema::ValidationError<'static>>),
}

impl ExternalTool {
    /// Gives a new root these tools, or refuses the first that a model could not call.
    ///
    /// `is_taken` says whether the runner has a tool of that name already.
    pub fn declare(tools: &[Self], task: Task, is_taken: impl Fn(&str) -> bool) -> Result<Task> {
        if tools.len() > MAX_TOOLS {
            let message = format!("a job has at most {MAX_TOOLS} external tools");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let mut declared = BTreeSet::new();
        for tool in tools {
            let name = tool.name.as_str();
            let taken = is_taken(name) || name.starts_with("mcp__") || !declared.insert(name);
            tool.check(taken).map_err(|fault| {
                Error::new(ErrorKind::Invalid, format!("the external tool {name:?} {fault}"))
            })?;
        }
        Ok(task.with_label(LABEL, json!(tools)))
    }

    fn check(&self, name_is_taken: bool) -> Result<(), Fault> {
        let fits = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        if !(1..=MAX_NAME).contains(&self.name.len()) || !self.name.chars().all(fits) {
            return Err(Fault::BadName);
        }
        if name_is_taken {
            return Err(Fault::NameTaken);
        }
        if self.parameters.get("type").is_none_or(|kind| kind != "object") {
            return Err(Fault::NotAnObject);
        }
        let schema = Value::from(self.parameters.clone());
        // Offline, so that no feature which another crate turns on can have a `$ref` fetched.
        let validator = jsonschema::options().offline().build(&schema);
        validator.map(drop).map_err(|error| Fault::BadSchema(error.into()))
    }
}
