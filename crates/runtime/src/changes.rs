//! Waiting for something to change.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Notify;

/// A count of changes that tasks can wait on.
///
/// Tokio's `watch` would do, but it wakes its waiters in a random order, and a simulation's seed
/// would then not replay.
#[derive(Default)]
pub(crate) struct Changes {
    count: AtomicU64,
    changed: Notify,
}

impl Changes {
    pub(crate) fn count(&self) -> u64 {
        self.count.load(Ordering::SeqCst)
    }

    pub(crate) fn notify(&self) {
        self.count.fetch_add(1, Ordering::SeqCst);
        self.changed.notify_waiters();
    }

    /// Resolves once the count is past `seen`. Cancel safe.
    pub(crate) async fn after(&self, seen: u64) {
        loop {
            // It listens before it looks, so it cannot miss a change in between.
            let changed = self.changed.notified();
            if self.count() > seen {
                return;
            }
            changed.await;
        }
    }
}
