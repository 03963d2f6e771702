//! One provider's server: its address, its HTTP client and its cooldown.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use homing_agent::model::ModelError;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder, redirect, retry};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::api::Api;
use crate::config::{BaseUrl, Timeouts};
use crate::credentials::Credentials;

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(crate) name: String,
    pub(crate) api: Api,
    /// With the API's path.
    pub(crate) url: BaseUrl,
    pub(crate) credentials: Credentials,
    pub(crate) timeouts: Timeouts,
    client: OnceCell<Client>,
    cooldown: Mutex<Option<Cooldown>>,
}

/// It ends by either clock. The steady one stands still while a laptop sleeps, and the other can be
/// set back.
#[derive(Debug)]
struct Cooldown {
    until: Instant,
    until_by_wall_clock: SystemTime,
    reason: String,
}

impl Cooldown {
    fn remaining(&self) -> Duration {
        let steady = self.until.saturating_duration_since(Instant::now());
        steady.min(self.until_by_wall_clock.duration_since(SystemTime::now()).unwrap_or_default())
    }
}

impl Endpoint {
    pub(crate) fn new(
        name: &str,
        api: Api,
        mut url: BaseUrl,
        credentials: Credentials,
        timeouts: Timeouts,
    ) -> Self {
        let path = api.path(url.0.path());
        url.0.set_path(&path);
        Self {
            name: name.to_owned(),
            api,
            url,
            credentials,
            timeouts,
            client: OnceCell::new(),
            cooldown: Mutex::new(None),
        }
    }

    /// A request for this model that lacks only its body, unless none may be sent now.
    pub(crate) async fn request(&self, model: &str) -> Result<RequestBuilder, ModelError> {
        let mut headers = match &self.credentials.headers {
            Ok(headers) => headers.clone(),
            Err(error) => return Err(ModelError::NeedsOperator(error.to_string())),
        };
        self.api.add_headers(model, &mut headers);
        let client = self.client.get_or_try_init(|| self.connect()).await?;
        self.check_cooldown()?;
        Ok(client
            .post(self.url.0.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "text/event-stream")
            .headers(headers))
    }

    /// Keeps every session away for this long. A longer cooldown is never shortened.
    pub(crate) fn cool_down(&self, wait: Duration, reason: &str) {
        let mut cooldown = self.cooldown.lock().unwrap_or_else(PoisonError::into_inner);
        if cooldown.as_ref().is_none_or(|current| current.remaining() < wait) {
            *cooldown = Some(Cooldown {
                until: Instant::now() + wait,
                until_by_wall_clock: SystemTime::now() + wait,
                reason: reason.to_owned(),
            });
        }
    }

    pub(crate) fn check_cooldown(&self) -> Result<(), ModelError> {
        let cooldown = self.cooldown.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(cooldown) = &*cooldown else { return Ok(()) };
        match cooldown.remaining() {
            Duration::ZERO => Ok(()),
            remaining => {
                Err(ModelError::CoolingDown { reason: cooldown.reason.clone(), remaining })
            }
        }
    }

    /// Builds the client off the runtime's threads, since it reads the system's certificates.
    async fn connect(&self) -> Result<Client, ModelError> {
        let url = self.url.clone();
        let cause = match tokio::task::spawn_blocking(move || client(&url)).await {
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

fn client(url: &BaseUrl) -> reqwest::Result<Client> {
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
