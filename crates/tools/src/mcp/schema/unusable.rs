//! Why a schema cannot be adapted.

use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

/// Why no API would take a schema.
#[derive(Debug, thiserror::Error)]
pub(in crate::mcp) enum Unusable {
    #[error("its arguments are not an object")]
    NotAnObject,
    #[error("its schema is not valid at {0}")]
    Invalid(String),
}
