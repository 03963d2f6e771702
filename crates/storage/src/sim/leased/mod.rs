//! A simulated database that leases trees to workers, under the PostgreSQL store's contract.
//!
//! It starts no thread, and reads only tokio's clock. Each worker may have a runtime of its own,
//! which a test can hold still. A call takes time on its way there and back, and can be lost on
//! either.

mod connection;
mod database;
mod feed;
mod journal;
mod tables;
mod watch;
mod worker;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use homing_domain::Timestamp;

pub use self::database::Network;
use self::database::{Database, State};
pub use self::tables::LeaseCounts;
use self::tables::Tables;
pub use self::worker::SimWorker;
use crate::hints::Watchers;
use crate::lock;

/// One database. Clones are the same database.
#[derive(Clone)]
pub struct SimDatabase(Arc<Database>);

impl SimDatabase {
    /// An empty database whose every choice follows from `seed`. Its workers renew their leases, and
    /// poll for work, five times in each `lease`.
    pub fn new(seed: u64, lease: Duration) -> Self {
        let state = State {
            tables: Tables::new(lease),
            network: Network::default(),
            rng: Rng::with_seed(seed),
        };
        Self(Arc::new(Database { lease, state: Mutex::new(state), watchers: Watchers::default() }))
    }

    /// Starts a worker on the current runtime, whose clock shows `now`. The database's clock is the
    /// latest that any call has shown it.
    pub fn connect(&self, now: Timestamp, host: Option<&str>) -> SimWorker {
        SimWorker::start(self.0.clone(), now, host)
    }

    /// Changes the network for every worker.
    pub fn set_network(&self, network: Network) {
        lock(&self.0.state).network = network;
    }

    /// Lets a worker write to a tree that another has taken since, to show that a test notices.
    pub fn ignore_epochs(&self) {
        lock(&self.0.state).tables.checks_epochs = false;
    }

    /// What has happened so far.
    pub fn counts(&self) -> LeaseCounts {
        lock(&self.0.state).tables.counts
    }

    /// Whether any tree is leased to this worker, even if that lease has run out.
    pub fn has_leases(&self, worker: &SimWorker) -> bool {
        lock(&self.0.state).tables.has_leases(worker.id())
    }
}
