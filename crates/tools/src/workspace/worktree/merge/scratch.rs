//! The worktree in which branches are merged and checked. It never holds work of its own.

use std::path::Path;

use homing_agent::tool::Caller;
use homing_domain::SessionId;

use super::request::Check;
use super::{MergeError, Verdict};
use crate::error::{Context, Result};
use crate::process::{Exit, Output};
use crate::shared::log_cleanup_faults;
use crate::shell::command_line;
use crate::workspace::git::Git;
use crate::workspace::worktree::Worktree;
use crate::workspace::worktree::listing::paths;
use crate::{Tools, state};

/// How much of what a failed check printed is kept.
const MAX_REPORT: usize = 8 << 10;

/// What one commit has that an earlier one lacks.
pub(super) struct Change {
    pub(super) base: String,
    pub(super) tip: String,
}

pub(super) struct Scratch {
    tools: Tools,
    /// It is of no tree, so that no tree's owner sweeps a check away.
    caller: Caller,
    check: Option<Check>,
    /// Settings that give commits the user's own name.
    identity: Vec<String>,
    is_made: bool,
    /// The checkout's latest commit that the check has run on, and whether it passed.
    judged: Option<(String, bool)>,
}

fn incarnation_for(checkout: &Path) -> String {
    format!("merge-{}", state::key(&[&checkout.to_string_lossy()]))
}

/// Removes what a merge that was cut off left, for a checkout that will get no other merge.
pub(in crate::workspace::worktree) async fn remove_scratch(
    tools: &Tools,
    checkout: &Path,
) -> Result<()> {
    if tools.0.state.worktrees(&incarnation_for(checkout)).exists() {
        // Beginning removes the old scratch worktree, and makes no new one.
        Scratch::begin(tools, checkout, None).await?;
    }
    Ok(())
}

impl Scratch {
    /// Removes what an earlier merge into this checkout left. Nothing is made until it is needed.
    pub(super) async fn begin(
        tools: &Tools,
        checkout: &Path,
        check: Option<Check>,
    ) -> Result<Self> {
        let session: SessionId =
            "merge".parse().map_err(std::io::Error::other).cannot("merge into", checkout)?;
        let caller = Caller {
            worktree: Some(session.clone()),
            session,
            incarnation: incarnation_for(checkout),
            assignment: 1,
            write_paths: None,
            base: None,
        };
        let identity = identity(&Git::of(tools, &caller)).await?;
        let tools = tools.clone();
        let scratch = Self { tools, caller, check, identity, is_made: false, judged: None };
        scratch.remove().await?;
        Ok(scratch)
    }

    async fn worktree(&self) -> Result<Worktree<'_>> {
        Worktree::of(Git::of(&self.tools, &self.caller), &self.caller.session).await
    }

    pub(super) async fn remove(&self) -> Result<()> {
        let incarnation = &self.caller.incarnation;
        log_cleanup_faults(self.tools.0.processes.release_tree(incarnation, false).await);
        self.worktree().await?.remove().await?;
        let folder = self.tools.0.state.worktrees(incarnation);
        state::remove_folder(&folder).state_cannot("remove", &folder)
    }

    /// Puts the files at a commit. Those that git ignores stay, so that builds need not start cold.
    async fn reset(&mut self, commit: &str) -> Result<()> {
        let is_made = std::mem::replace(&mut self.is_made, true);
        let worktree = self.worktree().await?;
        if is_made {
            worktree.run(&["checkout", "--quiet", "--force", "--detach", commit]).await?;
            return worktree.run(&["clean", "--quiet", "--force", "-d"]).await.map(drop);
        }
        worktree.check_out_detached(commit).await?;
        match self.check {
            Some(_) => worktree.set_up(&self.caller, &mut 0).await,
            None => Ok(()),
        }
    }

    /// Stages a change on `head`, and gives the files that conflict.
    async fn apply(&mut self, head: &str, change: &Change) -> Result<Vec<String>> {
        self.reset(head).await?;
        let worktree = self.worktree().await?;
        let settings = ["-c", "rerere.enabled=false", "-c", "merge.verifySignatures=false"];
        let applied = if worktree.git.is_ancestor(&change.base, head).await? {
            let merge = ["merge", "--quiet", "--squash", "--ff", &change.tip];
            worktree.run(&[&settings[..], &merge].concat()).await
        } else {
            // A merge would also bring in all that the base has and `head` lacks.
            let tree = format!("{}^{{tree}}", change.tip);
            let alone =
                worktree.run(&["commit-tree", "-m", "-", "-p", &change.base, &tree]).await?;
            worktree
                .run(&[&settings[..], &["cherry-pick", "--no-commit", alone.trim()]].concat())
                .await
        };
        let Err(error) = applied else { return Ok(Vec::new()) };
        match paths(&worktree.run(&["diff", "--name-only", "--diff-filter=U"]).await?) {
            conflicts if conflicts.is_empty() => Err(error),
            conflicts => Ok(conflicts),
        }
    }

    /// Commits what is staged, and moves to that commit.
    async fn commit(&self, message: &str, parents: &[&str]) -> Result<String> {
        let worktree = self.worktree().await?;
        let tree = worktree.run(&["write-tree"]).await?;
        let mut command: Vec<&str> = self.identity.iter().flat_map(|it| ["-c", it]).collect();
        command.extend(["commit-tree", "-m", message, tree.trim()]);
        command.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        let commit = worktree.run(&command).await?.trim().to_owned();
        worktree.run(&["reset", "--quiet", &commit]).await?;
        Ok(commit)
    }

    /// Makes one commit on `head` of a change, and checks it.
    pub(super) async fn try_out(
        &mut self,
        head: &str,
        change: &Change,
        message: &str,
    ) -> Result<Verdict> {
        let conflicts = self.apply(head, change).await?;
        if !conflicts.is_empty() {
            return Ok(Verdict::Conflict(conflicts));
        }
        if self.worktree().await?.run(&["diff", "--cached", "--name-only"]).await?.is_empty() {
            return Ok(Verdict::Empty);
        }
        let commit = self.commit(message, &[head]).await?;
        let Some(failure) = self.run_check().await? else {
            self.judged = Some((commit.clone(), true));
            return Ok(Verdict::Merged(commit));
        };
        let report = failure.describe("the check");
        let was_failing = !self.passes(head).await?;
        // A shell's code for a command that it cannot find. No other branch would fare better.
        if was_failing && failure.exit == Exit::Code(127) {
            return Err(MergeError::NoSuchCommand(report).into());
        }
        Ok(Verdict::Failed { report, was_failing })
    }

    async fn passes(&mut self, commit: &str) -> Result<bool> {
        if let Some((_, passed)) = self.judged.as_ref().filter(|(judged, _)| judged == commit) {
            return Ok(*passed);
        }
        self.reset(commit).await?;
        let passed = self.run_check().await?.is_none();
        self.judged = Some((commit.to_owned(), passed));
        Ok(passed)
    }

    /// What the check gave, if it failed.
    async fn run_check(&self) -> Result<Option<Output>> {
        let Some(check) = &self.check else { return Ok(None) };
        let place = self.worktree().await?.place(self.caller.clone())?;
        let mut program = command_line(&check.command, &place, check.timeout);
        program.max_output = MAX_REPORT;
        let output = self.tools.prepare_in(&place, program, None).await?.start().await;
        Ok(Some(output).filter(|output| !output.success()))
    }

    /// A commit that has both `head` and the change whatever conflicts, and the files that do.
    pub(super) async fn merge_with_markers(
        &mut self,
        head: &str,
        change: &Change,
    ) -> Result<(String, Vec<String>)> {
        if change.base == head {
            return Ok((change.tip.clone(), Vec::new()));
        }
        let conflicts = self.apply(head, change).await?;
        self.worktree().await?.run(&["add", "--update"]).await?;
        let message = "Bring in the work that has landed";
        Ok((self.commit(message, &[&change.tip, head]).await?, conflicts))
    }
}

/// The user's name and address, where git has them. Homing's own come last in each list.
async fn identity(git: &Git<'_>) -> Result<Vec<String>> {
    let mut settings = Vec::new();
    for key in ["user.name", "user.email"] {
        let values = git.run(&["config", "--get-all", key]).await?;
        settings.extend(values.lines().nth_back(1).map(|value| format!("{key}={value}")));
    }
    Ok(settings)
}
