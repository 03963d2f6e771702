//! Whether the work on a session's branch has landed, waits or is lost.

use std::collections::HashSet;

use homing_domain::SessionId;
use serde::Serialize;

use super::record::Record;
use super::request::SESSION_TRAILER;
use crate::Tools;
use crate::error::Result;
use crate::workspace::git::Git;

/// Where a session's branch stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BranchState {
    /// The current branch lacks its work, which a merge would land.
    Unmerged,
    /// Its work has landed, by a merge of Homing's or by hand.
    Merged,
    /// It was deleted, and no branch has its work.
    Lost,
    /// It was deleted, and what it held can no longer be told.
    Deleted,
}

/// Homing's branches in a repository, as they were at one moment.
#[derive(Debug)]
pub struct Branches {
    tools: Tools,
    all: HashSet<String>,
    merged: HashSet<String>,
}

impl Tools {
    /// Homing's branches, if the workspace is in a repository.
    pub async fn branches(&self) -> Result<Option<Branches>> {
        let git = Git::outside(self, "none");
        let Some(head) = git.head().await? else { return Ok(None) };
        let list = ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/homing*/**"];
        let all = git.run(&list).await?;
        let merged = git.run(&[&list[..], &["--merged", &head]].concat()).await?;
        let [all, merged] = [all, merged].map(|it| it.lines().map(str::to_owned).collect());
        Ok(Some(Branches { tools: self.clone(), all, merged }))
    }
}

impl Branches {
    /// `tip` is the commit that the branch was at when the session ended.
    pub async fn state(
        &self,
        incarnation: &str,
        session: &SessionId,
        branch: &str,
        tip: Option<&str>,
    ) -> Result<BranchState> {
        if self.all.contains(branch) {
            let is_merged = self.merged.contains(branch);
            return Ok(if is_merged { BranchState::Merged } else { BranchState::Unmerged });
        }
        let git = Git::outside(&self.tools, incarnation);
        Ok(match (Record::read(&git, session)?, tip) {
            (Some(Record::Merged { commit: Some(commit), .. }), _)
                if is_missing(&git, session, &commit, "HEAD").await? =>
            {
                BranchState::Unmerged
            }
            (Some(Record::Merged { .. }), None) => BranchState::Merged,
            (Some(Record::Merged { tip: merged, .. }), Some(tip))
                if merged == tip || git.is_ancestor(tip, &merged).await? =>
            {
                BranchState::Merged
            }
            // An outcome of release 0.1 does not name it.
            (_, None) => BranchState::Deleted,
            // Git has collected it since. A squash would have left it unreachable too.
            (_, Some(tip)) if git.commit(tip).await?.is_none() => BranchState::Deleted,
            (_, Some(tip)) if has_landed(&git, tip).await? => BranchState::Merged,
            (_, Some(_)) => BranchState::Lost,
        })
    }
}

/// Whether `head` lacks the commit that landed a session's work, and any rebased copy of it.
pub(super) async fn is_missing(
    git: &Git<'_>,
    session: &SessionId,
    commit: &str,
    head: &str,
) -> Result<bool> {
    if git.is_ancestor(commit, head).await? || git.commit(commit).await?.is_none() {
        return Ok(false);
    }
    let trailer = format!("--grep=^{SESSION_TRAILER}: {}$", session.as_str().replace('.', "[.]"));
    let since = format!("{commit}..{head}");
    Ok(git.run(&["rev-list", "-1", &trailer, &since, "--"]).await?.is_empty())
}

/// Whether someone has merged, picked or squashed a commit that is on no branch of Homing's.
async fn has_landed(git: &Git<'_>, tip: &str) -> Result<bool> {
    if !git.run(&["for-each-ref", "--count=1", "--contains", tip]).await?.is_empty() {
        return Ok(true);
    }
    if git.run(&["cherry", "HEAD", tip]).await?.lines().all(|line| line.starts_with('-')) {
        return Ok(true);
    }
    // Git before 2.38 refuses this, and so does not see a squash of several commits.
    let merged = git.output(&["merge-tree", "--write-tree", "HEAD", tip]).await?;
    Ok(merged.success() && merged.stdout == git.run(&["rev-parse", "HEAD^{tree}"]).await?)
}
