//! Opening the tools of one workspace, and offering them to the loop.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use homing_agent::tool::{Access, Caller, Closed, Folder, Tool, ToolError, Toolbox, Workbench};
use homing_domain::SessionId;
use tokio::time::{Instant, sleep};

use crate::built_in::BuiltIn;
use crate::command::scripts;
use crate::command::session::{self, ToolSessions};
use crate::error::{Context, Result};
use crate::files::{self, Root};
use crate::fixed_by::FixedBy;
use crate::live_outputs::LiveOutputs;
use crate::placeholders::Placeholders;
use crate::process::{Holder, Processes};
use crate::sandbox::Sandbox;
use crate::shared::{Shared, Tools, log_cleanup_faults};
use crate::shell::Shell;
use crate::state::{State, StoreAddress};
use crate::workbench::{Bench, built_in_tools};
use crate::workspace::worktree::{MergeChild, Worktrees};
use crate::workspace::{GitState, rewind};
use crate::{Config, Error};

/// How long a cleanup waits for a shortage to pass: half of what the runtime gives it.
const CLOSE_PATIENCE: Duration = Duration::from_secs(300);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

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
    /// Or else a name that tells its database from every other, with no password in it.
    pub database: Option<String>,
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
            database: None,
            secrets: Vec::new(),
            config: Config::default(),
            #[cfg(feature = "mcp")]
            mcp: crate::McpConfig::default(),
        }
    }
}

fn real(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).and_then(|it| files::resolve(Path::new("/"), &it)).cannot("use", path)
}

impl Tools {
    /// Opens the workspace. Nothing is written or started.
    pub fn new(options: Options) -> Result<Self> {
        if let Some(problem) = options.config.validate().into_iter().next() {
            return Err(Error::Config(problem));
        }
        let state = State(real(&options.state)?);
        let store_folder = options.store.as_deref().map(real).transpose()?;
        let mut private = Vec::from_iter(store_folder.clone());
        let database = options.database.map(StoreAddress::Database);
        if !private.iter().any(|store| state.0.starts_with(store)) {
            private.push(state.0.clone());
        }
        let root = Arc::new(Root::open(&options.workspace, &private)?);
        Ok(Self(Arc::new(Shared {
            sandbox: Sandbox::new(&options.config.sandbox, root.path(), private),
            placeholders: Placeholders::default(),
            processes: Processes::new(state.clone(), options.secrets),
            root,
            state,
            store: store_folder.map(StoreAddress::Folder).or(database),
            config: options.config,
            sessions: ToolSessions::default(),
            live_outputs: LiveOutputs::default(),
            claims: Arc::default(),
            writers: Mutex::default(),
            recording: Mutex::default(),
            git: GitState::default(),
            worktrees: Worktrees::default(),
            #[cfg(feature = "mcp")]
            mcp: crate::mcp::Servers::new(&options.mcp),
        })))
    }

    /// What to tell a user who allows the shell: that there is no sandbox, or that it does not
    /// protect the store.
    pub fn warnings(&self) -> Vec<String> {
        self.0.sandbox.warnings(self.0.root.path())
    }

    /// For start-up: ends the processes and removes the temporary files of owners that are dead,
    /// and finishes a rewind that was cut short. Faults are logged.
    pub async fn recover(&self) {
        log_cleanup_faults(self.0.processes.release_orphans().await);
        if rewind::plan_path(self).exists() {
            log_cleanup_faults(self.register_writer().await.err());
        }
    }

    /// For exit: stops the MCP servers for good, and whatever else this process still has running.
    pub async fn shutdown(&self) {
        #[cfg(feature = "mcp")]
        self.0.mcp.shutdown().await;
        session::stop(self, |_| true).await;
    }

    /// One try at closing an assignment. Gives the faults, none of which holds up the rest.
    async fn try_close(&self, caller: &Caller, closed: &mut Closed) -> Vec<Error> {
        let holder = Holder::of(caller);
        session::stop(self, |it| *it == holder).await;
        let mut faults = self.0.processes.release(&holder).await;
        #[cfg(feature = "mcp")]
        faults.extend(self.0.mcp.close_worktree(self, caller, closed).await);
        // While its processes may be running, a worktree is not ready to be saved.
        if faults.iter().any(Error::is_transient) {
            return faults;
        }
        if caller.worktree.as_ref() == Some(&caller.session) {
            faults.extend(self.close_worktree(caller, closed).await.err());
        }
        match scripts::recorded(self, &holder) {
            Ok(hashes) if hashes.is_empty() => {}
            Ok(hashes) => {
                closed.details.insert("scripts".to_owned(), serde_json::json!(hashes));
            }
            Err(fault) => faults.push(fault),
        }
        faults
    }
}

/// A git that cannot work here is no reason to fail a parent. Its child will meet it, and say so.
fn base_from(head: Result<Option<String>>) -> Result<Option<String>, ToolError> {
    match head {
        Err(error) if error.fixed_by() == FixedBy::Model => Ok(None),
        head => Ok(head?),
    }
}

#[async_trait]
impl Toolbox for Tools {
    async fn tools(&self) -> Vec<Tool> {
        let mut tools = built_in_tools();
        if self.is_in_repository() && !self.0.config.tools.contains_key(MergeChild::NAME) {
            tools.push(MergeChild::tool());
        }
        tools.extend(self.0.config.tools.iter().map(|(name, config)| config.tool(name)));
        #[cfg(feature = "mcp")]
        tools.extend(self.0.mcp.tools(self).await);
        tools
    }

    fn access(&self, tool: &str) -> Access {
        match self.0.config.tools.get(tool) {
            Some(config) => config.tool(tool).access,
            None if tool == MergeChild::NAME => MergeChild::ACCESS,
            None => Access::Execute,
        }
    }

    #[cfg(feature = "mcp")]
    fn other_names(&self, tool: &str) -> Vec<String> {
        self.0.mcp.other_names(tool)
    }

    fn needs_close(&self, tool: &str) -> bool {
        tool == Shell::NAME || self.0.config.tools.contains_key(tool)
    }

    async fn open(&self, caller: Caller) -> Result<Box<dyn Workbench>, ToolError> {
        let place = self.place(caller).await?;
        Ok(Box::new(Bench::new(self.clone(), place)))
    }

    async fn find_folder(&self, caller: &Caller) -> Option<Arc<dyn Folder>> {
        match &caller.worktree {
            None => Some(self.0.root.clone()),
            Some(session) => Some(Arc::new(self.find_worktree(caller, session).await.ok()?)),
        }
    }

    async fn head(&self, caller: &Caller) -> Result<Option<String>, ToolError> {
        base_from(self.head_for(caller).await)
    }

    fn workspace_head(&self) -> Result<Option<String>, ToolError> {
        base_from(self.head_blocking())
    }

    fn output_so_far(&self, incarnation: &str, session: &SessionId) -> Option<String> {
        self.0.live_outputs.read(incarnation, session)
    }

    async fn forget(&self, incarnation: &str) {
        match Tools::forget(self, incarnation).await {
            Ok(kept) => {
                for path in kept {
                    let path = path.display();
                    tracing::warn!("a deleted tree's worktree may hold work, and was kept: {path}");
                }
            }
            Err(error) => {
                tracing::warn!("not all the checkpoints of a deleted tree were removed: {error}");
            }
        }
    }

    /// A failure here fails work that is done, so a shortage is waited out.
    async fn close(&self, caller: &Caller) -> Closed {
        let deadline = Instant::now() + CLOSE_PATIENCE;
        let mut pause = FIRST_PAUSE;
        loop {
            let mut closed = Closed::default();
            let faults = self.try_close(caller, &mut closed).await;
            if !faults.iter().any(Error::is_transient) || Instant::now() >= deadline {
                let faults: Vec<String> = faults.iter().map(Error::to_string).collect();
                closed.failure = (!faults.is_empty()).then(|| faults.join("; "));
                return closed;
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn sweep(&self, incarnation: &str, only_own: bool) {
        #[cfg(feature = "mcp")]
        self.0.mcp.sweep(incarnation).await;
        session::stop(self, |it| it.incarnation == incarnation).await;
        log_cleanup_faults(self.0.processes.release_tree(incarnation, only_own).await);
        self.0.worktrees.forget(&self.0.state.worktrees(incarnation));
    }
}
