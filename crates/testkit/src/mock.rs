//! The handle that a test holds.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::rules::Ledger;
use crate::server::Server;
use crate::service::Habits;
use crate::{Api, Reply, Request, Service, Violation};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// A model server on 127.0.0.1, on a thread of its own. It stops when dropped.
pub struct MockModel {
    shared: Arc<Shared>,
    server: Server,
}

pub(crate) type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

pub(crate) struct Shared {
    pub(crate) script: Mutex<Script>,
    state: Mutex<State>,
    changed: Condvar,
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

impl MockModel {
    /// The variable that [`config`](Self::config) names once a key is required.
    pub const KEY_VARIABLE: &str = "MOCK_MODEL_KEY";

    /// Starts a server that answers with `script`, which must not block: use [`Reply::held`].
    pub fn start(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let script = Mutex::new(Box::new(script) as Script);
        let shared = Arc::new(Shared { script, state: Mutex::default(), changed: Condvar::new() });
        let server = Server::start(shared.clone()).expect("the mock model could not start");
        Self { shared, server }
    }

    /// Gives these replies in order of arrival, and the last one from then on.
    pub fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
        let mut last = Reply::default();
        Self::start(move |_| {
            last = replies.next().unwrap_or_else(|| last.clone());
            last.clone()
        })
    }

    /// Rejects every other key with a 401 that, like some real servers, repeats the key it got.
    #[must_use]
    pub fn with_key(self, key: &str) -> Self {
        self.shared.state().key = Some(key.to_owned());
        self
    }

    /// Rejects prompts of more [`Request::tokens`] than this, in each API's own words.
    #[must_use]
    pub fn with_window(self, tokens: u64) -> Self {
        self.shared.state().window = Some(tokens);
        self
    }

    /// Answers a call with a 429 and `Retry-After: 1` while it is serving this many others.
    #[must_use]
    pub fn taking_at_once(self, calls: usize) -> Self {
        self.shared.state().at_once = Some(calls);
        self
    }

    /// Takes on the habits of a real service, in what it sends and in what it rejects.
    #[must_use]
    pub fn playing(self, service: Service) -> Self {
        self.shared.state().habits = service.habits();
        self
    }

    /// Reads what it can of any request and rejects none, for clients that are not ours.
    #[must_use]
    pub fn lenient(self) -> Self {
        self.shared.state().is_lenient = true;
        self
    }

    /// Answers later requests with another script.
    pub fn rescript(&self, script: impl FnMut(&Request) -> Reply + Send + 'static) {
        *lock(&self.shared.script) = Box::new(script);
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// The `base_url`, for any of the APIs.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address())
    }

    /// A `homing.toml` whose model is `mock/test`. It ends inside `[providers.mock]`.
    pub fn config(&self, api: Api) -> String {
        format!("model = \"mock/test\"\n\n{}", self.provider("mock", api))
    }

    /// The table `[providers.NAME]` for this server.
    pub fn provider(&self, name: &str, api: Api) -> String {
        let (api, url) = (api.name(), self.url());
        let mut table = format!("[providers.{name}]\napi = \"{api}\"\nbase_url = \"{url}\"\n");
        if self.shared.state().key.is_some() {
            table += &format!("api_key_env = \"{}\"\n", Self::KEY_VARIABLE);
        }
        table
    }

    /// The requests that were not rejected, in order. Those refused with a 429 are among them.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.state().requests.clone()
    }

    /// The requests of the conversation with exactly this task.
    pub fn requests_for(&self, task: &str) -> Vec<Arc<Request>> {
        self.requests().into_iter().filter(|request| request.task == task).collect()
    }

    /// Blocks until a matching request has arrived, which may be long ago, and gives the first.
    #[track_caller]
    pub fn wait_for(&self, matches: impl Fn(&Request) -> bool) -> Arc<Request> {
        self.wait_for_count(1, matches).swap_remove(0)
    }

    /// Blocks until `count` matching requests have arrived. Panics after a minute.
    #[track_caller]
    pub fn wait_for_count(
        &self,
        count: usize,
        matches: impl Fn(&Request) -> bool,
    ) -> Vec<Arc<Request>> {
        self.shared.matching(count, matches).unwrap_or_else(|report| panic!("{report}"))
    }

    /// [`wait_for`](Self::wait_for) for async tests.
    pub async fn until(&self, matches: impl Fn(&Request) -> bool + Send + 'static) -> Arc<Request> {
        self.until_count(1, matches).await.swap_remove(0)
    }

    /// [`wait_for_count`](Self::wait_for_count) for async tests.
    pub async fn until_count(
        &self,
        count: usize,
        matches: impl Fn(&Request) -> bool + Send + 'static,
    ) -> Vec<Arc<Request>> {
        let shared = self.shared.clone();
        let found = tokio::task::spawn_blocking(move || shared.matching(count, matches)).await;
        found.expect("the predicate panicked").unwrap_or_else(|report| panic!("{report}"))
    }

    /// Blocks until exactly `count` calls are in flight. One whose client has gone is not.
    #[track_caller]
    pub fn wait_for_in_flight(&self, count: usize) {
        let reached = self.shared.wait(|state| (state.total.now == count).then_some(()));
        reached.unwrap_or_else(|report| panic!("{report}"));
    }

    /// The calls in flight now.
    pub fn in_flight(&self) -> usize {
        self.shared.state().total.now
    }

    /// The most calls that were ever in flight at once.
    pub fn most_in_flight(&self) -> usize {
        self.shared.state().total.most
    }

    /// The most calls that were ever in flight at once for exactly this task.
    pub fn most_in_flight_for(&self, task: &str) -> usize {
        self.shared.state().conversations.get(task).map_or(0, |gauge| gauge.most)
    }

    /// The most calls that any one conversation ever had in flight at once.
    pub fn most_in_flight_per_conversation(&self) -> usize {
        self.shared.state().conversations.values().map(|gauge| gauge.most).max().unwrap_or(0)
    }

    /// The requests that were rejected.
    pub fn violations(&self) -> Vec<Violation> {
        self.shared.state().violations.clone()
    }

    /// Panics if any request was rejected.
    #[track_caller]
    pub fn assert_no_violations(&self) {
        assert_eq!(self.violations(), [], "the mock model rejected requests");
    }

    /// Panics if any request was rejected for more than its key or its size.
    #[track_caller]
    pub fn assert_well_formed(&self) {
        let mut violations = self.violations();
        violations.retain(|violation| matches!(violation, Violation::Malformed(_)));
        assert_eq!(violations, [], "the mock model rejected requests");
    }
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

    fn matching(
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

    fn wait<T>(&self, mut ready: impl FnMut(&State) -> Option<T>) -> Result<T, WaitedInVain> {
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

/// What a test waited for did not happen. The test panics with this, on its own thread.
#[derive(Debug, thiserror::Error)]
#[error(
    "the mock model waited in vain\nin flight: {in_flight}\nviolations: {violations:#?}\n\
     last requests: {last_requests:#?}"
)]
struct WaitedInVain {
    in_flight: usize,
    violations: Vec<Violation>,
    last_requests: Vec<Arc<Request>>,
}

/// A panic in a script or a predicate is reported where it happens, and must not spread.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
