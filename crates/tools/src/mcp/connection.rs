//! One live connection to an MCP server.

use std::error::Error;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam,
    ClientCapabilities, ClientConfig, ClientRequest, ErrorCode, Implementation, JsonObject,
    ListToolsRequest, PaginatedRequestParams, PingRequest, ProtocolVersion, RequestId,
    ServerResult,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
    RunningService,
};
use rmcp::transport::IntoTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{Peer, RoleClient, ServiceError};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::backlog::Bounded;
use super::config::{ServerConfig, Transport};
use super::error::{CallError, McpError, cause};
use super::http;
use crate::env::{expand_all, expand_env};
use crate::error::{Result, lock};
use crate::process::{Capture, Handle, Holder, Launch, Process, drain};
use crate::{Tools, text};

/// Long enough for `npx` to download the server.
pub(super) const START_TIMEOUT: Duration = Duration::from_secs(60);
const CALL_TIMEOUT: Duration = Duration::from_secs(600);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_MESSAGE: usize = 32 << 20;
const MAX_PAGES: usize = 100;

type Client = RunningService<RoleClient, ClientConfig>;

/// Where a stdio server runs, and whose process it is.
#[derive(Clone)]
pub(super) struct Site {
    pub(super) folder: PathBuf,
    pub(super) holder: Holder,
}

pub(super) struct Connection {
    client: Client,
    program: Option<Program>,
    timeout: Duration,
    /// Whether the server was found to have gone, or to have forgotten the session.
    is_lost: AtomicBool,
    was_called: AtomicBool,
}

/// A stdio server's process.
struct Program {
    handle: Handle,
    stderr: Arc<Mutex<Capture>>,
    reading_stderr: JoinHandle<()>,
}

/// A page of tools, read loosely so that one malformed tool does not take the others with it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
    ttl_ms: Option<u64>,
}

impl Connection {
    /// The handshake comes first, since some older servers exit at any other first message. Only a
    /// server that refuses it is spoken to as 2026-07-28 prescribes, with none.
    pub(super) async fn open(tools: &Tools, entry: &ServerConfig, site: &Site) -> Result<Self> {
        let refusal = match Self::start(tools, entry, site, ClientLifecycleMode::Initialize).await {
            Err(crate::Error::Mcp(error)) if error.is_refusal() => error,
            started => return started,
        };
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let discover = ClientLifecycleMode::Discover { preferred_versions };
        match Self::start(tools, entry, site, discover).await {
            Err(crate::Error::Mcp(_)) => Err(refusal.into()),
            started => started,
        }
    }

    async fn start(
        tools: &Tools,
        entry: &ServerConfig,
        site: &Site,
        mode: ClientLifecycleMode,
    ) -> Result<Self> {
        let (client, program) = match entry.transport()? {
            Transport::Http(url) => (greet(http::transport(entry, url)?, mode).await?, None),
            Transport::Stdio(command) => {
                let (client, program) =
                    over_stdio(tools, launch(entry, command, site)?, mode).await?;
                (client, Some(program))
            }
        };
        Ok(Self {
            client,
            program,
            timeout: entry.timeout.map_or(CALL_TIMEOUT, Duration::from_millis),
            is_lost: AtomicBool::new(false),
            was_called: AtomicBool::new(false),
        })
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.is_lost.load(Ordering::Relaxed)
            && !self.client.is_transport_closed()
            && self.program.as_ref().is_none_or(|it| it.handle.exit().is_none())
    }

    /// Whether a call has ended since this was last asked. It may have changed the tools.
    pub(super) fn take_was_called(&self) -> bool {
        self.was_called.swap(false, Ordering::Relaxed)
    }

    /// Finds out whether an HTTP server still knows the session, which shows in `is_alive`.
    pub(super) async fn probe(&self) {
        let info = self.client.peer_info();
        let has_session = info.is_some_and(|it| it.protocol_version.has_initialize());
        if self.program.is_some() || !has_session {
            return;
        }
        let ping = self.request(ClientRequest::PingRequest(PingRequest::default()));
        let is_lost = match timeout(PROBE_TIMEOUT.min(self.timeout), ping).await {
            // A slow server is busy, and a new session would lose what it keeps in this one.
            Ok(Ok(_)) | Err(_) => false,
            Ok(Err(ServiceError::McpError(error))) => error.code != ErrorCode::METHOD_NOT_FOUND,
            Ok(Err(error)) => !http::is_rate_limit(&error),
        };
        self.is_lost.fetch_or(is_lost, Ordering::Relaxed);
    }

    /// The tools as the server declares them, and how long it says that they will stay so.
    pub(super) async fn list_tools(&self) -> Result<(Vec<Value>, Duration), McpError> {
        let mut tools = Vec::new();
        if self.client.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
            return Ok((tools, Duration::ZERO));
        }
        let mut lifetime = Duration::MAX;
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
            let answer = self.request(request).await;
            let answer = answer.map_err(|error| McpError::Connection(cause(&error)))?;
            let page: Page = serde_json::from_value(json!(answer)).map_err(McpError::NotAList)?;
            tools.extend(page.tools);
            lifetime = lifetime.min(Duration::from_millis(page.ttl_ms.unwrap_or(0)));
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok((tools, lifetime));
            }
        }
        Err(McpError::EndlessList(MAX_PAGES))
    }

    pub(super) async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
    ) -> Result<CallToolResult, CallError> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let answer = timeout(self.timeout, self.request(request)).await;
        self.was_called.store(true, Ordering::Relaxed);
        match answer {
            Ok(Ok(ServerResult::CallToolResult(result))) => Ok(result),
            Ok(Ok(ServerResult::InputRequiredResult(_))) => Err(CallError::NeedsInput),
            Ok(Ok(_)) => Err(CallError::WrongAnswer),
            Ok(Err(ServiceError::McpError(error))) => {
                Err(CallError::Reported(text::clip(&error.message, 4096)))
            }
            Ok(Err(error)) => {
                // The pipe closes a moment before the process is seen to have ended.
                if self.program.is_some() && matches!(error, ServiceError::TransportClosed) {
                    self.is_lost.store(true, Ordering::Relaxed);
                }
                Err(CallError::Lost(cause(&error)))
            }
            Err(_) => Err(CallError::TimedOut(self.timeout)),
        }
    }

    async fn request(&self, request: ClientRequest) -> Result<ServerResult, ServiceError> {
        let options = PeerRequestOptions::no_options();
        let sent = self.client.send_cancellable_request(request, options).await?;
        let mut pending = Pending { peer: self.client.peer().clone(), id: Some(sent.id.clone()) };
        let response = sent.await_response().await;
        pending.id = None;
        response
    }

    /// Gives up on a server that has just started, and adds what it printed to the reason.
    pub(super) async fn abandon(self, cause: McpError) -> McpError {
        match self.program {
            Some(program) => program.abandon(cause).await,
            None => cause,
        }
    }

    pub(super) async fn close(mut self: Arc<Self>) {
        match Arc::get_mut(&mut self) {
            // This closes the server's input, or deletes its HTTP session.
            Some(only) => drop(only.client.close_with_timeout(CLOSE_TIMEOUT).await),
            None => self.client.cancellation_token().cancel(),
        }
        if let Some(program) = &self.program {
            program.handle.stop().await;
        }
    }
}

impl Program {
    async fn abandon(self, cause: McpError) -> McpError {
        self.handle.stop().await;
        let _ = timeout(CLOSE_TIMEOUT, self.reading_stderr).await;
        let stderr = lock(&self.stderr).text();
        McpError::Program { cause: Box::new(cause), stderr }
    }
}

/// Tells the server when a request is abandoned.
struct Pending {
    peer: Peer<RoleClient>,
    id: Option<RequestId>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current()) {
            let peer = self.peer.clone();
            let notice = CancelledNotificationParam::new(Some(id), None);
            runtime
                .spawn(async move { timeout(START_TIMEOUT, peer.notify_cancelled(notice)).await });
        }
    }
}

async fn greet<T, E, A>(transport: T, mode: ClientLifecycleMode) -> Result<Client, McpError>
where
    T: IntoTransport<RoleClient, E, A>,
    E: Error + Send + Sync + 'static,
{
    let me = Implementation::new("homing", env!("CARGO_PKG_VERSION"));
    let mut config = ClientConfig::new(ClientCapabilities::default(), me);
    config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    let transport = Bounded::new(transport.into_transport());
    match timeout(START_TIMEOUT, config.serve_with_lifecycle(transport, mode)).await {
        Ok(Ok(client)) => Ok(client),
        Ok(Err(error)) if is_refusal(&error) => Err(McpError::Refused(cause(&error))),
        Ok(Err(error)) => Err(McpError::Connection(cause(&error))),
        Err(_) => Err(McpError::Silent(START_TIMEOUT)),
    }
}

/// Whether the server is there, and turned the first message down.
fn is_refusal(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::TransportError { error, .. } => super::error::is_refusal(error),
        ClientInitializeError::JsonRpcError(_)
        | ClientInitializeError::UncorrelatedErrorResponse { .. } => true,
        _ => false,
    }
}

fn launch(entry: &ServerConfig, command: &str, site: &Site) -> Result<Launch> {
    let words = [command].into_iter().chain(entry.args.iter().map(String::as_str));
    let argv = words.map(expand_env).collect::<Result<_>>()?;
    let folder = site.folder.join(expand_env(entry.cwd.as_deref().unwrap_or_default())?);
    let mut launch = Launch::new(site.holder.clone(), argv, folder);
    launch.env = expand_all(&entry.env)?;
    launch.has_input = true;
    launch.lasting = true;
    Ok(launch)
}

async fn over_stdio(
    tools: &Tools,
    launch: Launch,
    mode: ClientLifecycleMode,
) -> Result<(Client, Program)> {
    let Process { stdin, stdout, stderr, handle } = tools.0.processes.spawn(&launch)?;
    let captured = Arc::new(Mutex::new(Capture::new(2048)));
    let sink = captured.clone();
    let reading_stderr = tokio::spawn(drain(stderr, move |bytes| lock(&sink).push(bytes)));
    let program = Program { handle, stderr: captured, reading_stderr };
    let transport = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE);
    match greet(transport, mode).await {
        Ok(client) => Ok((client, program)),
        Err(cause) => Err(program.abandon(cause).await.into()),
    }
}
