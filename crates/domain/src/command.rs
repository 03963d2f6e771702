//! What callers outside a tree can ask of it. Mail holds these, so they are a stored format.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::hash::digest;
use crate::{Json, Position, Refusal, SessionId, TreeLimits};

/// A request from outside the tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Command {
    /// Makes it idempotent: its result is journalled, and a repeat gets that result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Keeps it from reaching a later tree of the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<Uuid>,
    /// The session that it is for.
    pub session: SessionId,
    /// What to do.
    pub op: Op,
    /// Who asks it, which is recorded with a decision, a claim or a cancel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// What a [`Command`] does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// Delivers a user's message.
    Send(String),
    /// Cancels the subtree, for this reason.
    Cancel(String),
    /// Lifts the pauses in the subtree that need no decision.
    Resume {
        /// Whether to give its failed sessions a new assignment too.
        retry_failed: bool,
    },
    /// Decides a request in the subtree.
    Decide {
        /// Its number, which may be left out where there is only one.
        request: Option<u64>,
        /// The decision.
        decision: Decision,
    },
    /// Says that the work of a call which waits for its result is about to begin. Only one succeeds.
    Claim {
        /// The request's number, which may be left out where there is only one.
        request: Option<u64>,
    },
    /// Reports the end of a child whose work is done elsewhere.
    Complete {
        /// The child.
        child: SessionId,
        /// Which of its assignments.
        assignment: u32,
        /// The output, or why it failed.
        result: Result<String, String>,
    },
    /// Sets a label of the tree, or removes it with `null`.
    Label(String, Json),
    /// Records whether the root's outcome reached whoever asked for it.
    Acknowledge(bool),
    /// Stores the limits that are named with the tree, and leaves the others.
    SetLimits(#[serde(with = "crate::tree_limits::StoredLimits")] TreeLimits),
    /// Raises the tree's format to at least this.
    RequireFormat(u32),
}

/// The answer to a parked call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// The call may run.
    Approve,
    /// The call may not run, or failed, for this reason.
    Deny(String),
    /// The call was run elsewhere and gave this.
    Result(String),
}

/// Proof that a command is durable. Repeating the command gives the same receipt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The sequence number of the envelope that it delivered, if it delivered one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
}

/// The journalled result of a command.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Decided {
    /// Where it was recorded.
    pub at: Position,
    /// [`Command::digest`].
    pub digest: String,
    /// What the caller is told.
    pub result: Result<Receipt, Refusal>,
}

impl Decided {
    /// Whether it uses up the command's id. A retryable refusal does not.
    pub fn is_final(&self) -> bool {
        !self.result.as_ref().is_err_and(Refusal::is_retryable)
    }
}

impl Command {
    /// A fingerprint of what it asks, whatever its id.
    pub fn digest(&self) -> String {
        // An `Op` has only string keys, so it always serializes.
        digest(&[self.session.as_str(), &serde_json::to_string(&self.op).unwrap_or_default()])
    }
}
