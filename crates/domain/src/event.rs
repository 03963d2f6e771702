//! The facts that a journal holds. This is the stored format: add to it, never change it.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Agent, Budget, Cause, Decision, EnvelopeKind, Json, Key, Pause, Position, Receipt, Refusal,
    RequestKind, Review, Status, Stored, TextRef, Timestamp, TreeLimits, Until, Usage, Verdict,
};

/// Something that happened in a tree. Replay applies it without deciding anything again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Event {
    /// The tree began. `digest` fingerprints its task, and `scope` says whose work it is.
    Created { incarnation: Uuid, scope: String, digest: String },
    /// What follows needs a release that reads this version of the format.
    Format(u32),
    /// The limits that are named here were stored with the tree. The others stay as they were.
    LimitsSet(#[serde(with = "crate::tree_limits::StoredLimits")] TreeLimits),
    /// A label of the tree was set, or removed with `null`.
    LabelSet { name: String, value: Json },
    /// An agent was used for the first time. Agents are numbered from 0.
    Defined(Agent),
    /// A session began its first assignment.
    Spawned {
        session: Key,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<Key>,
        name: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        label: Option<String>,
        agent: u32,
    },
    /// A finished session began another assignment.
    Assigned { session: Key },
    /// The tree's tokens, cost and sessions count from zero again.
    CountsRestarted,
    /// The assignment times out at `at`.
    DeadlineSet { session: Key, at: Timestamp },
    /// An envelope entered the inbox. The run numbered `fence` may not admit it.
    Delivered {
        session: Key,
        seq: u64,
        content: Content,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fence: Option<u32>,
    },
    /// Envelopes moved from the inbox to the transcript. `more` were left behind for size.
    Admitted {
        session: Key,
        seqs: Vec<u64>,
        #[serde(default, skip_serializing_if = "Not::not")]
        more: bool,
    },
    /// A run was reserved.
    Reserved { session: Key },
    /// The reserved run began.
    RunStarted {
        session: Key,
        run: u32,
        #[serde(default, skip_serializing_if = "Not::not")]
        closed: bool,
    },
    /// The run closed, and ends once the turn's calls have results.
    Closed { session: Key },
    /// The run ended.
    RunEnded { session: Key, run: u32, end: RunEnd },
    /// A turn began with this reply, which made these calls.
    Replied {
        session: Key,
        item: Json,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        calls: Vec<String>,
    },
    /// A model call was paid for.
    Spent {
        session: Key,
        #[serde(with = "crate::usage::StoredUsage")]
        usage: Usage,
    },
    /// A call with side effects is about to run.
    CallStarted { session: Key, call: String },
    /// A call gave its result.
    Returned {
        session: Key,
        call: String,
        item: Json,
        /// The answer, later in the same commit, whose text belongs where the item has
        /// [`ANSWER_STAND_IN`](crate::ANSWER_STAND_IN).
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer: Option<Position>,
    },
    /// A call will never give a result. If it had `started`, its outcome is unknown.
    CallLost { session: Key, call: String, started: bool },
    /// A call needs a decision from outside. Requests are numbered from 1.
    Requested { session: Key, call: String, kind: RequestKind, tool: String, arguments: Json },
    /// Whoever produces the call's result is about to begin, so it may have side effects from now on.
    Claimed {
        session: Key,
        call: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<String>,
    },
    /// That decision came.
    Resolved {
        session: Key,
        call: String,
        decision: Decision,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<String>,
    },
    /// The runner added an item that is neither a reply nor a result.
    /// With `progress`, it breaks a row of crashes as those do.
    Appended {
        session: Key,
        item: Json,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        progress: bool,
    },
    /// A summary replaced the history, but for the last `keep` entries.
    Compacted { session: Key, item: Json, keep: u32 },
    /// A wait on children replaced any other. With `once`, it may name no child, and is released
    /// by whatever wakes the session.
    WaitArmed {
        session: Key,
        children: Vec<Key>,
        until: Until,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        deadline: Option<Timestamp>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        once: bool,
    },
    /// A wait for the parent's reply replaced any other.
    Asked { session: Key },
    /// The wait is over.
    WaitReleased { session: Key },
    /// The session is to be sent this note at this time.
    TimerSet { session: Key, name: String, at: Timestamp, note: String },
    /// It is not to be sent after all.
    TimerCancelled { session: Key, name: String },
    /// The session gave an answer.
    Answered {
        session: Key,
        text: Stored,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        verdict: Option<Verdict>,
    },
    /// The answer was handed to a guardian.
    ReviewAsked { session: Key, guardian: Key },
    /// The answer stands, with this mark.
    Reviewed { session: Key, text: TextRef, review: Review },
    /// A timer continues the session. A `retry` counts toward `max_retries`.
    Slept { session: Key, until: Timestamp, reason: String, retry: bool },
    /// The session waits for a person. If a `budget` is named, the tree has spent it.
    Paused {
        session: Key,
        pause: Pause,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        budget: Option<Budget>,
        /// A second budget that it has spent as well.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        also: Option<Budget>,
    },
    /// The session opened something that must be cleaned up.
    Opened { session: Key, resource: String },
    /// A fact for the outcome was set, or removed with `null`.
    DetailSet { session: Key, name: String, value: Json },
    /// The assignment will not complete.
    Stopping {
        session: Key,
        cause: Cause,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<String>,
    },
    /// Cleanup began.
    Cleaning { session: Key },
    /// The assignment ended with this outcome.
    Published {
        session: Key,
        assignment: u32,
        status: Status,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output: Option<TextRef>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        causes: Vec<Cause>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        review: Option<Review>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        details: BTreeMap<String, Json>,
    },
    /// Whoever asked for the root's outcome said whether it arrived.
    Acknowledged { delivered: bool },
    /// A command with an id was decided.
    CommandDone { id: String, digest: String, result: Result<Receipt, Refusal> },
}

/// What a delivered envelope carries.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants are those of `EnvelopeKind`")]
pub enum Content {
    Task(String),
    User(String),
    Message { from: Key, text: String },
    Question { from: Key, text: String },
    Outcome { from: Key, assignment: u32 },
    Notice(String),
    Timer { name: String, note: String },
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunEnd {
    /// It answered, waited, paused or failed.
    Done,
    /// It was stopped from outside.
    Stopped,
    /// Its process shut down in order, or lost its store.
    Suspended,
    /// Its process died. This counts toward `max_recoveries`.
    Interrupted,
}

impl Content {
    /// The kind of its envelope.
    pub fn kind(&self) -> EnvelopeKind {
        match self {
            Self::Task(_) => EnvelopeKind::Task,
            Self::User(_) => EnvelopeKind::User,
            Self::Notice(_) => EnvelopeKind::Notice,
            Self::Timer { .. } => EnvelopeKind::Timer,
            Self::Message { .. } => EnvelopeKind::Message,
            Self::Question { .. } => EnvelopeKind::Question,
            Self::Outcome { .. } => EnvelopeKind::Outcome,
        }
    }

    /// The session that sent it, if one did.
    pub fn sender(&self) -> Option<Key> {
        match self {
            Self::Task(_) | Self::User(_) | Self::Notice(_) | Self::Timer { .. } => None,
            Self::Message { from, .. }
            | Self::Question { from, .. }
            | Self::Outcome { from, .. } => Some(*from),
        }
    }

    /// Its text. An outcome's is in the child's answer.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Task(text) | Self::User(text) | Self::Notice(text) => Some(text),
            Self::Message { text, .. } | Self::Question { text, .. } => Some(text),
            Self::Timer { note, .. } => Some(note),
            Self::Outcome { .. } => None,
        }
    }
}

impl Event {
    /// The session that it changes, unless it concerns the whole tree.
    pub fn session(&self) -> Option<Key> {
        match self {
            Self::Created { .. }
            | Self::Format(_)
            | Self::LimitsSet(_)
            | Self::LabelSet { .. }
            | Self::Defined(_)
            | Self::CountsRestarted
            | Self::Acknowledged { .. }
            | Self::CommandDone { .. } => None,
            Self::Spawned { session, .. }
            | Self::Assigned { session }
            | Self::DeadlineSet { session, .. }
            | Self::Delivered { session, .. }
            | Self::Admitted { session, .. }
            | Self::Reserved { session }
            | Self::RunStarted { session, .. }
            | Self::Closed { session }
            | Self::RunEnded { session, .. }
            | Self::Replied { session, .. }
            | Self::Spent { session, .. }
            | Self::CallStarted { session, .. }
            | Self::Returned { session, .. }
            | Self::CallLost { session, .. }
            | Self::Requested { session, .. }
            | Self::Claimed { session, .. }
            | Self::Resolved { session, .. }
            | Self::TimerSet { session, .. }
            | Self::TimerCancelled { session, .. }
            | Self::Appended { session, .. }
            | Self::Compacted { session, .. }
            | Self::WaitArmed { session, .. }
            | Self::Asked { session }
            | Self::WaitReleased { session }
            | Self::Answered { session, .. }
            | Self::ReviewAsked { session, .. }
            | Self::Reviewed { session, .. }
            | Self::Slept { session, .. }
            | Self::Paused { session, .. }
            | Self::Opened { session, .. }
            | Self::DetailSet { session, .. }
            | Self::Stopping { session, .. }
            | Self::Cleaning { session }
            | Self::Published { session, .. } => Some(*session),
        }
    }

    /// The runner's item, if it holds one.
    pub fn item(&self) -> Option<&Json> {
        match self {
            Self::Replied { item, .. }
            | Self::Returned { item, .. }
            | Self::Appended { item, .. }
            | Self::Compacted { item, .. } => Some(item),
            _ => None,
        }
    }
}
