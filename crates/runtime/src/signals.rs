//! Telling readers in this process at once that a tree may have changed. They poll for the rest.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use homing_domain::TreeId;

use crate::changes::Changes;
use crate::lock;

/// Holds a tree only while it has subscribers.
#[derive(Default)]
pub(crate) struct Signals(Mutex<BTreeMap<TreeId, Subscribers>>);

#[derive(Default)]
struct Subscribers {
    count: usize,
    changes: Arc<Changes>,
}

/// One reader's interest in one tree.
pub(crate) struct Subscription {
    signals: Arc<Signals>,
    tree: TreeId,
    changes: Arc<Changes>,
    seen: u64,
}

impl Signals {
    pub(crate) fn subscribe(self: &Arc<Self>, tree: &TreeId) -> Subscription {
        let mut trees = lock(&self.0);
        let subscribers = trees.entry(tree.clone()).or_default();
        subscribers.count += 1;
        let changes = subscribers.changes.clone();
        Subscription { signals: self.clone(), tree: tree.clone(), seen: changes.count(), changes }
    }

    pub(crate) fn signal_all(&self) {
        for subscribers in lock(&self.0).values() {
            subscribers.changes.notify();
        }
    }

    pub(crate) fn signal(&self, tree: &TreeId) {
        if let Some(subscribers) = lock(&self.0).get(tree) {
            subscribers.changes.notify();
        }
    }
}

impl Subscription {
    /// Resolves at the first signal since the last call, or after `patience`.
    pub(crate) async fn wait(&mut self, patience: Duration) {
        let _ = tokio::time::timeout(patience, self.changes.after(self.seen)).await;
        self.seen = self.changes.count();
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut trees = lock(&self.signals.0);
        let Some(subscribers) = trees.get_mut(&self.tree) else { return };
        subscribers.count -= 1;
        if subscribers.count == 0 {
            trees.remove(&self.tree);
        }
    }
}
