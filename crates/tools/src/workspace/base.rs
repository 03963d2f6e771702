//! The commit that each worktree's branch starts from, and is compared with.
//!
//! The caller brings it. It is also recorded in the state folder, for those who have only the
//! session's id. A tree of release 0.1 has one base for all its worktrees instead.

use std::fs;
use std::path::{Path, PathBuf};

use homing_agent::tool::Caller;
use homing_domain::SessionId;

use super::git::Git;
use super::worktree::WorktreeError;
use crate::error::{Context, Result, blocking};
use crate::state;

fn read(path: &Path) -> Result<Option<String>> {
    state::optional(fs::read_to_string(path)).state_cannot("read", path)
}

async fn write(path: PathBuf, base: &str) -> Result<()> {
    let base = base.to_owned();
    blocking(move || state::write(&path, base.as_bytes()).state_cannot("write", &path)).await
}

impl Git<'_> {
    fn tree_base_path(&self) -> PathBuf {
        self.tools.0.state.tree(self.incarnation).join("base")
    }

    fn own_base_path(&self, session: &SessionId) -> PathBuf {
        let bases = self.tools.0.state.tree(self.incarnation).join("bases");
        bases.join(state::key(&[session.as_str()]))
    }

    /// The base of the session's worktree. With none, it has never had one.
    pub(super) fn recorded_base(&self, session: &SessionId) -> Result<Option<String>> {
        match read(&self.own_base_path(session))? {
            Some(base) => Ok(Some(base)),
            None => read(&self.tree_base_path()),
        }
    }

    /// For a branch that now starts from, or has been brought up to, another commit.
    pub(super) async fn move_base(&self, session: &SessionId, base: &str) -> Result<()> {
        write(self.own_base_path(session), base).await
    }

    /// Gives the base of the session's worktree, and records it before `branch` is first made.
    pub(super) async fn fix_base(
        &self,
        caller: &Caller,
        session: &SessionId,
        branch: &str,
    ) -> Result<String> {
        let path = self.own_base_path(session);
        if let Some(base) = read(&path)? {
            return Ok(base);
        }
        self.tools.record_store(caller).await?;
        // Release 0.1 reads only the tree's base, so every tree with a worktree gets one.
        let tree_base = self.fix_tree_base(caller.base.as_deref()).await?;
        let base = match &caller.base {
            // A branch with no record was made by that release, from the tree's base.
            Some(base) if self.commit(&format!("refs/heads/{branch}")).await?.is_none() => base,
            _ => &tree_base,
        };
        let Some(base) = self.commit(base).await? else {
            return Err(WorktreeError::MissingBase(base.clone()).into());
        };
        write(path, &base).await?;
        Ok(base)
    }

    async fn fix_tree_base(&self, given: Option<&str>) -> Result<String> {
        let _alone = self.tools.0.git.recording.lock().await;
        if let Some(base) = read(&self.tree_base_path())? {
            return Ok(base);
        }
        let base = match given {
            Some(base) => base.to_owned(),
            None => self.head().await?.ok_or(WorktreeError::NoCommit)?,
        };
        write(self.tree_base_path(), &base).await?;
        Ok(base)
    }
}
