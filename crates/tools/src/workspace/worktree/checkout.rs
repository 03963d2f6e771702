//! Makes a worktree, with what `git worktree add` leaves out: git-crypt's keys, and submodules.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::listing::{self, LIST_INDEX};
use super::{PREFIX, Worktree, branch};
use crate::error::{Context, Result};
use crate::state;
use crate::workspace::git::text;

const GIT_CRYPT_KEYS: &str = "git-crypt/keys";

impl Worktree<'_> {
    pub(super) async fn check_out(&mut self, base: &str) -> Result<()> {
        self.remove().await?;
        state::make_parents(&self.path).state_cannot("make", &self.path)?;
        let is_new = self.tip().await?.is_none();
        if is_new {
            self.branch = branch::choose(&self.git, &self.session).await?;
        }
        let path = text(&self.path)?;
        let branch = self.branch.as_str();
        let add = match is_new {
            true => vec!["worktree", "add", "--no-checkout", "-b", branch, path, base],
            false => vec!["worktree", "add", "--no-checkout", path, branch],
        };
        self.add(&add).await
    }

    /// Makes it with no branch.
    pub(super) async fn check_out_detached(&self, commit: &str) -> Result<()> {
        self.remove().await?;
        state::make_parents(&self.path).state_cannot("make", &self.path)?;
        self.add(&["worktree", "add", "--no-checkout", "--detach", text(&self.path)?, commit]).await
    }

    async fn add(&self, command: &[&str]) -> Result<()> {
        let registry = self.git.lock_registry().await?;
        remove_torn_entries(&self.repository.common);
        self.git.run(command).await?;
        drop(registry);
        self.copy_git_crypt_keys().cannot("copy git-crypt's keys to", &self.admin)?;
        // The slow part, which needs no lock.
        self.run(&["reset", "--quiet", "--hard", "--no-recurse-submodules"]).await?;
        self.check_out_submodules().await
    }

    /// git-crypt looks for its keys in each worktree's own entry. Through a link, `git-crypt lock`
    /// in the worktree would delete the user's.
    fn copy_git_crypt_keys(&self) -> io::Result<()> {
        let common = &self.repository.common;
        // An agent can write in `.git`, so a link there must not have other files copied for it.
        let find = |folder: &PathBuf| {
            folder.join(GIT_CRYPT_KEYS).canonicalize().ok().filter(|it| it.starts_with(common))
        };
        let Some(keys) = find(&self.repository.own).or_else(|| find(common)) else { return Ok(()) };
        let copies = self.admin.join(GIT_CRYPT_KEYS);
        state::make_folder(&copies)?;
        for key in fs::read_dir(keys)? {
            let key = key?;
            if key.file_type()?.is_file() {
                fs::copy(key.path(), copies.join(key.file_name()))?;
            }
        }
        Ok(())
    }

    /// Fills each submodule that the main checkout has from there, with no network. The others stay
    /// empty, as they are for the user.
    async fn check_out_submodules(&self) -> Result<()> {
        let mut pending = vec![PathBuf::new()];
        while let Some(parent) = pending.pop() {
            if !self.path.join(&parent).join(".gitmodules").exists() {
                continue;
            }
            let index = self.run_in(&parent, &LIST_INDEX).await?;
            for entry in listing::tracked(&index) {
                let Some(commit) = entry.submodule else { continue };
                let path = parent.join(entry.path);
                let folder = self.path.join(&path);
                if !folder.is_dir() || !self.repository.top.join(&path).join(".git").exists() {
                    continue;
                }
                match self.clone_submodule(&path, commit).await {
                    Ok(()) => pending.push(path),
                    Err(error) if error.is_transient() => return Err(error),
                    Err(error) => {
                        let path = path.display();
                        tracing::warn!(
                            "the submodule {path} is empty in the worktree of {}; run `git submodule update` in the workspace: {error}",
                            self.session
                        );
                        state::remove_folder(&folder)
                            .and_then(|()| fs::create_dir(&folder))
                            .state_cannot("empty", &folder)?;
                    }
                }
            }
        }
        Ok(())
    }

    async fn clone_submodule(&self, path: &Path, commit: &str) -> Result<()> {
        let source = self.repository.top.join(path);
        let folder = self.path.join(path);
        let clone =
            ["clone", "--quiet", "--shared", "--no-checkout", text(&source)?, text(&folder)?];
        self.git.run(&clone).await?;
        let checkout = ["checkout", "--quiet", "--no-recurse-submodules", "--detach", commit];
        self.run_in(path, &checkout).await.map(drop)
    }
}

/// A `git worktree add` that was killed can leave an entry that makes every later one fail.
fn remove_torn_entries(common: &Path) {
    for entry in state::list(&common.join("worktrees")).unwrap_or_default() {
        let is_ours = entry.file_name().is_some_and(|it| it.to_string_lossy().starts_with(PREFIX));
        let is_empty = |name| fs::metadata(entry.join(name)).is_ok_and(|it| it.len() == 0);
        // Git holds `locked` until it has finished.
        if is_ours
            && entry.join("locked").exists()
            && ["commondir", "gitdir", "HEAD"].into_iter().any(is_empty)
        {
            let _ = state::remove_folder(&entry);
        }
    }
}
