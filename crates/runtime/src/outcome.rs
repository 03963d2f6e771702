//! The end of an assignment.

use std::collections::BTreeMap;

use homing_domain::{Cause, Review, SessionId, Status};
use serde::Serialize;
use serde_json::Value;

/// How an assignment ended. The status comes from the runtime, never from the text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Outcome {
    /// Whose it is.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub session: SessionId,
    /// Which of the session's assignments, counted from 1.
    pub assignment: u32,
    /// `completed`, `failed`, `cancelled` or `timed_out`.
    pub status: Status,
    /// The answer. A failed session has one only if its runner gave it with the failure.
    pub output: Option<String>,
    /// Why it did not complete. The first cause gave the status.
    pub causes: Vec<Cause>,
    /// What a guardian made of the answer, if one was asked: `approved` or `unverified`.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub review: Option<Review>,
    /// Facts that the runner or its cleanup added.
    pub details: BTreeMap<String, Value>,
}

impl Outcome {
    /// The causes as one message, unless it completed.
    pub fn error(&self) -> Option<String> {
        let messages: Vec<&str> = self.causes.iter().map(|cause| cause.message.as_str()).collect();
        (!messages.is_empty()).then(|| messages.join("; then "))
    }
}
