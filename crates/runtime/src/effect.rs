//! What an action did.

use homing_domain::{SessionId, Timestamp};

/// What an [`Action`](crate::Action) did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// A child was started.
    #[non_exhaustive]
    Spawned {
        /// The child.
        child: SessionId,
        /// Whether every slot was taken, so that it has to wait for one.
        queued: bool,
    },
    /// The wait is armed.
    #[non_exhaustive]
    Waiting {
        /// How many of its children are still working.
        working: usize,
    },
    /// The wait already held, so nothing was armed.
    WaitOver,
    /// The message is in the inbox.
    Sent,
    /// The question is in the parent's inbox.
    Asked,
    /// The child is being stopped, and its outcome will arrive. Or the timer will not arrive.
    Cancelled,
    /// The child had already ended, or no such timer was pending.
    AlreadyEnded,
    /// The timer is stored.
    #[non_exhaustive]
    TimerSet {
        /// Its name.
        name: String,
        /// When it is due.
        at: Timestamp,
    },
    /// The child's work goes on in, or ended with, this assignment.
    #[doc(hidden)]
    Assigned(u32),
}
