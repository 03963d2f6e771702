//! What the loop needs from the tools that touch the world.

use std::collections::BTreeMap;
use std::path::PathBuf;

use async_trait::async_trait;
use homing_domain::SessionId;
use serde_json::Value;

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

/// What a tool can do. Anything but `Read` has side effects and is never repeated after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Changes nothing.
    Read,
    /// Changes files in the workspace.
    Write,
    /// Runs a program or calls a server.
    Execute,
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
    /// The tools on offer, in a stable order.
    async fn tools(&self) -> Vec<Tool>;

    /// What a tool that is not built in can do, found without starting any server.
    fn access(&self, tool: &str) -> Access;

    /// Whether using this tool can leave something that `close` must remove.
    fn needs_close(&self, tool: &str) -> bool;

    /// Prepares for one run, making the caller's worktree if it is missing. What the run claims is
    /// released when the result is dropped.
    async fn open(&self, caller: Caller) -> Result<Box<dyn Workbench>, String>;

    /// Stops and removes what the assignment opened, also in an earlier process. May be repeated.
    async fn close(&self, caller: &Caller) -> Closed;

    /// Ends the processes of the tree with this incarnation and removes its temporary folders: all of
    /// them, or `only_own` if the tree may have a new owner already. Worktrees stay.
    async fn sweep(&self, incarnation: &str, only_own: bool);
}

/// The tools as one run holds them.
#[async_trait]
pub trait Workbench: Send + Sync {
    /// Runs a tool. An error is text for the model. Calls may overlap, and dropping the future
    /// begins to stop whatever the call started.
    async fn call(&self, invocation: Invocation<'_>) -> Result<String, String>;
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
    /// Runs one to its end. An error means that it never ran. The caller then needs
    /// [`Toolbox::close`].
    async fn launch(&self, caller: &Caller, launch: Launch) -> Result<Finished, String>;
}
