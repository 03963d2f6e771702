//! Telling other workers, with `NOTIFY`, which trees have changed.

use std::time::Duration;

use homing_domain::TreeId;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_postgres::types::Type;

use super::db::Db;
use crate::Hint;
use crate::hints::Watchers;

/// This many of the longest names fit in a payload.
const PER_NOTIFY: usize = 100;

/// Notifications beyond this many are left to polling.
const MAX_QUEUED: usize = 16_384;

/// Each `NOTIFY` takes a lock on the whole server, so trees are gathered between two of them.
const NOTIFY_GAP: Duration = Duration::from_millis(2);

/// Tells watchers of a tree, after the commit that concerns them.
pub(super) struct Notifier {
    pub(super) local: Watchers,
    remote: Option<mpsc::Sender<TreeId>>,
}

impl Notifier {
    /// Without `db`, other workers are left to poll.
    pub(super) fn start(db: Option<Db>, worker: i64, tasks: &mut JoinSet<()>) -> Self {
        let remote = db.map(|db| {
            let (sender, queue) = mpsc::channel(MAX_QUEUED);
            tasks.spawn(send_notifications(db, worker, queue));
            sender
        });
        Self { local: Watchers::default(), remote }
    }

    pub(super) fn notify(&self, tree: &TreeId, except: Option<u64>) {
        self.local.tell(&Hint::Tree(tree.clone()), except);
        if let Some(remote) = &self.remote {
            let _ = remote.try_send(tree.clone());
        }
    }
}

/// A payload is the worker's number and then the trees, with spaces between.
async fn send_notifications(db: Db, worker: i64, mut queue: mpsc::Receiver<TreeId>) {
    let mut trees = Vec::new();
    while queue.recv_many(&mut trees, MAX_QUEUED).await > 0 {
        trees.sort_unstable();
        trees.dedup();
        let payload = |trees: &[TreeId]| {
            trees.iter().fold(worker.to_string(), |payload, tree| payload + " " + tree.as_str())
        };
        let payloads: Vec<_> = trees.chunks(PER_NOTIFY).map(payload).collect();
        let sql = "SELECT count(pg_notify('homing', payload)) FROM unnest($1) AS payload";
        if let Err(error) = db.query("notify", sql, &[(&payloads, Type::TEXT_ARRAY)]).await {
            tracing::debug!(%error, "other workers will find these trees by polling");
        }
        trees.clear();
        sleep(NOTIFY_GAP).await;
    }
}
