//! One live connection to an MCP server.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam,
    ClientCapabilities, ClientConfig, ClientRequest, ContentBlock, Implementation, RequestId,
    ResourceContents, ServerResult, Tool,
};
use rmcp::service::{ClientInitializeError, PeerRequestOptions, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{Peer, RoleClient, ServiceError, ServiceExt};
use serde_json::Value;
use tokio::time::timeout;

use super::config::ServerConfig;
use super::error::{CallError, McpError};
use crate::Tools;
use crate::env::{expand_all, expand_env};
use crate::error::{Result, lock};
use crate::process::{Capture, Handle, Holder, Launch, Process, drain};
use crate::text::{self, MAX_RESULT};

/// Long enough for `npx` to download the server.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const CALL_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_MESSAGE: usize = 32 << 20;
const MAX_PAGES: usize = 100;

type Client = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    client: Client,
    process: Option<Handle>,
    timeout: Duration,
    pub(super) tools: Vec<Tool>,
}

impl Connection {
    pub(super) async fn open(tools: &Tools, entry: &ServerConfig) -> Result<Self> {
        let ((client, listed), process) = match (entry.kind.as_deref(), &entry.command, &entry.url)
        {
            (Some("sse"), ..) => {
                return Err(McpError::OldTransport.into());
            }
            (None | Some("stdio"), Some(command), _) => {
                let (connected, process) = over_stdio(tools, entry, command).await?;
                (connected, Some(process))
            }
            (None | Some("http" | "streamable-http"), _, Some(url)) => {
                (over_http(entry, url).await?, None)
            }
            _ => return Err(McpError::NoTransport.into()),
        };
        let timeout = entry.timeout.map_or(CALL_TIMEOUT, Duration::from_millis);
        Ok(Self { client, process, timeout, tools: listed })
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.client.is_transport_closed()
            && self.process.as_ref().is_none_or(|it| it.exit().is_none())
    }

    pub(super) async fn call(&self, tool: &str, arguments: Value) -> Result<String, CallError> {
        let Value::Object(arguments) = arguments else {
            return Err(CallError::NotAnObject);
        };
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let call = async {
            let sent = self
                .client
                .send_cancellable_request(request, PeerRequestOptions::no_options())
                .await?;
            let mut pending = Pending(self.client.peer().clone(), Some(sent.id.clone()));
            let response = sent.await_response().await;
            pending.1 = None;
            response
        };
        match timeout(self.timeout, call).await {
            Ok(Ok(ServerResult::CallToolResult(result))) => render(result),
            Ok(Ok(_)) => Err(CallError::WrongAnswer),
            Ok(Err(ServiceError::McpError(error))) => {
                Err(CallError::Reported(text::clip(&error.message, 4096)))
            }
            Ok(Err(error)) => Err(CallError::Lost(cause(&error))),
            Err(_) => Err(CallError::TimedOut(self.timeout)),
        }
    }

    pub(super) async fn close(self: Arc<Self>) {
        let process = match Arc::try_unwrap(self) {
            // This closes the server's input, or deletes its HTTP session.
            Ok(mut only) => {
                let _ = only.client.close_with_timeout(Duration::from_secs(2)).await;
                only.process
            }
            Err(shared) => {
                shared.client.cancellation_token().cancel();
                if let Some(process) = &shared.process {
                    process.stop().await;
                }
                None
            }
        };
        if let Some(process) = process {
            process.stop().await;
        }
    }
}

/// Tells the server when a request is abandoned.
struct Pending(Peer<RoleClient>, Option<RequestId>);

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.1.take(), tokio::runtime::Handle::try_current()) {
            let peer = self.0.clone();
            let notice = CancelledNotificationParam::new(Some(id), None);
            runtime
                .spawn(async move { timeout(START_TIMEOUT, peer.notify_cancelled(notice)).await });
        }
    }
}

/// The deepest cause of an error. The layers above it name rmcp's types, and the server's address,
/// which may hold a key.
fn cause(error: &(dyn Error + 'static)) -> String {
    if let Some(ClientInitializeError::TransportError { error, .. }) = error.downcast_ref() {
        return cause(&*error.error);
    }
    if let Some(ServiceError::TransportSend(error)) = error.downcast_ref() {
        return cause(&*error.error);
    }
    if let Some(StreamableHttpError::<reqwest::Error>::Client(error)) = error.downcast_ref() {
        return cause(error);
    }
    let text = error.source().map_or_else(|| error.to_string(), cause);
    text::clip(text.split(" for url (").next().unwrap_or_default(), 2000)
}

async fn greet<T, E, A>(transport: T) -> Result<(Client, Vec<Tool>), McpError>
where
    T: IntoTransport<RoleClient, E, A>,
    E: Error + Send + Sync + 'static,
{
    let me = Implementation::new("homing", env!("CARGO_PKG_VERSION"));
    let greet = async {
        let client = ClientConfig::new(ClientCapabilities::default(), me).serve(transport).await;
        let client = client.map_err(|error| McpError::Connection(cause(&error)))?;
        if client.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
            return Ok((client, Vec::new()));
        }
        let tools = client
            .list_all_tools_with_max_pages(MAX_PAGES)
            .await
            .map_err(|it| McpError::Connection(cause(&it)))?;
        Ok((client, tools.items))
    };
    timeout(START_TIMEOUT, greet).await.unwrap_or(Err(McpError::Silent(START_TIMEOUT)))
}

async fn over_stdio(
    tools: &Tools,
    entry: &ServerConfig,
    command: &str,
) -> Result<((Client, Vec<Tool>), Handle)> {
    let words = [command].into_iter().chain(entry.args.iter().map(String::as_str));
    let folder = tools.0.root.path().join(expand_env(entry.cwd.as_deref().unwrap_or_default())?);
    let mut launch =
        Launch::new(Holder::unattached(), words.map(expand_env).collect::<Result<_, _>>()?, folder);
    launch.env = expand_all(&entry.env)?;
    launch.has_input = true;
    let Process { stdin, stdout, stderr, handle } = tools.0.processes.spawn(&launch)?;
    let errors = Arc::new(Mutex::new(Capture::new(2048)));
    let sink = errors.clone();
    let drained = tokio::spawn(drain(stderr, move |bytes| lock(&sink).push(bytes)));
    match greet(AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE)).await
    {
        Ok(connected) => Ok((connected, handle)),
        Err(cause) => {
            handle.stop().await;
            let _ = timeout(Duration::from_secs(2), drained).await;
            let stderr = lock(&errors).text();
            Err(McpError::Program { cause: Box::new(cause), stderr }.into())
        }
    }
}

async fn over_http(entry: &ServerConfig, url: &str) -> Result<(Client, Vec<Tool>)> {
    let mut headers = HashMap::new();
    for (name, value) in expand_all(&entry.headers)? {
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) = header.ok_or_else(|| McpError::Header(name.clone()))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    // It fails if a provider is already installed, which is as good.
    #[allow(deprecated, reason = "the model providers use ring too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would take the headers, and any key in them, to another host.
    let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let url = Url::parse(&expand_env(url)?).map_err(McpError::Url)?;
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        client = client.no_proxy();
    }
    let client = client.build().map_err(|it| McpError::Connection(cause(&it)))?;
    let config =
        StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
    Ok(greet(StreamableHttpClientTransport::with_client(client, config)).await?)
}

fn render(result: CallToolResult) -> Result<String, CallError> {
    let block = |block: &ContentBlock| match block {
        ContentBlock::Text(it) => it.text.clone(),
        ContentBlock::Image(it) => format!("[an image ({}), not shown]", it.mime_type),
        ContentBlock::ResourceLink(it) => format!("[resource {}]", it.uri),
        ContentBlock::Resource(it)
            if let ResourceContents::TextResourceContents { text, .. } = &it.resource =>
        {
            text.clone()
        }
        _ => "[binary content, not shown]".to_owned(),
    };
    let mut text = result.content.iter().map(block).collect::<Vec<_>>().join("\n");
    if text.is_empty() {
        text = result.structured_content.map_or("[no output]".to_owned(), |it| it.to_string());
    }
    let text = text::clip(&text::lossy(text.as_bytes()), MAX_RESULT);
    if result.is_error == Some(true) { Err(CallError::Reported(text)) } else { Ok(text) }
}
