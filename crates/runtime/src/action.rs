//! What a session can do to the rest of its tree.

use std::time::Duration;

use homing_domain::{Timestamp, Until};

use crate::{ScriptAction, Task};

/// Something that a [`Step`](crate::Step) does to the rest of the tree.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action {
    /// Starts a child in the background.
    Spawn(Task),
    /// Waits for children, which ends the run unless the wait already holds.
    Wait(Wait),
    /// Sends a message. A finished child starts a new assignment for it.
    Send {
        /// A child's name, or `parent`.
        to: String,
        /// The message.
        text: String,
    },
    /// Asks the parent a question, which ends the run until the parent sends a message.
    Ask(String),
    /// Cancels the child of this name, with its descendants.
    Cancel(String),
    /// Has the session sent a note later. It cannot finish until that has come or been cancelled.
    SetTimer(Timer),
    /// Cancels the timer of this name.
    CancelTimer(String),
    #[doc(hidden)]
    Script(ScriptAction),
}

/// A wait for children. An [`Until`] converts to one.
///
/// Their outcomes arrive as envelopes, and do not wake the parent until the wait is over.
#[derive(Clone, Debug, Default)]
pub struct Wait {
    pub(crate) until: Until,
    pub(crate) children: Option<Vec<String>>,
    pub(crate) timeout: Option<Duration>,
}

impl Wait {
    /// A wait for every child whose outcome is not yet admitted.
    pub fn new(until: Until) -> Self {
        Self { until, ..Self::default() }
    }

    /// Waits for these children only. They may have been spawned earlier in the same step.
    #[must_use]
    pub fn on(self, children: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { children: Some(children.into_iter().map(Into::into).collect()), ..self }
    }

    /// Ends the wait with a notice after this long. Nobody is cancelled.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

impl From<Until> for Wait {
    fn from(until: Until) -> Self {
        Self::new(until)
    }
}

/// A note that a session sends to itself. It arrives once, as an envelope of the kind
/// [`Timer`](crate::EnvelopeKind::Timer), and holds no slot until then.
#[derive(Clone, Debug)]
pub struct Timer {
    pub(crate) name: Option<String>,
    pub(crate) due: Due,
    pub(crate) note: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Due {
    After(Duration),
    At(Timestamp),
}

impl Timer {
    /// A timer that is due this long after the commit that sets it.
    pub fn after(delay: Duration, note: impl Into<String>) -> Self {
        Self { name: None, due: Due::After(delay), note: note.into() }
    }

    /// A timer that is due at this time, or at once if that has passed.
    pub fn at(time: impl Into<Timestamp>, note: impl Into<String>) -> Self {
        Self { name: None, due: Due::At(time.into()), note: note.into() }
    }

    /// Gives it the name by which it can be cancelled. The default is `timer-1`, and so on.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }
}
