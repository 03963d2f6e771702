//! The MCP client. Servers start when their tools are first listed, and serve every tree.

mod config;
mod connection;
mod error;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use homing_agent::tool::{Access, CallResult, Tool};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::config::McpConfig;
use self::config::ServerConfig;
use self::connection::Connection;
pub use self::error::McpError;
use crate::error::{Error, FixedBy, Result, for_model};
use crate::{Tools, state, text};

/// How long a failure to start is remembered, so that a broken server does not slow every run.
const RETRY_AFTER: Duration = Duration::from_secs(300);
const SHORTAGE_TRIES: u32 = 30;
const SHORTAGE_PAUSE: Duration = Duration::from_secs(2);
const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 4096;

pub(crate) struct Servers(Vec<Server>);

struct Server {
    name: String,
    entry: Result<ServerConfig, Arc<Error>>,
    status: Mutex<Status>,
    shut_down: CancellationToken,
}

#[derive(Default)]
enum Status {
    #[default]
    Idle,
    Connected(Arc<Connection>),
    Failed(Instant, Arc<Error>),
}

/// A tool that was found, and not yet called.
pub(crate) struct Call(Arc<Connection>, String);

impl Call {
    pub(crate) async fn run(self, arguments: Value) -> CallResult {
        self.0.call(&self.1, arguments).await.map_err(for_model)
    }
}

fn safe(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

impl Server {
    /// What all its tools' names begin with, however they are shortened.
    fn prefix(&self) -> String {
        format!("{:.55}", format!("mcp__{}__", safe(&self.name)))
    }

    /// A name that model APIs accept. One that had to change gets a hash, so that it stays distinct.
    fn tool_name(&self, tool: &str) -> String {
        let name = format!("mcp__{}__{}", safe(&self.name), safe(tool));
        if name.len() <= MAX_NAME && safe(tool) == tool {
            return name;
        }
        format!("{name:.55}_{}", &state::key(&[&self.name, tool])[..8])
    }

    /// The connection, made anew if the server has gone.
    async fn connect(&self, tools: &Tools) -> Result<Arc<Connection>> {
        let mut status = self.status.lock().await;
        match &*status {
            Status::Connected(connection) if connection.is_alive() => return Ok(connection.clone()),
            Status::Failed(at, fault) if at.elapsed() < RETRY_AFTER => {
                return Err(Error::Remembered(fault.clone()));
            }
            _ => {}
        }
        match self.open(tools).await {
            Ok(connection) => {
                let connection = Arc::new(connection);
                *status = Status::Connected(connection.clone());
                Ok(connection)
            }
            Err(cause) => {
                let fault =
                    McpError::Unavailable { server: self.name.clone(), cause: cause.into() };
                tracing::warn!("{fault}");
                let fault = Arc::new(Error::from(fault));
                // Trouble with this machine says nothing about the server.
                *status = match fault.fixed_by() {
                    FixedBy::Model => Status::Failed(Instant::now(), fault.clone()),
                    FixedBy::Operator | FixedBy::Waiting => Status::Idle,
                };
                Err(Error::Remembered(fault))
            }
        }
    }

    async fn open(&self, tools: &Tools) -> Result<Connection> {
        let entry = self.entry.as_ref().map_err(|fault| Error::Remembered(fault.clone()))?;
        let opened = self.shut_down.run_until_cancelled(Connection::open(tools, entry)).await;
        opened.ok_or(McpError::ShutDown)?
    }

    async fn tools(&self, tools: &Tools) -> Vec<Tool> {
        let mut connected = self.connect(tools).await;
        // A run is offered its tools only once, so a shortage is waited out here.
        for _ in 0..SHORTAGE_TRIES {
            if !connected.as_ref().is_err_and(Error::is_transient) {
                break;
            }
            tokio::time::sleep(SHORTAGE_PAUSE).await;
            connected = self.connect(tools).await;
        }
        let Ok(connection) = connected else { return Vec::new() };
        let offer = |tool: &rmcp::model::Tool| {
            let description =
                text::clip(tool.description.as_deref().unwrap_or_default(), MAX_DESCRIPTION);
            let mut schema = (*tool.input_schema).clone();
            // Some model APIs refuse a schema without these.
            schema.entry("type").or_insert("object".into());
            schema.entry("properties").or_insert(serde_json::json!({}));
            // A server's claim that a tool only reads is not a reason to skip approval.
            text::tool(&self.tool_name(&tool.name), Access::Execute, &description, schema.into())
        };
        connection.tools.iter().map(offer).collect()
    }

    async fn shutdown(&self) {
        self.shut_down.cancel();
        let status = std::mem::take(&mut *self.status.lock().await);
        if let Status::Connected(connection) = status {
            connection.close().await;
        }
    }
}

impl Servers {
    pub(crate) fn new(config: McpConfig) -> Self {
        let server = |(name, entry): (String, Result<ServerConfig>)| Server {
            name,
            entry: entry.map_err(Arc::new),
            status: Mutex::default(),
            shut_down: CancellationToken::new(),
        };
        Self(config.entries().map(server).collect())
    }

    pub(crate) async fn tools(&self, tools: &Tools) -> Vec<Tool> {
        let mut all = join_all(self.0.iter().map(|server| server.tools(tools))).await.concat();
        all.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        all.dedup_by(|a, b| a.spec.name == b.spec.name);
        all
    }

    pub(crate) async fn find(&self, tools: &Tools, name: &str) -> Result<Option<Call>> {
        let mut fault = None;
        for server in self.0.iter().filter(|server| name.starts_with(&server.prefix())) {
            match server.connect(tools).await {
                Ok(connection) => {
                    let tool =
                        connection.tools.iter().find(|it| server.tool_name(&it.name) == name);
                    if let Some(tool) = tool.map(|tool| tool.name.to_string()) {
                        return Ok(Some(Call(connection, tool)));
                    }
                }
                Err(unavailable) => fault = Some(unavailable),
            }
        }
        fault.map_or(Ok(None), Err)
    }

    pub(crate) async fn shutdown(&self) {
        join_all(self.0.iter().map(Server::shutdown)).await;
    }
}

impl Tools {
    /// Starts every MCP server that is not running, and says which are unavailable and why.
    pub async fn check_mcp(&self) -> Vec<String> {
        let connected = join_all(self.0.mcp.0.iter().map(|server| server.connect(self))).await;
        connected.into_iter().filter_map(Result::err).map(|error| error.to_string()).collect()
    }
}
