//! An operation that waits, and what it waits for.

use homing_runtime::{Timestamp, Until};
use serde_json::Value;

use super::note::{Operation, Place};
use crate::runner::hosted::ReplyTo;

pub(super) struct Waiter {
    pub(super) op: Operation,
    /// It is `None` while the script's handler has a question.
    pub(super) reply_to: Option<ReplyTo>,
    pub(super) deadline: Option<Timestamp>,
    pub(super) wants: Wants,
}

pub(super) enum Wants {
    Children(Join),
    Mail,
    /// The parent's, to this question.
    Reply(String),
    /// A person's, who is shown these details.
    Decision(Value),
    Deadline,
}

/// A wait for children.
pub(super) struct Join {
    /// The script's names for them.
    pub(super) names: Vec<String>,
    pub(super) sessions: Vec<String>,
    pub(super) until: Until,
    pub(super) has_handler: bool,
    /// The question that the handler has, and the session that asked it.
    pub(super) question: Option<(Place, String)>,
}
