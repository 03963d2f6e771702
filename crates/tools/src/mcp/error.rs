//! What can go wrong with an MCP server.

use std::time::Duration;

use crate::error::FixedBy;
use crate::{Error, text};

/// Why an MCP server cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum McpError {
    #[error("invalid MCP config: {0}")]
    Config(serde_json::Error),
    #[error("invalid MCP config: {0}")]
    Encoding(homing_agent::text::Malformed),
    #[error("its entry is invalid: {0}")]
    Entry(serde_json::Error),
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
    #[error("it did not answer within {} seconds", .0.as_secs())]
    Silent(Duration),
    #[error("{cause}{}", text::on_next_line(.stderr))]
    Program { cause: Box<McpError>, stderr: String },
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
}

/// Why a call to a connected server gave no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error("invalid arguments: give an object")]
    NotAnObject,
    #[error("the server's answer was not a tool result")]
    WrongAnswer,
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
