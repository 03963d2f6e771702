//! What a session waits for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{EnvelopeKind, EnvelopeRef, Key, Status, Timestamp};

/// When a wait on children is over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Until {
    /// Every child has ended.
    #[default]
    All,
    /// One child has ended.
    Any,
    /// One child has failed, timed out or been cancelled, or else all have ended.
    FirstError,
}

impl Until {
    /// Whether a child ending with `status` is enough, however many are left.
    pub(crate) fn is_met_by(self, status: Status) -> bool {
        match self {
            Self::All => false,
            Self::Any => true,
            Self::FirstError => status != Status::Completed,
        }
    }
}

/// A pending wait.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Wait {
    /// For children's outcomes.
    Children {
        /// The children that it names.
        named: BTreeSet<Key>,
        /// Those of them that have not ended since it was armed.
        remaining: BTreeSet<Key>,
        /// The policy.
        until: Until,
        /// When it times out.
        deadline: Option<Timestamp>,
        /// Whether whatever wakes the session also ends the wait.
        once: bool,
        /// How many pending envelopes it holds back. Counted, so that waking costs the same for
        /// any number of children.
        held: usize,
    },
    /// For the parent's reply to a question.
    Reply,
}

impl Wait {
    /// Whether this envelope sleeps in the inbox until the wait releases.
    pub fn holds_back(&self, envelope: &EnvelopeRef) -> bool {
        let Self::Children { named, .. } = self else { return false };
        envelope.kind == EnvelopeKind::Outcome && envelope.from.is_some_and(|c| named.contains(&c))
    }

    /// When it times out.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self {
            Self::Children { deadline, .. } => *deadline,
            Self::Reply => None,
        }
    }

    pub(crate) fn held(&self) -> usize {
        match self {
            Self::Children { held, .. } => *held,
            Self::Reply => 0,
        }
    }

    pub(crate) fn on_delivered(&mut self, envelope: &EnvelopeRef) {
        if self.holds_back(envelope)
            && let (Self::Children { remaining, held, .. }, Some(child)) = (self, envelope.from)
        {
            remaining.remove(&child);
            *held += 1;
        }
    }

    pub(crate) fn on_admitted(&mut self, envelope: &EnvelopeRef) {
        if self.holds_back(envelope)
            && let Self::Children { held, .. } = self
        {
            *held -= 1;
        }
    }

    /// Whether the outcome of `child`, just delivered, ends the wait.
    pub(crate) fn is_released_by(&self, child: Key, status: Status) -> bool {
        let Self::Children { named, remaining, until, .. } = self else { return false };
        named.contains(&child) && (remaining.is_empty() || until.is_met_by(status))
    }
}
