//! JSON-RPC, one message to a line.

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

const MAX_LINE: u64 = 32 << 20;
/// Past this many unread messages, the other side has to wait.
const BACKLOG: usize = 64;
const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Debug)]
pub(crate) enum Message {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, result: Result<Value, RpcError> },
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RpcError {
    pub(crate) code: i64,
    pub(crate) message: String,
    pub(crate) data: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    id: Option<Value>,
    method: Option<String>,
    params: Value,
    result: Value,
    error: Option<RpcError>,
}

fn parse(line: &[u8]) -> Option<Message> {
    let Line { id, method, params, result, error } = serde_json::from_slice(line).ok()?;
    Some(match (id, method) {
        (Some(id), Some(method)) => Message::Request { id, method, params },
        (None, Some(method)) => Message::Notification { method, params },
        (Some(id), None) => Message::Response { id, result: error.map_or(Ok(result), Err) },
        (None, None) => return None,
    })
}

/// Reads until the pipe closes, or a line is too long.
pub(crate) fn read(pipe: impl AsyncRead + Send + Unpin + 'static) -> mpsc::Receiver<Message> {
    let (sender, messages) = mpsc::channel(BACKLOG);
    tokio::spawn(async move {
        let mut pipe = BufReader::new(pipe);
        loop {
            let mut line = Vec::new();
            let Ok(1..) = (&mut pipe).take(MAX_LINE).read_until(b'\n', &mut line).await else {
                return;
            };
            if line.len() as u64 == MAX_LINE {
                tracing::warn!("an agent sent a message of over {} MiB", MAX_LINE >> 20);
                return;
            }
            // The pipe is drained even with no reader, so that the other side can exit in order.
            match parse(&line) {
                Some(message) => _ = sender.send(message).await,
                None => tracing::debug!("an agent printed a line that is not JSON-RPC"),
            }
        }
    });
    messages
}

/// Writes messages in order. The pipe closes once every clone is dropped.
#[derive(Clone, Debug)]
pub(crate) struct Writer(mpsc::UnboundedSender<Value>);

impl Writer {
    pub(crate) fn new(mut pipe: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        let (sender, mut messages) = mpsc::unbounded_channel::<Value>();
        tokio::spawn(async move {
            while let Some(message) = messages.recv().await {
                if pipe.write_all(format!("{message}\n").as_bytes()).await.is_err() {
                    return;
                }
            }
        });
        Self(sender)
    }

    /// That the other side has gone shows where its messages are read.
    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let _ = self.0.send(message);
    }

    pub(crate) fn request(&self, id: u64, method: &str, params: Value) {
        self.send(json!({"id": id, "method": method, "params": params}));
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    pub(crate) fn respond(&self, id: &Value, result: Value) {
        self.send(json!({"id": id, "result": result}));
    }

    pub(crate) fn refuse_method(&self, id: &Value) {
        let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
        self.send(json!({"id": id, "error": error}));
    }
}
