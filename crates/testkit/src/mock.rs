//! The handle that a test holds.

use std::net::SocketAddr;
use std::sync::{Arc, Condvar, Mutex};

use crate::server::Server;
use crate::shared::{Script, Shared, lock};
use crate::{Api, Reply, Request, Service, Violation};

/// A model server on 127.0.0.1, on a thread of its own. It stops when dropped.
pub struct MockModel {
    shared: Arc<Shared>,
    server: Server,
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
