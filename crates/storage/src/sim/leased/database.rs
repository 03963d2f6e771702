//! What the simulated workers share: the tables, and the network that leads to them.

use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;

use super::tables::Tables;
use crate::hints::Watchers;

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

pub(super) struct Database {
    pub(super) lease: Duration,
    pub(super) state: Mutex<State>,
    pub(super) watchers: Watchers,
}

pub(super) struct State {
    pub(super) tables: Tables,
    pub(super) network: Network,
    pub(super) rng: Rng,
}
