//! The MCP server through which one agent's process calls Homing's tools.
//!
//! An agent starts its servers itself, so what it starts is a relay to a socket of ours. The socket
//! is all that ties a call to its session: no message names a session or a tree.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use crate::rpc::{self, Message, Writer};

pub(crate) const SERVER_NAME: &str = "homing";

/// The subcommand of the relay's program that calls [`relay`].
pub const RELAY_COMMAND: &str = "acp-relay";

/// The newest first. Listing and calling tools is the same in all of them.
const MCP_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

static RELAY_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Names the program that has [`RELAY_COMMAND`], for this whole process. By default it is `homing`.
pub fn set_relay_program(program: PathBuf) {
    let _ = RELAY_PROGRAM.set(program);
}

pub(crate) fn relay_command(socket: &Path) -> Value {
    let program = RELAY_PROGRAM.get().map_or(Path::new("homing"), PathBuf::as_path);
    json!({"command": program.to_string_lossy(), "args": [RELAY_COMMAND, socket.to_string_lossy()]})
}

/// Joins standard input and output to the socket, until the server closes it.
pub fn relay(socket: &Path) -> io::Result<()> {
    let mut from_server = std::os::unix::net::UnixStream::connect(socket)?;
    let mut to_server = from_server.try_clone()?;
    std::thread::spawn(move || {
        let _ = pass_on(&mut io::stdin(), &mut to_server);
        let _ = to_server.shutdown(Shutdown::Write);
    });
    pass_on(&mut from_server, &mut io::stdout())
}

/// Not `io::copy`, whose `splice` can hold a pipe's lock while it waits for the socket.
fn pass_on(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = [0; 16 << 10];
    while let length @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..length])?;
        to.flush()?;
    }
    Ok(())
}

/// It stops, and its socket goes, when it is dropped.
#[derive(Debug)]
pub struct ToolServer {
    socket: PathBuf,
    requests: mpsc::Receiver<ToolRequest>,
    accepting: AbortHandle,
}

/// A call that the agent waits for the result of.
#[derive(Debug)]
pub struct ToolRequest {
    /// The tool's name, which may be any text.
    pub tool: String,
    /// Its arguments, unchecked.
    pub arguments: Value,
    id: Value,
    writer: Writer,
}

impl ToolRequest {
    /// Gives the call its result.
    pub fn respond(self, text: &str, is_error: bool) {
        let result = json!({"content": [{"type": "text", "text": text}], "isError": is_error});
        self.writer.respond(&self.id, result);
    }
}

impl ToolServer {
    /// Offers tools, each a name, a description and a schema, on a socket in a private folder.
    pub fn start<'a>(
        socket: &Path,
        tools: impl Iterator<Item = (&'a str, &'a str, &'a Value)>,
    ) -> io::Result<Self> {
        let describe = |(name, description, schema): (&str, &str, &Value)| {
            // Without this, Claude Code shows its model only the name.
            let meta = json!({"anthropic/alwaysLoad": true});
            json!({"name": name, "description": description, "inputSchema": schema, "_meta": meta})
        };
        let listing = Arc::new(json!({"tools": tools.map(describe).collect::<Vec<_>>()}));
        let listener = UnixListener::bind(socket)?;
        let (sender, requests) = mpsc::channel(1);
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        connections.spawn(serve(stream, listing.clone(), sender.clone()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "an agent could not reach Homing's tools");
                        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                    }
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { socket: socket.to_owned(), requests, accepting: accepting.abort_handle() })
    }

    /// The next call. Cancel safe.
    pub async fn next(&mut self) -> Option<ToolRequest> {
        self.requests.recv().await
    }
}

impl Drop for ToolServer {
    fn drop(&mut self) {
        self.accepting.abort();
        let _ = std::fs::remove_file(&self.socket);
    }
}

async fn serve(stream: UnixStream, listing: Arc<Value>, requests: mpsc::Sender<ToolRequest>) {
    let (input, output) = stream.into_split();
    let mut messages = rpc::read(input);
    let writer = Writer::new(output);
    while let Some(message) = messages.recv().await {
        // Cancellations are passed over too: opencode sends them for calls that have succeeded.
        let Message::Request { id, method, params } = message else { continue };
        match method.as_str() {
            "initialize" => writer.respond(&id, greeting(&params)),
            "ping" => writer.respond(&id, json!({})),
            "tools/list" => writer.respond(&id, Value::clone(&listing)),
            "tools/call" => {
                let tool = params["name"].as_str().unwrap_or_default().to_owned();
                let arguments = params.get("arguments").filter(|it| !it.is_null());
                let arguments = arguments.cloned().unwrap_or_else(|| json!({}));
                let request = ToolRequest { tool, arguments, id, writer: writer.clone() };
                if requests.send(request).await.is_err() {
                    return;
                }
            }
            _ => writer.refuse_method(&id),
        }
    }
}

fn greeting(params: &Value) -> Value {
    let asked = MCP_VERSIONS.into_iter().find(|version| params["protocolVersion"] == *version);
    json!({
        "protocolVersion": asked.unwrap_or(MCP_VERSIONS[0]),
        "capabilities": {"tools": {}},
        "serverInfo": {"name": SERVER_NAME, "version": env!("CARGO_PKG_VERSION")},
    })
}
