//! One worker's connection, which delays and loses calls.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use homing_domain::{Timestamp, TreeId};
use tokio::time::{Instant, sleep};

use super::database::{Database, Network};
use super::tables::Tables;
use crate::{Hint, Result, StoreError, io_error, lock};

pub(super) const PLACE: &str = "the simulated database";

pub(super) struct Connection {
    pub(super) database: Arc<Database>,
    pub(super) worker: u64,
    pub(super) host: Option<String>,
    /// The time of day at `began`.
    pub(super) start: Timestamp,
    pub(super) began: Instant,
    pub(super) is_cut_off: AtomicBool,
}

impl Connection {
    /// Runs one statement. On an error it may have taken effect.
    pub(super) async fn call<T>(
        &self,
        action: &'static str,
        statement: impl FnOnce(&mut Tables) -> T,
    ) -> Result<T> {
        self.travel().await;
        if self.is_lost(|network| network.lost_requests) {
            return Err(failed(action, "the request was lost"));
        }
        let result = {
            let tables = &mut lock(&self.database.state).tables;
            tables.begin_call(self.start.after(self.began.elapsed()));
            statement(tables)
        };
        self.travel().await;
        if self.is_lost(|network| network.lost_replies) {
            return Err(failed(action, "the reply was lost"));
        }
        Ok(result)
    }

    async fn travel(&self) {
        let millis = {
            let mut state = lock(&self.database.state);
            let most = state.network.latency;
            state.rng.u64(most.min(1)..=most)
        };
        match millis {
            0 => tokio::task::yield_now().await,
            _ => sleep(Duration::from_millis(millis)).await,
        }
    }

    fn is_lost(&self, share: fn(&Network) -> f64) -> bool {
        let mut state = lock(&self.database.state);
        self.is_cut_off.load(Ordering::Relaxed) || state.rng.f64() < share(&state.network)
    }

    /// Tells every watch but those of the handle `except`, unless the notification is lost.
    pub(super) fn notify(&self, tree: &TreeId, except: Option<u64>) {
        if !self.is_lost(|network| network.lost_notifications) {
            self.database.watchers.tell(&Hint::Tree(tree.clone()), except);
        }
    }
}

pub(super) fn failed(action: &'static str, cause: &str) -> StoreError {
    io_error(action, PLACE.to_owned(), io::Error::other(cause))
}
