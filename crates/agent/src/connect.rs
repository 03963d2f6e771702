//! What the runner needs in order to talk with a program while it runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;

use crate::tool::{Caller, ToolError};

/// Where a session's program runs.
#[derive(Clone, Debug)]
pub struct Site {
    /// The workspace or worktree.
    pub folder: PathBuf,
    /// A temporary folder of the session's, which only this user can enter.
    pub private: PathBuf,
}

/// A program to start. It runs in no sandbox.
#[derive(Clone, Debug)]
pub struct Invocation<'a> {
    /// The program and its arguments. No shell reads them.
    pub argv: &'a [String],
    /// The user's variables, in which `${VAR}` is still to be expanded.
    pub configured: &'a BTreeMap<String, String>,
    /// Variables that replace those.
    pub env: Vec<(String, String)>,
}

/// A program that is running.
pub struct Connection {
    /// Its standard input.
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    /// Its standard output.
    pub output: Box<dyn AsyncRead + Send + Unpin>,
    /// Dropping this ends it, with all that it has started.
    pub stop: oneshot::Sender<()>,
    /// Once all of those are gone, how it ended and what it wrote to standard error.
    pub ended: oneshot::Receiver<String>,
}

/// Starts programs that last. The caller needs [`Toolbox::close`](crate::tool::Toolbox::close)
/// afterwards.
#[async_trait]
pub trait Connector: Send + Sync {
    /// Ends every process that the caller's earlier program left, here or under a dead owner. After
    /// an error, one may still be running.
    async fn clear_site(&self, caller: &Caller) -> Result<Site, ToolError>;

    /// Starts one where the caller works.
    async fn connect(
        &self,
        caller: &Caller,
        invocation: Invocation<'_>,
    ) -> Result<Connection, ToolError>;
}
