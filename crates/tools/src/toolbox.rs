//! Every tool of one workspace.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use homing_agent::tool::{Access, Caller, Closed, Tool, ToolError, Toolbox, Workbench};

use crate::command::scripts;
use crate::command::session::{self, ToolSessions};
use crate::error::{Context, blocking};
use crate::files::{self, Root};
use crate::process::{Holder, Processes};
use crate::sandbox::Sandbox;
use crate::state::{self, State};
use crate::workbench::Bench;
use crate::workspace::claims::Claims;
use crate::workspace::git::GitState;
use crate::workspace::lock::FileLock;
use crate::workspace::rewind;
use crate::workspace::worktree::Worktrees;
use crate::{Config, Error, shell};

/// What [`Tools`] is built from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The folder that agents work in.
    pub workspace: PathBuf,
    /// Holds process records, temporary folders, checkpoints and worktrees. It is made when first
    /// needed, and several workspaces and processes may share it.
    pub state: PathBuf,
    /// The store, if it is a folder. No tool may read or write it.
    pub store: Option<PathBuf>,
    /// Names of environment variables that no started program inherits.
    pub secrets: Vec<String>,
    /// The sections of `homing.toml`, which the caller trusts.
    pub config: Config,
    /// The servers of `.mcp.json`, if the caller trusts that file.
    #[cfg(feature = "mcp")]
    pub mcp: crate::McpConfig,
}

impl Options {
    /// Options with no store, secrets or configured tools.
    pub fn new(workspace: impl Into<PathBuf>, state: impl Into<PathBuf>) -> Self {
        Self {
            workspace: workspace.into(),
            state: state.into(),
            store: None,
            secrets: Vec::new(),
            config: Config::default(),
            #[cfg(feature = "mcp")]
            mcp: crate::McpConfig::default(),
        }
    }
}

/// The tools of one workspace. Clones share everything, write claims included, so a process should
/// have one for each workspace.
#[derive(Clone)]
pub struct Tools(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) root: Arc<Root>,
    pub(crate) state: State,
    pub(crate) config: Config,
    pub(crate) sandbox: Sandbox,
    pub(crate) processes: Processes,
    pub(crate) sessions: ToolSessions,
    pub(crate) claims: Arc<Claims>,
    pub(crate) writers: Mutex<Weak<FileLock>>,
    /// Held while script hashes are written.
    pub(crate) recording: Mutex<()>,
    pub(crate) git: GitState,
    pub(crate) worktrees: Worktrees,
    #[cfg(feature = "mcp")]
    pub(crate) mcp: crate::mcp::Servers,
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tools").field(&self.0.root.path()).finish()
    }
}

fn real(path: &Path) -> Result<PathBuf, String> {
    std::path::absolute(path).and_then(|it| files::resolve(Path::new("/"), &it)).cannot("use", path)
}

fn log(faults: Vec<String>) {
    for fault in faults {
        tracing::warn!(%fault, "cleanup is incomplete");
    }
}

impl Tools {
    /// Opens the workspace. Nothing is written or started.
    pub fn new(options: Options) -> Result<Self, Error> {
        if let Some(problem) = options.config.validate().first() {
            return Err(problem.to_string().into());
        }
        let state = State(real(&options.state)?);
        let mut private: Vec<_> =
            options.store.as_deref().map(real).into_iter().collect::<Result<_, _>>()?;
        if !private.iter().any(|store| state.0.starts_with(store)) {
            private.push(state.0.clone());
        }
        let root = Arc::new(Root::open(&options.workspace, &private)?);
        Ok(Self(Arc::new(Shared {
            sandbox: Sandbox::new(&options.config.sandbox, root.path(), private),
            processes: Processes::new(state.clone(), options.secrets),
            root,
            state,
            config: options.config,
            sessions: ToolSessions::default(),
            claims: Arc::default(),
            writers: Mutex::default(),
            recording: Mutex::default(),
            git: GitState::default(),
            worktrees: Worktrees::default(),
            #[cfg(feature = "mcp")]
            mcp: crate::mcp::Servers::new(options.mcp),
        })))
    }

    /// What to tell a user who allows the shell: that there is no sandbox, or that it does not
    /// protect the store.
    pub fn warnings(&self) -> Vec<String> {
        self.0.sandbox.warnings(self.0.root.path())
    }

    /// For start-up: ends the processes and removes the folders of owners that are dead, and
    /// finishes a rewind that was cut short. Faults are logged.
    pub async fn recover(&self) {
        log(self.0.processes.release_orphans().await);
        if rewind::plan_path(self).exists() {
            log(self.register_writer().await.err().iter().map(Error::to_string).collect());
        }
    }

    /// For exit: stops the MCP servers for good, and whatever else this process still has running.
    pub async fn shutdown(&self) {
        #[cfg(feature = "mcp")]
        self.0.mcp.shutdown().await;
        session::stop(self, |_| true).await;
    }

    /// Removes what is kept for a deleted tree. Branches stay, and so do worktrees that may hold
    /// work, whose paths it gives.
    pub async fn forget(&self, incarnation: &str) -> Result<Vec<PathBuf>, Error> {
        // An unfinished rewind may need the tree's checkpoints.
        if rewind::plan_path(self).exists() {
            self.register_writer().await?;
        }
        self.sweep(incarnation, true).await;
        // The tree may have come from a copy of a store, and be at work in the original.
        let (faults, in_use) = self.0.processes.release_dead(incarnation).await;
        log(faults);
        if in_use {
            return Err("another process is running a copy of it".to_owned().into());
        }
        let (tools, incarnation) = (self.clone(), incarnation.to_owned());
        blocking(move || {
            let folder = tools.0.state.tree(&incarnation);
            state::remove_folder(&folder).cannot("remove", &folder)?;
            Ok(tools.prune_worktrees(&incarnation)?)
        })
        .await
    }

    pub(crate) fn workspace_state(&self) -> PathBuf {
        self.0.state.workspace(self.0.root.path())
    }
}

#[async_trait]
impl Toolbox for Tools {
    async fn tools(&self) -> Vec<Tool> {
        let mut tools = files::tools();
        tools.push(shell::tool());
        tools.extend(self.0.config.tools.iter().map(|(name, config)| config.tool(name)));
        #[cfg(feature = "mcp")]
        tools.extend(self.0.mcp.tools(self).await);
        tools
    }

    fn access(&self, tool: &str) -> Access {
        self.0.config.tools.get(tool).map_or(Access::Execute, |config| config.tool(tool).access)
    }

    fn needs_close(&self, tool: &str) -> bool {
        tool == shell::NAME || self.0.config.tools.contains_key(tool)
    }

    async fn open(&self, caller: Caller) -> Result<Box<dyn Workbench>, ToolError> {
        let place = self.place(caller).await.map_err(ToolError::Model)?;
        Ok(Box::new(Bench::new(self.clone(), place)))
    }

    async fn head(&self, caller: &Caller) -> Result<Option<String>, ToolError> {
        self.head_for(caller).await.map_err(ToolError::Model)
    }

    fn workspace_head(&self) -> Result<Option<String>, ToolError> {
        self.head_blocking().map_err(ToolError::Model)
    }

    async fn forget(&self, incarnation: &str) {
        if let Err(error) = Tools::forget(self, incarnation).await {
            tracing::warn!("not all the checkpoints of a deleted tree were removed: {error}");
        }
    }

    async fn close(&self, caller: &Caller) -> Closed {
        let (holder, mut closed) = (Holder::of(caller), Closed::default());
        session::stop(self, |it| *it == holder).await;
        let mut faults = self.0.processes.release(&holder).await;
        if caller.worktree.as_ref() == Some(&caller.session) {
            faults.extend(self.close_worktree(caller, &mut closed).await.err());
        }
        match scripts::recorded(self, &holder) {
            Ok(hashes) if hashes.is_empty() => {}
            Ok(hashes) => {
                drop(closed.details.insert("scripts".to_owned(), serde_json::json!(hashes)))
            }
            Err(fault) => faults.push(fault),
        }
        closed.failure = (!faults.is_empty()).then(|| faults.join("; "));
        closed
    }

    async fn sweep(&self, incarnation: &str, only_own: bool) {
        session::stop(self, |it| it.incarnation == incarnation).await;
        log(self.0.processes.release_tree(incarnation, only_own).await);
        self.0.worktrees.forget(&self.0.state.worktrees(incarnation));
    }
}
