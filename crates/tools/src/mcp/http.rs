//! The streamable HTTP transport.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{StatusCode, Url};
use rmcp::ServiceError;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::{BoxedSseResponse, ExponentialBackoff};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpPostResponse,
};

use super::config::ServerConfig;
use super::error::{HttpError, McpError, cause};
use crate::env::{expand_all, expand_env};
use crate::error::Result;

/// A broken stream is resumed after this long, and then after twice as long each time.
const FIRST_RESUME_DELAY: Duration = Duration::from_millis(250);
/// After about eight seconds the call that waits on the stream is given up.
const RESUME_TRIES: usize = 5;

type Headers = HashMap<HeaderName, HeaderValue>;

pub(super) fn transport(
    entry: &ServerConfig,
    url: &str,
) -> Result<StreamableHttpClientTransport<Client>> {
    let url = Url::parse(&expand_env(url)?).map_err(McpError::Url)?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers(entry)?)
        // It would send the call again, and to a server whose tools nobody has listed.
        .reinit_on_expired_session(false);
    let mut backoff = ExponentialBackoff::default();
    backoff.base_duration = FIRST_RESUME_DELAY;
    backoff.max_times = Some(RESUME_TRIES);
    config.retry_config = Arc::new(backoff);
    Ok(StreamableHttpClientTransport::with_client(Client::new(&url)?, config))
}

fn headers(entry: &ServerConfig) -> Result<Headers> {
    let mut headers = Headers::new();
    for (name, value) in expand_all(&entry.headers)? {
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) = header.ok_or_else(|| McpError::Header(name.clone()))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

pub(super) fn is_rate_limit(error: &ServiceError) -> bool {
    let ServiceError::TransportSend(error) = error else { return false };
    let Some(HttpError::HttpStatus(error)) = error.error.downcast_ref() else { return false };
    error.status == StatusCode::TOO_MANY_REQUESTS.as_u16()
}

/// An HTTP client that ties an error to the request that it answers.
///
/// Servers refuse an unknown session before they read the request, so the error has no id or a
/// made-up one. rmcp drops such an error, and the request would wait until it timed out.
#[derive(Clone)]
pub(super) struct Client(reqwest::Client);

impl Client {
    fn new(url: &Url) -> Result<Self, McpError> {
        // It fails if a provider is already installed, which is as good.
        #[allow(deprecated, reason = "the model providers use ring too")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would take the headers, and any key in them, to another host.
        let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        builder.build().map(Self).map_err(|error| McpError::Connection(cause(&error)))
    }
}

/// The inner client's methods apply rmcp's default limits on the size of an answer.
impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let id = match &message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let mut response = self.0.post_message(uri, message, session, token, headers).await?;
        if let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(error), _) = &mut response {
            error.id = id;
        }
        Ok(response)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        self.0.get_stream(uri, session, last_event, token, headers).await
    }
}
