//! The frames of the protocol: one JSON object on each line.

use homing_agent::hosted::Fault;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

/// What a call comes to.
pub(super) type Answer = Result<Box<RawValue>, Fault>;

/// A frame from the host.
#[derive(Deserialize)]
pub(super) struct FromHost {
    #[serde(rename = "type")]
    pub(super) kind: FromHostKind,
    /// The task that sent it. Without one, it is for the engine itself.
    pub(super) link: Option<u64>,
    /// The request's id, if it is to be answered.
    pub(super) id: Option<u64>,
    #[serde(default)]
    pub(super) method: String,
    /// A request's parameters, or what a task ended with.
    #[serde(default)]
    pub(super) body: Box<RawValue>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FromHostKind {
    Request,
    Return,
    Raise,
    Abandon,
    Close,
}

/// A frame to the host.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum ToHost<'a> {
    Start { link: u64, code: &'a Code, body: &'a RawValue },
    Cancel { link: u64 },
    Reply { id: u64, body: &'a RawValue },
    Fault { id: u64, body: Fault },
}

/// What a task in the host is to run.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Code {
    Agent { agent: String, session: String, incarnation: String },
    Tool { tool: String, session: String },
}

impl ToHost<'_> {
    pub(super) fn encode(&self) -> Vec<u8> {
        // A frame has only string keys, so it always serializes.
        let mut line = serde_json::to_vec(self).unwrap_or_default();
        // Raw JSON keeps its layout, and a line break in JSON is never more than white space.
        for byte in line.iter_mut().filter(|byte| **byte == b'\n') {
            *byte = b' ';
        }
        line.push(b'\n');
        line
    }
}

pub(super) fn result(value: &impl Serialize) -> Answer {
    to_raw_value(value).map_err(|error| Fault::new("failed", error))
}
