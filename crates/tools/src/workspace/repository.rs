//! What is remembered of a workspace's repository.

use std::path::PathBuf;

use tokio::sync::{Mutex, OnceCell};

/// The repository that holds the workspace.
pub(super) struct Repository {
    /// The `.git` folder that all its worktrees share.
    pub(super) common: PathBuf,
    /// The git folder of the workspace's own checkout, which may be a worktree too.
    pub(super) own: PathBuf,
    /// The top of that checkout.
    pub(super) top: PathBuf,
    /// Where in a worktree the workspace is.
    pub(super) prefix: PathBuf,
}

#[derive(Default)]
pub(crate) struct GitState {
    pub(super) repository: OnceCell<Repository>,
    pub(super) registry: Mutex<()>,
    /// Held while a tree's base is chosen.
    pub(super) recording: Mutex<()>,
}
