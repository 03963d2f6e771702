//! One provider's server: its address, its HTTP client and its throttle.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use homing_agent::model::ModelError;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder, redirect, retry};
use tokio::sync::OnceCell;

use crate::api::Api;
use crate::config::{BaseUrl, ProviderConfig, Timeouts};
use crate::credentials::Credentials;
use crate::rate::Throttle;

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(crate) name: String,
    pub(crate) api: Api,
    /// With the API's path.
    pub(crate) url: BaseUrl,
    pub(crate) credentials: Credentials,
    pub(crate) timeouts: Timeouts,
    pub(crate) throttle: Throttle,
    /// How many calls have failed, by the kind of their error.
    pub(crate) errors: Mutex<BTreeMap<&'static str, u64>>,
    client: OnceCell<Client>,
}

impl Endpoint {
    pub(crate) fn new(
        name: &str,
        api: Api,
        mut url: BaseUrl,
        credentials: Credentials,
        config: &ProviderConfig,
    ) -> Self {
        let path = api.path(url.0.path());
        url.0.set_path(&path);
        Self {
            name: name.to_owned(),
            api,
            url,
            credentials,
            timeouts: config.timeouts,
            throttle: Throttle::new(config.max_concurrent.map(|count| count.0)),
            errors: Mutex::default(),
            client: OnceCell::new(),
        }
    }

    /// A request for this model that lacks only its body.
    pub(crate) async fn request(&self, model: &str) -> Result<RequestBuilder, ModelError> {
        let mut headers = match &self.credentials.headers {
            Ok(headers) => headers.clone(),
            Err(error) => return Err(ModelError::NeedsOperator(error.to_string())),
        };
        self.api.add_headers(model, &mut headers);
        let client = self.client.get_or_try_init(|| self.connect()).await?;
        Ok(client
            .post(self.url.0.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "text/event-stream")
            .headers(headers))
    }

    pub(crate) fn count_error(&self, error: &ModelError, busy_status: Option<u16>) {
        let kind = match error {
            ModelError::NeedsOperator(_) => "needs_operator",
            ModelError::Overflow(_) => "overflow",
            ModelError::RejectedCall(_) | ModelError::Refused(_) => "refused",
            _ if busy_status == Some(429) => "rate_limit",
            ModelError::Transient { .. } | ModelError::CoolingDown { .. } => "transient",
        };
        *self.errors.lock().unwrap_or_else(PoisonError::into_inner).entry(kind).or_default() += 1;
    }

    /// Builds the client off the runtime's threads, since it reads the system's certificates.
    async fn connect(&self) -> Result<Client, ModelError> {
        let url = self.url.clone();
        let cause = match tokio::task::spawn_blocking(move || http_client(&url.0)).await {
            Ok(Ok(client)) => return Ok(client),
            Ok(Err(error)) => crate::fault::root_cause(error),
            Err(error) => {
                return Err(ModelError::Transient { reason: error.to_string(), retry_after: None });
            }
        };
        Err(ModelError::NeedsOperator(format!(
            "provider {} cannot use TLS ({cause}): install the system's CA certificates",
            self.name
        )))
    }
}

/// A client for one address, which follows no redirect. It blocks, to read the system's certificates.
pub fn http_client(url: &reqwest::Url) -> reqwest::Result<Client> {
    let url = BaseUrl(url.clone());
    // Fails only if the program has chosen its own, which then serves.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is far quicker to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("homing/", env!("CARGO_PKG_VERSION")))
        // A redirect could carry the key, and would carry the prompt, to another host.
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        // On one HTTP/2 connection, calls past the server's stream limit would queue unseen.
        .http1_only()
        .connect_timeout(Duration::from_secs(30))
        // llama.cpp promises to keep a connection open and then closes it, failing the next call.
        // Beside a model's turn, a new connection costs little.
        .pool_max_idle_per_host(0);
    if url.0.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    if url.is_loopback() {
        builder = builder.no_proxy();
    }
    builder.build()
}
