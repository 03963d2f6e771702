//! The checkout that gets the work. It only ever moves forward.

use std::collections::BTreeSet;
use std::path::PathBuf;

use homing_domain::SessionId;

use super::MergeError;
use crate::error::{Context, Result, blocking};
use crate::workspace::git::{Git, text};
use crate::workspace::worktree::{Worktree, WorktreeError, listing};

pub(super) struct Target {
    pub(super) top: PathBuf,
    admin: PathBuf,
    /// In full, as `refs/heads/main`.
    pub(super) branch: String,
}

impl Target {
    pub(super) async fn open(git: &Git<'_>, owner: Option<&SessionId>) -> Result<Self> {
        git.head().await?.ok_or(WorktreeError::NoCommit)?;
        let repository = git.repository().await?;
        let (top, admin) = match owner {
            None => (repository.top.clone(), repository.own.clone()),
            Some(owner) => {
                let worktree =
                    Worktree::of(Git::outside(git.tools, git.incarnation), owner).await?;
                (worktree.path, worktree.admin)
            }
        };
        let mut target = Self { top, admin, branch: String::new() };
        target.branch = target.current_branch(git).await?.ok_or(MergeError::NoBranch)?;
        Ok(target)
    }

    pub(super) fn name(&self) -> &str {
        self.branch.trim_start_matches("refs/heads/")
    }

    fn command<'a>(&'a self, arguments: &[&'a str]) -> Result<Vec<&'a str>> {
        let top = text(&self.top)?;
        Ok([&["-C", top, "--git-dir", text(&self.admin)?, "--work-tree", top], arguments].concat())
    }

    async fn current_branch(&self, git: &Git<'_>) -> Result<Option<String>> {
        git.ask(&self.command(&["symbolic-ref", "--quiet", "HEAD"])?).await
    }

    pub(super) async fn head(&self, git: &Git<'_>) -> Result<String> {
        let left = || MergeError::LeftBranch(self.name().to_owned());
        if self.current_branch(git).await?.as_ref() != Some(&self.branch) {
            return Err(left().into());
        }
        Ok(git.commit(&self.branch).await?.ok_or_else(left)?)
    }

    /// The files that are changed, staged or untracked.
    pub(super) async fn local_changes(&self, git: &Git<'_>) -> Result<BTreeSet<String>> {
        let status = ["--no-optional-locks", "status", "--porcelain", "-uall", "--no-renames"];
        let entries = git.run(&self.command(&status)?).await?;
        Ok(entries.lines().filter_map(|entry| entry.get(3..)).map(listing::path).collect())
    }

    /// Stages the files that a git which was killed had already moved from one commit to the other.
    /// They would otherwise count as local changes.
    pub(super) async fn adopt_written(&self, git: &Git<'_>, from: &str, to: &str) -> Result<()> {
        let changes = git.run(&["diff-tree", "-r", from, to]).await?;
        for (change, path) in changes.lines().filter_map(|line| line.split_once('\t')) {
            let path = &listing::path(path);
            let wanted = change.split(' ').nth(3).unwrap_or_default();
            let is_written = match self.top.join(path).is_file() {
                true => {
                    git.run(&self.command(&["hash-object", "--", path])?).await?.trim() == wanted
                }
                false => change.ends_with('D'),
            };
            if is_written {
                git.run(&self.command(&["update-index", "--add", "--remove", "--", path])?).await?;
            }
        }
        Ok(())
    }

    /// Moves the branch and the files to a later commit. Git refuses if that would lose anything.
    ///
    /// It runs on a thread of its own, since dropping this future would stop git halfway.
    pub(super) async fn advance(&self, git: &Git<'_>, to: &str) -> Result<()> {
        let settings = ["-c", "merge.autoStash=false", "-c", "merge.verifySignatures=false"];
        let merge = ["merge", "--quiet", "--ff-only", "--no-squash", "--no-overwrite-ignore", to];
        let command = self.command(&[&settings[..], &merge].concat())?;
        let command: Vec<String> = command.into_iter().map(str::to_owned).collect();
        let tools = git.tools.clone();
        let incarnation = git.incarnation.to_owned();
        let top = self.top.clone();
        blocking(move || {
            let mut git = Git::outside(&tools, &incarnation);
            git.checkout = Some(top);
            let command: Vec<&str> = command.iter().map(String::as_str).collect();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let merged = runtime.cannot("start", "git")?.block_on(git.run(&command));
            merged.map(drop).map_err(|cause| MergeError::Refused(Box::new(cause)).into())
        })
        .await
    }
}
