//! One provider's server: its address, its HTTP client and its cooldown.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use homing_agent::model::ModelError;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, RequestBuilder, redirect, retry};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::api::Api;
use crate::config::{BaseUrl, Timeouts};
use crate::key::Key;

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(crate) name: String,
    pub(crate) api: Api,
    /// With the API's path.
    pub(crate) url: BaseUrl,
    pub(crate) key: Key,
    pub(crate) timeouts: Timeouts,
    client: OnceCell<Client>,
    cooldown: Mutex<Option<(Instant, String)>>,
}

impl Endpoint {
    pub(crate) fn new(
        name: &str,
        api: Api,
        mut url: BaseUrl,
        key: Key,
        timeouts: Timeouts,
    ) -> Self {
        let path = api.path(url.0.path());
        url.0.set_path(&path);
        Self {
            name: name.to_owned(),
            api,
            url,
            key,
            timeouts,
            client: OnceCell::new(),
            cooldown: Mutex::new(None),
        }
    }

    /// A request that lacks only its body, unless none may be sent now.
    pub(crate) async fn request(&self) -> Result<RequestBuilder, ModelError> {
        let (header, scheme) = self.api.key_header();
        let key = self
            .key
            .header(&self.name, scheme)
            .map_err(|error| ModelError::NeedsOperator(error.to_string()))?;
        let client = self.client.get_or_try_init(|| self.connect()).await?;
        self.check_cooldown()?;
        let request = client
            .post(self.url.0.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "text/event-stream");
        Ok(match key {
            Some(key) => request.header(header, key),
            None => request,
        })
    }

    /// Keeps every session away for this long. A longer cooldown is never shortened.
    pub(crate) fn cool_down(&self, wait: Duration, reason: &str) {
        let until = Instant::now() + wait;
        let mut cooldown = self.cooldown.lock().unwrap_or_else(PoisonError::into_inner);
        if cooldown.as_ref().is_none_or(|(current, _)| *current < until) {
            *cooldown = Some((until, reason.to_owned()));
        }
    }

    pub(crate) fn check_cooldown(&self) -> Result<(), ModelError> {
        let now = Instant::now();
        match &*self.cooldown.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((until, reason)) if *until > now => {
                Err(ModelError::CoolingDown { reason: reason.clone(), remaining: *until - now })
            }
            _ => Ok(()),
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
