//! Envelopes that were never delivered, for tests of a runner's own code.

use std::collections::BTreeMap;

use homing_domain::{Cause, EnvelopeKind, Limits, SessionId, Status};

use super::Envelope;
use crate::Outcome;

/// These make envelopes for a unit test of [`Runner::admit`](crate::Runner::admit). Each is as the
/// runtime would deliver it under the default limits, were it the session's first.
impl Envelope {
    /// A root's task.
    pub fn task(text: impl Into<String>) -> Self {
        Self::sample(EnvelopeKind::Task, None, text.into())
    }

    /// What [`Session::send`](crate::Session::send) delivers.
    pub fn user_message(text: impl Into<String>) -> Self {
        Self::sample(EnvelopeKind::User, None, text.into())
    }

    /// A message from the session's parent.
    pub fn parent_message(parent: SessionId, text: impl Into<String>) -> Self {
        Self { from_parent: true, ..Self::sample(EnvelopeKind::Message, Some(parent), text.into()) }
    }

    /// A message from a child.
    pub fn child_message(child: SessionId, text: impl Into<String>) -> Self {
        Self::sample(EnvelopeKind::Message, Some(child), text.into())
    }

    /// A child's question.
    pub fn question(child: SessionId, text: impl Into<String>) -> Self {
        Self::sample(EnvelopeKind::Question, Some(child), text.into())
    }

    /// The outcome of a child that completed with this output, or failed with this cause.
    pub fn child_outcome(child: SessionId, result: Result<String, String>) -> Self {
        let (status, output, causes) = match result {
            Ok(output) => (Status::Completed, Some(output), Vec::new()),
            Err(cause) => (Status::Failed, None, vec![Cause::new("error", cause)]),
        };
        let outcome = Outcome {
            session: child.clone(),
            assignment: 1,
            status,
            output,
            causes,
            review: None,
            details: BTreeMap::new(),
        };
        let envelope = Self::sample(EnvelopeKind::Outcome, Some(child), String::new());
        Self { outcome: Some(Box::new(outcome)), ..envelope }
    }

    /// A notice from the runtime, such as that a wait has timed out.
    pub fn notice(text: impl Into<String>) -> Self {
        Self::sample(EnvelopeKind::Notice, None, text.into())
    }

    /// The notice that stands in for the result of a [call](Envelope::call) that was started and
    /// cut off.
    pub fn interrupted_call(call: impl Into<String>) -> Self {
        Self::lost_call(call.into(), true)
    }

    fn sample(kind: EnvelopeKind, from: Option<SessionId>, text: String) -> Self {
        Self {
            seq: Some(1),
            kind,
            from,
            text,
            outcome: None,
            call: None,
            from_parent: false,
            max_outcome_bytes: Limits::default().max_outcome_bytes as usize,
        }
    }
}
