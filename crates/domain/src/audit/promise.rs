//! The promises, and what it is to break one.

use std::fmt;

use crate::{Key, Position};

pub(super) type Kept<T = ()> = Result<T, (Promise, &'static str)>;

/// One of the six promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Promise {
    /// Every outcome enters its parent's transcript once.
    ExactlyOnce,
    /// A session has at most one live run.
    OneRun,
    /// Mail that should wake a session gets it one successor, and a tree can always go on.
    NeverAsleep,
    /// Nothing builds on what is not stored. A journal shows little of this: the rest takes a
    /// witness who compares what was shown with what survived.
    Durable,
    /// An outcome follows descendants and cleanup, and a cancel reaches the whole subtree.
    NothingLeft,
    /// Each call has one result, and one with side effects is never run again.
    Honest,
}

impl fmt::Display for Promise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ExactlyOnce => "exactly once",
            Self::OneRun => "one run",
            Self::NeverAsleep => "never asleep on mail",
            Self::Durable => "durable before visible",
            Self::NothingLeft => "nothing left behind",
            Self::Honest => "honest about the outside",
        })
    }
}

impl Promise {
    pub(super) fn needs(self, condition: bool, problem: &'static str) -> Kept {
        if condition { Ok(()) } else { Err((self, problem)) }
    }
}

/// A broken promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("event {position} breaks \"{promise}\": {problem}")]
pub struct Violation {
    /// The event, or the last of a commit that leaves something undone.
    pub position: Position,
    /// The session that it concerns.
    pub session: Key,
    /// The promise.
    pub promise: Promise,
    /// What is wrong.
    pub problem: &'static str,
}
