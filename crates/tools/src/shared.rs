//! The handle to the tools of one workspace, and what its clones share.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use crate::command::session::ToolSessions;
use crate::files::Root;
use crate::live_outputs::LiveOutputs;
use crate::placeholders::Placeholders;
use crate::process::Processes;
use crate::sandbox::Sandbox;
use crate::state::{State, StoreAddress};
use crate::workspace::claims::Claims;
use crate::workspace::worktree::Worktrees;
use crate::workspace::{FileLock, GitState};
use crate::{Config, Error};

/// The tools of one workspace. Clones share everything, write claims included, so a process should
/// have one for each workspace.
#[derive(Clone)]
pub struct Tools(pub(crate) Arc<Shared>);

impl Tools {
    pub(crate) fn workspace_state(&self) -> PathBuf {
        self.0.state.workspace(self.0.root.path())
    }
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tools").field(&self.0.root.path()).finish()
    }
}

pub(crate) struct Shared {
    pub(crate) root: Arc<Root>,
    pub(crate) state: State,
    pub(crate) store: Option<StoreAddress>,
    pub(crate) config: Config,
    pub(crate) sandbox: Sandbox,
    pub(crate) placeholders: Placeholders,
    pub(crate) processes: Processes,
    pub(crate) sessions: ToolSessions,
    pub(crate) live_outputs: LiveOutputs,
    pub(crate) claims: Arc<Claims>,
    pub(crate) writers: Mutex<Weak<FileLock>>,
    /// Held while script hashes or warnings are recorded for an outcome.
    pub(crate) recording: Mutex<()>,
    pub(crate) git: GitState,
    pub(crate) worktrees: Worktrees,
    #[cfg(feature = "mcp")]
    pub(crate) mcp: crate::mcp::Servers,
}

pub(crate) fn log_cleanup_faults(faults: impl IntoIterator<Item = Error>) {
    for fault in faults {
        tracing::warn!(%fault, "cleanup is incomplete");
    }
}
