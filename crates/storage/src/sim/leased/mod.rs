//! A simulated database that leases trees to workers, under the PostgreSQL store's contract.
//!
//! It starts no thread, and reads only tokio's clock. Each worker may have a runtime of its own,
//! which a test can hold still. A call takes time on its way there and back, and can be lost on
//! either.

mod feed;
mod journal;
mod tables;
mod watch;
mod worker;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use homing_domain::Timestamp;

use self::tables::Tables;
pub use self::worker::SimWorker;
use crate::hints::Watchers;
use crate::lock;

/// What lies between the workers and the database. The default is perfect.
#[derive(Clone, Copy, Debug, Default)]
pub struct Network {
    /// The most milliseconds that a request, or its reply, is on its way. With any, it is 1 or more.
    pub latency: u64,
    /// The share of requests that never arrive.
    pub lost_requests: f64,
    /// The share of calls that take effect and then fail.
    pub lost_replies: f64,
    /// The share of notifications that reach nobody, which leaves their trees to polling.
    pub lost_notifications: f64,
}

/// What has happened at a database since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LeaseCounts {
    /// Requests that arrived.
    pub calls: u64,
    /// Commits that were stored.
    pub commits: u64,
    /// Of those, the ones whose worker was told that they had failed.
    pub lost_commit_replies: u64,
    /// Trees that were taken after their lease had run out.
    pub takeovers: u64,
    /// Owners that learned from their own clock that they had lost a lease.
    pub leases_lost: u64,
    /// Commits that were refused because the tree had been taken since.
    pub fenced_commits: u64,
}

/// One database. Clones are the same database.
#[derive(Clone)]
pub struct SimDatabase(Arc<Database>);

struct Database {
    lease: Duration,
    state: Mutex<State>,
    watchers: Watchers,
}

struct State {
    tables: Tables,
    network: Network,
    rng: Rng,
}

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
