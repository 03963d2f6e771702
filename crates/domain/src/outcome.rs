//! How assignments end.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Position, TextRef};

/// Where a session stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// A run is reserved and waits for a slot.
    Queued,
    /// A run is live.
    Running,
    /// It waits for mail or a timer, and holds no slot.
    Waiting,
    /// It waits for a person.
    Paused,
    /// It is stopping or cleaning up, and its outcome is not yet published.
    Finalizing,
    /// It gave an answer.
    Completed,
    /// It could not go on.
    Failed,
    /// It, or an ancestor, was stopped.
    Cancelled,
    /// It ran out of time.
    TimedOut,
}

impl Status {
    /// Whether an outcome has been published.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled | Self::TimedOut)
    }

    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Paused => "paused",
            Self::Finalizing => "finalizing",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::TimedOut => "timed_out",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One reason why an assignment did not complete.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Cause {
    /// A fixed word for programs to match: `cancelled`, `timed_out`, `error`, `panic`, `max_turns`,
    /// `max_recoveries` or `cleanup`. Later releases may add more.
    pub category: String,
    /// What happened, for people and models.
    pub message: String,
}

impl Cause {
    /// Causes stay in memory and go into prompts, so a runner's error is cut to this many bytes.
    const MAX_MESSAGE: usize = 4096;

    #[doc(hidden)]
    pub fn new(category: &str, message: impl Into<String>) -> Self {
        Self { category: category.to_owned(), message: Self::bounded(message.into()) }
    }

    pub(crate) fn out_of_turns(turns: u32) -> Self {
        Self::new("max_turns", format!("it used its {turns} turns (max_turns) without finishing"))
    }

    pub(crate) fn bounded(mut message: String) -> String {
        message.truncate(message.floor_char_boundary(Self::MAX_MESSAGE));
        message
    }

    pub(crate) fn status(&self) -> Status {
        match self.category.as_str() {
            "cancelled" => Status::Cancelled,
            "timed_out" => Status::TimedOut,
            _ => Status::Failed,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// What a guardian says of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// The answer may be published.
    Approve,
    /// The answer goes back with the findings.
    Reject,
}

/// What became of the review that an answer was put up for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Review {
    /// The guardian approved this very answer.
    Approved,
    /// The reviews were used up, or the guardian gave no verdict.
    Unverified,
}

/// A session's latest answer. It stands until more mail is admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Answer {
    /// The text.
    pub text: TextRef,
    /// Its verdict, if the session is a guardian.
    pub verdict: Option<Verdict>,
    /// What became of its review, if it had one.
    pub review: Option<Review>,
}

/// A published outcome. The rest of it stays in the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ending {
    /// The [`Event::Published`](crate::Event::Published).
    pub at: Position,
    /// One of the finished statuses.
    pub status: Status,
    /// The output.
    pub output: Option<TextRef>,
}
