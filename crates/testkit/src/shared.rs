//! What a test's handle and the server share.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::rules::Ledger;
use crate::service::Habits;
use crate::{Reply, Request, Violation};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

pub(crate) struct Shared {
    pub(crate) script: Mutex<Script>,
    pub(crate) state: Mutex<State>,
    pub(crate) changed: Condvar,
}

impl Shared {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }

    pub(crate) fn matching(
        &self,
        count: usize,
        matches: impl Fn(&Request) -> bool,
    ) -> Result<Vec<Arc<Request>>, WaitedInVain> {
        let (mut found, mut looked) = (Vec::new(), 0);
        self.wait(|state| {
            let new = &state.requests[looked..];
            found.extend(new.iter().filter(|request| matches(request)).cloned());
            looked = state.requests.len();
            (found.len() >= count).then(|| std::mem::take(&mut found))
        })
    }

    pub(crate) fn wait<T>(
        &self,
        mut ready: impl FnMut(&State) -> Option<T>,
    ) -> Result<T, WaitedInVain> {
        let deadline = Instant::now() + PATIENCE;
        let mut state = self.state();
        loop {
            if let Some(value) = ready(&state) {
                return Ok(value);
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                let last = &state.requests[state.requests.len().saturating_sub(30)..];
                return Err(WaitedInVain {
                    in_flight: state.total.now,
                    violations: state.violations.clone(),
                    last_requests: last.to_vec(),
                });
            };
            state =
                self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) key: Option<String>,
    pub(crate) window: Option<u64>,
    pub(crate) at_once: Option<usize>,
    pub(crate) habits: Habits,
    pub(crate) is_lenient: bool,
    pub(crate) ledger: Ledger,
    pub(crate) requests: Vec<Arc<Request>>,
    pub(crate) violations: Vec<Violation>,
    pub(crate) conversations: HashMap<String, Gauge>,
    pub(crate) total: Gauge,
}

impl State {
    pub(crate) fn is_full(&self) -> bool {
        self.at_once.is_some_and(|most| self.total.now >= most)
    }
}

/// Calls in flight.
#[derive(Default)]
pub(crate) struct Gauge {
    pub(crate) now: usize,
    pub(crate) most: usize,
}

/// What a test waited for did not happen. The test panics with this, on its own thread.
#[derive(Debug, thiserror::Error)]
#[error(
    "the mock model waited in vain\nin flight: {in_flight}\nviolations: {violations:#?}\n\
     last requests: {last_requests:#?}"
)]
pub(crate) struct WaitedInVain {
    in_flight: usize,
    violations: Vec<Violation>,
    last_requests: Vec<Arc<Request>>,
}

/// A panic in a script or a predicate is reported where it happens, and must not spread.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
