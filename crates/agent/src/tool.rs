//! What the loop needs from the tools that touch the world.

mod arguments;
mod no_workspace;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use homing_domain::SessionId;
use homing_runtime::RunError;
use serde_json::Value;

pub use self::arguments::{parse_arguments, schema_of};
pub use self::no_workspace::NoWorkspace;
pub use crate::access::Access;
use crate::permissions::{PathRules, Permission};

/// Why a tool or a program gave no result, by who can put that right.
///
/// It is not a [`std::error::Error`] on purpose: `?` turns any of those into a failed session,
/// whereas this one waits, pauses or fails, as its variant says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToolError {
    /// A model can. It gets this as the call's result; where there is no call, the session fails
    /// and its parent gets it.
    Model(String),
    /// The operator can, and this names the cause and the next step. The session pauses.
    NeedsOperator(String),
    /// It should pass. The session waits on a durable timer, and pauses after `max_retries`.
    Transient(String),
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Model(text) | Self::NeedsOperator(text) | Self::Transient(text)) = self;
        f.write_str(text)
    }
}

#[doc(hidden)]
impl From<ToolError> for RunError {
    fn from(error: ToolError) -> Self {
        match error {
            ToolError::Model(cause) => Self::fail(cause),
            ToolError::NeedsOperator(reason) => Self::pause(reason),
            ToolError::Transient(reason) => Self::retry(reason, None),
        }
    }
}

/// Work that has what it needs from the machine, and has had no effect yet.
///
/// A call whose start is committed is never repeated. So whatever can run short is taken before
/// that commit, while the call can still wait. Dropping this gives it all back.
#[must_use = "nothing happens until it is started"]
pub struct Prepared<T>(BoxFuture<'static, T>);

impl<T> Prepared<T> {
    /// `work` is first polled by [`Prepared::start`].
    pub fn new(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Box::pin(work))
    }

    /// Does the work. Dropping the future begins to stop whatever it started.
    pub async fn start(self) -> T {
        self.0.await
    }
}

/// A tool's text for the model, or why there is none.
pub type CallResult = Result<String, ToolError>;

/// A tool as a model sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolSpec {
    /// Matches `[A-Za-z0-9_-]{1,64}`.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// A JSON Schema of its arguments, which are an object.
    pub parameters: Value,
}

/// A tool on offer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    /// What the model sees.
    pub spec: ToolSpec,
    /// What it can do.
    pub access: Access,
}

/// Who is using the tools, and within what bounds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The session.
    pub session: SessionId,
    /// Tells this tree from an earlier one of the same name.
    pub incarnation: String,
    /// The session's assignment, counted from 1.
    pub assignment: u32,
    /// Where it may write, relative to its workspace. `None` is everywhere in it.
    pub write_paths: Option<Vec<PathBuf>>,
    /// The session whose git worktree is the workspace: this one or an ancestor.
    pub worktree: Option<SessionId>,
    /// The commit that this worktree starts from. Older trees have one for the whole tree instead.
    pub base: Option<String>,
}

/// One use of a tool. Permission was checked by the caller.
#[derive(Clone, Debug)]
pub struct Invocation<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// The model's arguments: an object, not yet checked against the schema.
    pub arguments: Value,
    /// The turn that made the call, counted from 1 across the whole tree.
    pub turn: u64,
    /// What a file tool may touch. It judges its path again, since a link may have changed.
    pub paths: PathRules,
}

/// What closing an assignment's resources gave.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Closed {
    /// Facts for the outcome, such as a branch and its diffstat.
    pub details: BTreeMap<String, Value>,
    /// What could not be cleaned up, for the log.
    pub failure: Option<String>,
}

/// Every tool of a workspace.
#[async_trait]
pub trait Toolbox: Send + Sync {
    /// Whether there are files to work on. If not, models are told nothing of paths or worktrees.
    fn has_workspace(&self) -> bool {
        true
    }

    /// The tools on offer, in a stable order.
    async fn tools(&self) -> Vec<Tool>;

    /// What a tool that is not built in can do, found without starting any server.
    fn access(&self, tool: &str) -> Access;

    /// What other programs call a tool, where that is not its name here. Rules match these too.
    fn other_names(&self, _tool: &str) -> Vec<String> {
        Vec::new()
    }

    /// Whether using this tool can leave something that `close` must remove.
    fn needs_close(&self, tool: &str) -> bool;

    /// Prepares for one run, making the caller's worktree if it is missing. What the run claims is
    /// released when the result is dropped.
    async fn open(&self, caller: Caller) -> Result<Box<dyn Workbench>, ToolError>;

    /// Where the caller works, unless that is a worktree which is not there. It changes nothing, so
    /// it is safe while another process runs the caller.
    async fn find_folder(&self, caller: &Caller) -> Option<Arc<dyn Folder>>;

    /// The latest commit where the caller works, if that is a repository with one.
    async fn head(&self, caller: &Caller) -> Result<Option<String>, ToolError>;

    /// The same for the workspace. It blocks, since a root is defined without `await`.
    fn workspace_head(&self) -> Result<Option<String>, ToolError>;

    /// What the session's background command has printed, while that runs in this process.
    fn output_so_far(&self, _incarnation: &str, _session: &SessionId) -> Option<String> {
        None
    }

    /// Stops and removes what the assignment opened, also in an earlier process. May be repeated.
    async fn close(&self, caller: &Caller) -> Closed;

    /// Ends the processes of the tree with this incarnation and removes its temporary folders: all of
    /// them, or `only_own` if the tree may have a new owner already. Worktrees stay.
    async fn sweep(&self, incarnation: &str, only_own: bool);

    /// Removes all that is kept for a deleted tree, and logs what has to stay. May be repeated.
    async fn forget(&self, incarnation: &str);
}

/// The workspace or worktree that a file tool's paths start from.
pub trait Folder: Send + Sync {
    /// What the rules make of the file that a model's path leads to.
    fn judge(&self, path: &str, rules: &PathRules) -> Permission;

    /// Whether the file tools could reach this path at all, whatever the rules say.
    fn can_read(&self, _path: &str) -> bool {
        false
    }

    /// Whether they could change it, for a caller with these write paths.
    fn can_write(&self, _path: &str, _write_paths: Option<&[PathBuf]>) -> bool {
        false
    }
}

/// The tools as one run holds them.
#[async_trait]
pub trait Workbench: Send + Sync {
    /// Where the run works.
    fn folder(&self) -> &dyn Folder;

    /// Gets a call ready. After an error it has had no effect. Calls may overlap.
    async fn prepare(&self, invocation: Invocation<'_>) -> Result<Prepared<CallResult>, ToolError>;

    /// Prepares a call and starts it at once.
    async fn call(&self, invocation: Invocation<'_>) -> CallResult {
        self.prepare(invocation).await?.start().await
    }
}

/// A program that the user configured: a command agent, a program agent or a check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The program and its arguments. No shell reads them.
    pub argv: Vec<String>,
    /// Its standard input.
    pub stdin: Option<String>,
    /// Extra environment variables.
    pub env: Vec<(String, String)>,
    /// More of them, in which `${VAR}` is still to be expanded.
    pub configured: BTreeMap<String, String>,
    /// Whether it runs in the shell's sandbox.
    pub sandboxed: bool,
    /// When to stop it, which counts as its failure.
    pub timeout: Option<Duration>,
}

/// What a program gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    /// How it ended, such as "exited with code 1", unless it succeeded.
    pub failure: Option<String>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// Runs programs where a session works.
#[async_trait]
pub trait Programs: Send + Sync {
    /// Gets one ready to run to its end. After an error it has not run. Either way the caller then
    /// needs [`Toolbox::close`].
    async fn prepare(
        &self,
        caller: &Caller,
        launch: Launch,
    ) -> Result<Prepared<Finished>, ToolError>;
}
