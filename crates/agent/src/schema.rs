//! JSON Schemas that users write: of a report, or of an external tool's arguments.

pub(crate) mod lenient;

use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::definitions::shorten;

/// A model is told this many faults of a value at a time.
const MAX_FAULTS: usize = 8;
const MAX_FAULT_BYTES: usize = 400;

/// A schema that cannot serve as a tool's parameters. Its author can fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidSchema {
    /// It describes something else than an object.
    #[error("the schema must have `type` set to \"object\"")]
    NotOfAnObject,
    /// It breaks the rules of JSON Schema, or refers to another document.
    #[error("not a valid JSON Schema: {0}")]
    Malformed(String),
}

/// How a value breaks a schema, in words from which a model can repair it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct Mismatch(Vec<String>);

/// A schema of an object, ready to check values.
#[derive(Debug)]
pub struct Schema(Validator);

impl Schema {
    /// Compiles `schema`. A `$ref` is never followed to a URL or a file.
    pub fn new(schema: &Value) -> Result<Self, InvalidSchema> {
        if schema["type"] != "object" {
            return Err(InvalidSchema::NotOfAnObject);
        }
        match jsonschema::options().offline().build(schema) {
            Ok(validator) => Ok(Self(validator)),
            Err(error) => Err(InvalidSchema::Malformed(describe(error))),
        }
    }

    /// Checks that `value` fits.
    pub fn check(&self, value: &Value) -> Result<(), Mismatch> {
        let faults: Vec<_> = self.0.iter_errors(value).take(MAX_FAULTS).map(describe).collect();
        if faults.is_empty() { Ok(()) } else { Err(Mismatch(faults)) }
    }
}

fn describe(error: ValidationError<'_>) -> String {
    let mut text = error.to_string();
    if text.len() > MAX_FAULT_BYTES {
        text = shorten(&error.masked().to_string(), MAX_FAULT_BYTES);
    }
    match error.instance_path().as_str() {
        "" => text,
        path => format!("at {path}: {text}"),
    }
}
