//! What this process knows of each worktree, behind a lock for each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::error::lock;

/// What this owner knows of a worktree.
#[derive(Default)]
pub(super) struct Usage {
    pub(super) was_used: bool,
    pub(super) setup_failures: u32,
}

/// For each worktree, a lock that is held while it is made or closed.
#[derive(Default)]
pub(crate) struct Worktrees(Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<Usage>>>>);

impl Worktrees {
    pub(super) fn entry(&self, path: &Path) -> Arc<tokio::sync::Mutex<Usage>> {
        lock(&self.0).entry(path.to_owned()).or_default().clone()
    }

    pub(crate) fn forget(&self, folder: &Path) {
        lock(&self.0).retain(|path, _| !path.starts_with(folder));
    }
}
