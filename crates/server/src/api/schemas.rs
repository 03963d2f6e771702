//! The OpenAPI schemas of the runtime's views, which know nothing of OpenAPI themselves. The tests
//! hold every response to these, and refuse a field that is missing here.
#![allow(dead_code, reason = "these are only described, never built")]

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Queued,
    Running,
    Waiting,
    Paused,
    Finalizing,
    Completed,
    Failed,
    Cancelled,
    TimedOut,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Usage {
    /// Cached or not.
    input_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    /// Null if a price is unknown.
    cost_usd: Option<f64>,
}

/// A root session and its tree.
#[derive(Serialize, ToSchema)]
pub(super) struct Job {
    id: String,
    /// Tells the tree from any other that had the same id.
    incarnation: String,
    agent: String,
    status: Status,
    /// Why it is queued, waiting, paused or finalizing, for people.
    reason: Option<String>,
    /// The answer. Null in a list.
    output: Option<String>,
    /// Why it did not complete.
    error: Option<String>,
    /// Counted from 1. A message to a finished job starts the next.
    assignment: u32,
    /// In the whole tree.
    turns: u64,
    /// How many the tree has.
    sessions: u64,
    usage: Usage,
    created: u64,
    /// When the outcome was published.
    finished: Option<u64>,
    /// How long the assignment took, or has taken so far.
    elapsed_ms: u64,
    /// Whether nothing can go on until a call is decided or a session resumed.
    blocked: bool,
    /// The tree's calls that wait for a decision.
    requests: Vec<ParkedCall>,
    /// What was acknowledged, if anything.
    delivered: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct JobSummary {
    #[serde(flatten)]
    job: Job,
    /// Its first 200 characters.
    task: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct JobPage {
    jobs: Vec<JobSummary>,
    /// The cursor of the next page.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Collected {
    outcomes: Vec<Outcome>,
    /// Gives the outcomes after these, now or later.
    cursor: String,
    /// Whether further outcomes exist already.
    more: bool,
}

/// How an assignment ended.
#[derive(Serialize, ToSchema)]
pub(super) struct Outcome {
    session: String,
    assignment: u32,
    status: Status,
    output: Option<String>,
    /// Why it did not complete. The first gave the status.
    causes: Vec<Cause>,
    /// `approved` or `unverified`, if a guardian was asked.
    review: Option<String>,
    details: HashMap<String, Value>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Cause {
    /// A fixed word, such as `cancelled`, `timed_out`, `error` or `cleanup`.
    category: String,
    message: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Session {
    id: String,
    parent: Option<String>,
    agent: String,
    /// The name that was asked for, if the id could not hold it.
    label: Option<String>,
    status: Status,
    /// Why it is queued, waiting, paused or finalizing, for people.
    reason: Option<String>,
    sleep: Option<Value>,
    assignment: u32,
    /// Runs started.
    runs: u32,
    /// In the current assignment.
    turns: u32,
    /// Envelopes not yet admitted.
    pending: u64,
    /// In its transcript.
    entries: u64,
    usage: Usage,
    /// When the current assignment was given.
    assigned: u64,
    /// When its status last changed.
    changed: u64,
    requests: Vec<Request>,
}

/// A call that waits for a decision.
#[derive(Serialize, ToSchema)]
pub(super) struct Request {
    /// Its number in the tree.
    id: u64,
    /// `approval`, or `result` for an external tool.
    kind: String,
    tool: String,
    arguments: Value,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ParkedCall {
    #[serde(flatten)]
    request: Request,
    session: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Envelope {
    /// Its number among the session's envelopes. The notice for a lost call has none.
    seq: Option<u64>,
    /// `task`, `user`, `message`, `question`, `outcome` or `notice`.
    kind: String,
    from: Option<String>,
    text: Option<String>,
    outcome: Option<Outcome>,
    /// The call whose result this notice stands in for.
    call: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct InboxItem {
    #[serde(flatten)]
    envelope: Envelope,
    /// Whether it has entered the transcript.
    admitted: bool,
    /// The number of the live run, if that run may not admit it.
    fenced_to: Option<u32>,
}

/// An admitted envelope, or a reply or tool result.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Envelope(Box<Envelope>),
    Item(Value),
}

#[derive(Serialize, ToSchema)]
pub(super) struct Event {
    cursor: String,
    at: u64,
    session: String,
    /// Such as `spawned`, `run_started`, `requested`, `delivered` or `published`.
    r#type: String,
    /// Depends on the type; `docs/events.md` lists the fields.
    data: HashMap<String, Value>,
}
