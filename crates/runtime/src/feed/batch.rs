//! What the feed's log holds. It is a cache, so a release that needs another form can drop it.

use homing_domain::{Position, SessionId, Status, TextRef, Timestamp, TreeId};
use homing_storage::feed::Version;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// An entry's place in the feed, from 1. The log never gives one twice.
pub(super) type Seq = u64;

/// A random number for one writer's batches, from when it reads the log's start until the log
/// restarts. Two logs that both have batches of a term are the same up to the last that both have.
pub(super) type Term = u64;

/// An entry's time, and 40 random bits that tell an outcome from others, as release 0.1 had it.
pub(super) type Mark = (Timestamp, u64);

/// One write to the log.
#[derive(Serialize, Deserialize)]
pub(super) struct Batch {
    pub(super) term: Term,
    /// The highest place that has been given out.
    pub(super) last: Seq,
    /// In a batch that replaces the log: its earlier terms, each with its `last`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) terms: Vec<(Term, Seq)>,
    pub(super) trees: Vec<Update>,
}

/// How one tree differs from what the log has.
#[derive(Serialize, Deserialize)]
pub(super) struct Update {
    pub(super) tree: TreeId,
    /// `None` if it is gone, and its entries with it.
    pub(super) summary: Option<Summary>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) removed: Vec<Seq>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) added: Vec<(Seq, Item)>,
}

/// Where a tree stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// Taken before the journal was read, so the rest is at least as new.
    pub(crate) version: Version,
    pub(crate) incarnation: Uuid,
    pub(crate) scope: String,
    /// Whether it came in as a job.
    pub(crate) submitted: bool,
    /// The time of its last commit.
    pub(crate) changed: Timestamp,
    pub(crate) finished: Option<Timestamp>,
    /// It is blocked, or a call of it waits for a decision.
    pub(crate) needs_person: bool,
    /// From when on it has something to run.
    pub(crate) due: Option<Timestamp>,
}

/// An entry, as its tree's journal gives it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Item {
    /// The position and time of its event. A repair can give the position to another.
    pub(super) position: Position,
    pub(super) at: Timestamp,
    pub(super) kind: EntryKind,
}

/// What an entry of the feed tells of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// The root's outcome.
    Outcome {
        /// Which of the root's assignments, counted from 1.
        assignment: u32,
        /// How it ended.
        status: Status,
        /// Where the journal has the output.
        output: Option<TextRef>,
    },
    /// A call that waits for an approval or a result.
    Request {
        /// The session that made it.
        session: SessionId,
        /// Its number in the tree.
        id: u64,
    },
    /// A cause, other than a waiting call, for which sessions are paused.
    Pause {
        /// The one that has been paused for it longest.
        session: SessionId,
    },
}

impl Item {
    /// The same whenever and wherever the journal is read.
    pub(super) fn id(&self, incarnation: Uuid) -> String {
        format!("{}-{:x}-{:x}", incarnation.simple(), self.position, self.at.as_millis())
    }
}

pub(super) fn mark(incarnation: Uuid, item: &Item) -> Mark {
    let bits = incarnation.as_u64_pair().1 & ((1 << 40) - 1);
    match item.kind {
        EntryKind::Outcome { assignment, .. } => (item.at, bits + u64::from(assignment)),
        _ => (item.at, bits),
    }
}
