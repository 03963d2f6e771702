//! Telling readers in this process at once that a tree may have changed. They poll for the rest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use homing_domain::TreeId;
use tokio::sync::watch;

use crate::lock;

#[derive(Default)]
pub(crate) struct Signals(Mutex<HashMap<TreeId, watch::Sender<()>>>);

/// One reader's interest in one tree.
pub(crate) struct Subscription {
    signals: Arc<Signals>,
    tree: TreeId,
    receiver: Option<watch::Receiver<()>>,
}

impl Signals {
    pub(crate) fn subscribe(self: &Arc<Self>, tree: &TreeId) -> Subscription {
        let receiver = Some(lock(&self.0).entry(tree.clone()).or_default().subscribe());
        Subscription { signals: self.clone(), tree: tree.clone(), receiver }
    }

    pub(crate) fn signal_all(&self) {
        for sender in lock(&self.0).values() {
            sender.send_replace(());
        }
    }

    pub(crate) fn signal(&self, tree: &TreeId) {
        if let Some(sender) = lock(&self.0).get(tree) {
            sender.send_replace(());
        }
    }
}

impl Subscription {
    /// Resolves at the first signal since the last call, or after `patience`.
    pub(crate) async fn wait(&mut self, patience: std::time::Duration) {
        if let Some(receiver) = &mut self.receiver {
            let _ = tokio::time::timeout(patience, receiver.changed()).await;
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut senders = lock(&self.signals.0);
        self.receiver = None;
        if senders.get(&self.tree).is_some_and(|sender| sender.receiver_count() == 0) {
            senders.remove(&self.tree);
        }
    }
}
