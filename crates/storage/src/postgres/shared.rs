//! What a worker's stores, journals, readers and watches share.

use std::sync::atomic::AtomicU64;

use tokio::task::JoinSet;

use super::db::Db;
use super::lease::Leases;
use super::notifier::Notifier;
use super::options::PostgresOptions;
use super::writer::Writer;

/// One worker.
pub(super) struct Shared {
    pub(super) options: PostgresOptions,
    pub(super) db: Db,
    pub(super) worker: i64,
    /// `None` if pins do not apply.
    pub(super) host: Option<String>,
    pub(super) leases: Leases,
    pub(super) writer: Writer,
    pub(super) notifier: Notifier,
    pub(super) handles: AtomicU64,
    /// They end when the last store, journal, reader and watch has gone.
    pub(super) _tasks: JoinSet<()>,
}

impl Shared {
    /// Whether a tree with this pin is for another host to run.
    pub(super) fn is_elsewhere(&self, pin: Option<&str>) -> bool {
        self.host.as_deref().zip(pin).is_some_and(|(here, pin)| here != pin)
    }
}
