//! What can go wrong with an MCP server.

use std::time::Duration;

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use crate::fixed_by::FixedBy;
use crate::{Error, text};

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;

/// Why an MCP server cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum McpError {
    #[error("invalid MCP config: {0}")]
    Config(serde_json::Error),
    #[error("invalid MCP config: {0}")]
    Encoding(homing_agent::text::Malformed),
    #[error("its entry is invalid: .mcp.json:{line}: `{key}` must be {expected}")]
    Entry { line: usize, key: String, expected: &'static str },
    #[error("the old SSE transport is not supported: use its `http` address")]
    OldTransport,
    #[error("give it a `command` (type `stdio`) or a `url` (type `http`)")]
    NoTransport,
    #[error("the header {0} is invalid")]
    Header(String),
    #[error("its `url` is invalid: {0}")]
    Url(<reqwest::Url as std::str::FromStr>::Err),
    /// Only the deepest cause is kept, since the others may quote a key.
    #[error("{0}")]
    Connection(String),
    /// The server is there, and turned the first message down.
    #[error("{0}")]
    Refused(String),
    #[error("its list of tools is malformed: {0}")]
    NotAList(serde_json::Error),
    #[error("its list of tools goes on for more than {0} pages")]
    EndlessList(usize),
    #[error("it did not answer within {} seconds", .0.as_secs())]
    Silent(Duration),
    #[error("{cause}{}", text::on_next_line(.stderr))]
    Program { cause: Box<McpError>, stderr: String },
    #[error("{0} in the worktree differs from the main checkout's")]
    ChangedInWorktree(String),
    #[error("it was shut down")]
    ShutDown,
    #[error("the MCP server {server} is unavailable: {cause}")]
    Unavailable { server: String, cause: Box<Error> },
}

impl McpError {
    /// A server that is down holds up no session: its agents do without it.
    pub(crate) fn fixed_by(&self) -> FixedBy {
        match self {
            Self::Config(_) | Self::Encoding(_) => FixedBy::Operator,
            Self::Unavailable { cause, .. } => cause.fixed_by(),
            _ => FixedBy::Model,
        }
    }

    pub(super) fn is_refusal(&self) -> bool {
        match self {
            Self::Program { cause, .. } => cause.is_refusal(),
            other => matches!(other, Self::Refused(_)),
        }
    }
}

/// The deepest cause of an error. The layers above it name rmcp's types, and the server's address,
/// which may hold a key.
pub(super) fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    if let Some(ClientInitializeError::TransportError { error, .. }) = error.downcast_ref() {
        return cause(&*error.error);
    }
    if let Some(ServiceError::TransportSend(error)) = error.downcast_ref() {
        return cause(&*error.error);
    }
    if let Some(HttpError::Client(error)) = error.downcast_ref() {
        return cause(error);
    }
    let text = error.source().map_or_else(|| error.to_string(), cause);
    text::clip(text.split(" for url (").next().unwrap_or_default(), 2000)
}

/// Why a call to a connected server gave no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error("invalid arguments: give an object")]
    NotAnObject,
    #[error("the server's answer was not a tool result")]
    WrongAnswer,
    #[error("the server asked for more input to finish the call, which Homing cannot give")]
    NeedsInput,
    /// The server's own words.
    #[error("{0}")]
    Reported(String),
    #[error("the server was lost ({0}), so the call may or may not have taken effect")]
    Lost(String),
    #[error(
        "the server gave no answer within {}, so the call may or may not have taken effect",
        humantime::format_duration(*.0)
    )]
    TimedOut(Duration),
}

/// Whether the server answered with an error status and no message of the protocol.
pub(super) fn is_refusal(error: &DynamicTransportError) -> bool {
    matches!(error.error.downcast_ref(), Some(HttpError::UnexpectedServerResponse(_)))
}
