//! What the scheduler is told once, of the process and of its store.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    /// Whether to run every tree of the scope, and not only those that callers wait for.
    pub(crate) adopt: bool,
    /// How often to see whether another process still owns a tree. `None` if the store hints at a
    /// tree whose owner has died.
    pub(crate) owner_poll: Option<Duration>,
    /// How often, at least, a waiter reads a tree that another process is working on.
    pub(crate) waiter_poll: Duration,
    /// Whether other workers queue the same trees, and take them with no hint to this one.
    pub(crate) queue_is_shared: bool,
    /// Whether a hint is a reason to take a damaged tree again, since it may have been repaired.
    pub(crate) retake_damaged: bool,
}

impl Policy {
    /// For a store whose locks end with their process, and where a read costs little.
    pub(crate) fn local(adopt: bool) -> Self {
        Self {
            adopt,
            owner_poll: Some(Duration::from_secs(1)),
            waiter_poll: Duration::from_millis(100),
            queue_is_shared: false,
            retake_damaged: true,
        }
    }

    /// For a store that leases trees to workers on several machines.
    pub(crate) fn leased(adopt: bool) -> Self {
        Self {
            adopt,
            owner_poll: None,
            // Each read is a round trip, and a worker may wait for hundreds of others' trees.
            waiter_poll: Duration::from_secs(1),
            queue_is_shared: true,
            // Taking it would fail as before, and the store would hint at that, for ever.
            retake_damaged: false,
        }
    }
}
