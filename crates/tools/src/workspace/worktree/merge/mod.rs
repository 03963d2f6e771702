//! Landing sessions' branches on a checkout's branch, each as one commit.
//!
//! A branch is merged and checked in a scratch worktree. The checkout then moves forward to that
//! commit, and does nothing else. A record is written before it moves, so that a merge which is cut
//! off at any point can be repeated.

mod record;
mod request;
mod scratch;
mod state;
mod target;
mod tool;
mod verdict;

use std::collections::BTreeSet;

use homing_domain::SessionId;

use self::record::Record;
use self::request::SESSION_TRAILER;
pub use self::request::{Branch, Check};
pub(super) use self::scratch::remove_scratch;
use self::scratch::{Change, Scratch};
pub use self::state::{BranchState, Branches};
use self::target::Target;
pub(crate) use self::tool::MergeChild;
pub use self::verdict::{MergeError, Verdict};
use super::listing::{path, paths};
use super::{branch, folder_of};
use crate::Tools;
use crate::error::Result;
use crate::workspace::file_lock::FileLock;
use crate::workspace::git::Git;

/// One merge of one tree's branches. Only one runs at a time for a checkout. End it with
/// [`Landing::finish`]; what it leaves otherwise, the next one removes.
pub struct Landing<'a> {
    git: Git<'a>,
    target: Target,
    scratch: Scratch,
    /// In a dry run, where the checkout would be by now.
    pretended: Option<String>,
    _alone: FileLock,
}

impl Tools {
    /// Begins a merge of a tree's branches into the workspace's checkout.
    pub async fn landing<'a>(
        &'a self,
        incarnation: &'a str,
        check: Option<Check>,
        dry_run: bool,
    ) -> Result<Landing<'a>> {
        Landing::begin(Git::outside(self, incarnation), None, check, dry_run).await
    }

    /// What the session's branch adds to the base, or added when it was merged.
    pub async fn branch_patch(
        &self,
        incarnation: &str,
        session: &SessionId,
    ) -> Result<Option<String>> {
        let git = Git::outside(self, incarnation);
        let Some(base) = git.recorded_base(session)? else { return Ok(None) };
        let branch = branch::name(&git, session)?;
        let Some(tip) = git.commit(&format!("refs/heads/{branch}")).await? else {
            return landed_patch(&git, session).await;
        };
        git.patch(&[&base, &tip]).await.map(Some)
    }
}

impl<'a> Landing<'a> {
    /// The checkout is the worktree of `owner`, or else the workspace's.
    async fn begin(
        git: Git<'a>,
        owner: Option<&SessionId>,
        check: Option<Check>,
        dry_run: bool,
    ) -> Result<Self> {
        let target = Target::open(&git, owner).await?;
        let lock = git.tools.0.state.workspace(&target.top).join("merge.lock");
        let alone = FileLock::try_exclusive(&lock)?.ok_or(MergeError::Running)?;
        let scratch = Scratch::begin(git.tools, &target.top, check).await?;
        let pretended = if dry_run { Some(target.head(&git).await?) } else { None };
        Ok(Self { git, target, scratch, pretended, _alone: alone })
    }

    /// The branch that gets the work.
    pub fn target(&self) -> &str {
        self.target.name()
    }

    /// Completes a step that was cut off, and refuses if these branches touch local changes.
    pub async fn prepare(&mut self, branches: &[Branch]) -> Result<()> {
        if self.pretended.is_none() {
            for branch in branches {
                self.complete_cut_off(&branch.session).await?;
            }
        }
        let local = self.target.local_changes(&self.git).await?;
        if local.is_empty() {
            return Ok(());
        }
        let mut in_the_way = BTreeSet::new();
        for Branch { session, .. } in branches {
            let Some(Change { base, tip }) = self.change(session).await? else { continue };
            let changed =
                paths(&self.git.run(&["diff-tree", "-r", "--name-only", &base, &tip]).await?);
            in_the_way.extend(changed.into_iter().filter(|path| local.contains(path)));
        }
        match in_the_way.is_empty() {
            true => Ok(()),
            false => Err(MergeError::InTheWay(in_the_way.into_iter().collect()).into()),
        }
    }

    async fn complete_cut_off(&self, session: &SessionId) -> Result<()> {
        let Some(Record::Landing { tip, from, to }) = Record::read(&self.git, session)? else {
            return Ok(());
        };
        if self.head().await? == from && self.git.commit(&to).await?.is_some() {
            self.target.adopt_written(&self.git, &from, &to).await?;
            self.advance(session, &to).await?;
        }
        if self.git.is_ancestor(&to, &self.head().await?).await? {
            self.conclude(session, &tip, &to, Some(to.clone())).await?;
        }
        Ok(())
    }

    /// Lands a branch and deletes it, or leaves it as it is.
    pub async fn land(&mut self, branch: &Branch) -> Result<Verdict> {
        let session = &branch.session;
        // Without the lock, a follow-up could commit between these checks and lose its branch.
        let branch_lock = branch::lock(&self.git, session).await?;
        if self.has_worktree(session) {
            return Ok(Verdict::HasWorktree);
        }
        let record = Record::read(&self.git, session)?;
        let Some(change) = self.change(session).await? else {
            let Some(Record::Merged { commit, .. }) = record else { return Ok(Verdict::Missing) };
            if self.pretended.is_none() {
                self.delete_branch(session).await?;
            }
            return Ok(if commit.is_some() { Verdict::MergedBefore } else { Verdict::Empty });
        };
        let unresolved = self.unresolved(&change.tip, record).await?;
        if !unresolved.is_empty() {
            return Ok(Verdict::Conflict(unresolved));
        }
        self.restore(session, &change).await?;
        drop(branch_lock);
        let tip = change.tip.clone();
        let message = format!("{}\n\n{SESSION_TRAILER}: {session}", branch.message.trim());
        loop {
            let head = self.head().await?;
            let verdict = self.scratch.try_out(&head, &change, &message).await?;
            // A follow-up has begun during the check, and its branch must not be moved under it.
            if verdict.can_be_resolved() && self.has_worktree(session) {
                return Ok(Verdict::HasWorktree);
            }
            match (&verdict, &mut self.pretended) {
                (Verdict::Merged(commit), Some(pretended)) => pretended.clone_from(commit),
                // The user has committed meanwhile, and what was checked is not what they would get.
                (Verdict::Merged(_), None) if self.target.head(&self.git).await? != head => {
                    continue;
                }
                (Verdict::Merged(to), None) => {
                    let landing = Record::Landing { tip: tip.clone(), from: head, to: to.clone() };
                    landing.write(&self.git, session).await?;
                    self.advance(session, to).await?;
                    self.conclude(session, &tip, to, Some(to.clone())).await?;
                }
                (Verdict::Empty, None) => self.conclude(session, &tip, &head, None).await?,
                _ => {}
            }
            return Ok(verdict);
        }
    }

    /// Puts the session's branch on top of the checkout's, so that it can go on from there. Gives the
    /// files that conflict, which are committed with their markers: the agent may have no shell.
    /// Gives `None`, and moves nothing, if a follow-up has begun on the branch.
    pub async fn bring_up_to_date(&mut self, session: &SessionId) -> Result<Option<Vec<String>>> {
        let _branch_lock = branch::lock(&self.git, session).await?;
        if self.has_worktree(session) {
            return Ok(None);
        }
        let Some(change) = self.change(session).await? else { return Ok(Some(Vec::new())) };
        let head = self.head().await?;
        let mut files = self.unresolved(&change.tip, Record::read(&self.git, session)?).await?;
        let (tip, conflicts) = self.scratch.merge_with_markers(&head, &change).await?;
        files.extend(conflicts);
        files.sort();
        files.dedup();
        // First, so that the branch never has markers of which nothing knows.
        let record = Record::HandedBack { tip: tip.clone(), files: files.clone() };
        record.write(&self.git, session).await?;
        let name = format!("refs/heads/{}", branch::name(&self.git, session)?);
        self.git.run(&["update-ref", &name, &tip, &change.tip]).await?;
        self.git.move_base(session, &head).await?;
        Ok(Some(files))
    }

    /// Deletes a session's branch, unless it is checked out.
    pub async fn discard(&self, session: &SessionId) -> Result<()> {
        if self.pretended.is_none() {
            let _branch_lock = branch::lock(&self.git, session).await?;
            self.delete_branch(session).await?;
        }
        Ok(())
    }

    /// Removes the scratch worktree.
    pub async fn finish(self) -> Result<()> {
        self.scratch.remove().await
    }

    fn has_worktree(&self, session: &SessionId) -> bool {
        folder_of(self.git.tools, self.git.incarnation, session).exists()
    }

    /// The caller holds the branch's lock.
    async fn delete_branch(&self, session: &SessionId) -> Result<()> {
        let name = branch::name(&self.git, session)?;
        // Git reads every worktree's entry for this.
        let _registry = self.git.lock_registry().await?;
        self.git.ask(&["branch", "--delete", "--force", &name]).await.map(drop)
    }

    async fn head(&self) -> Result<String> {
        match &self.pretended {
            Some(commit) => Ok(commit.clone()),
            None => self.target.head(&self.git).await,
        }
    }

    async fn tip(&self, session: &SessionId) -> Result<Option<String>> {
        self.git.commit(&format!("refs/heads/{}", branch::name(&self.git, session)?)).await
    }

    /// What is to be landed: the session's branch, or else the commit that landed it, if that has
    /// been undone or is on another branch.
    async fn change(&self, session: &SessionId) -> Result<Option<Change>> {
        let tip = self.tip(session).await?;
        if let Some(Record::Merged { tip: merged, commit }) = Record::read(&self.git, session)?
            && tip.as_ref().is_none_or(|tip| *tip == merged)
        {
            let Some(tip) = commit else { return Ok(None) };
            if !state::is_missing(&self.git, session, &tip, &self.head().await?).await? {
                return Ok(None);
            }
            return Ok(self.git.commit(&format!("{tip}^")).await?.map(|base| Change { base, tip }));
        }
        Ok(self.git.recorded_base(session)?.zip(tip).map(|(base, tip)| Change { base, tip }))
    }

    /// Gives a change whose branch has been deleted its branch again.
    async fn restore(&self, session: &SessionId, change: &Change) -> Result<()> {
        if self.pretended.is_none() && self.tip(session).await?.is_none() {
            self.git.move_base(session, &change.base).await?;
            let name = format!("refs/heads/{}", branch::name(&self.git, session)?);
            self.git.run(&["update-ref", &name, &change.tip]).await?;
        }
        Ok(())
    }

    /// The files that were handed back with conflicts, and still have them.
    async fn unresolved(&self, tip: &str, record: Option<Record>) -> Result<Vec<String>> {
        let Some(Record::HandedBack { tip: handed_back, files }) = record else {
            return Ok(Vec::new());
        };
        // Not every conflict has markers, so a branch that is untouched has resolved none.
        if files.is_empty() || handed_back == tip {
            return Ok(files);
        }
        let names: Vec<String> = files.iter().map(|file| format!(":(top,literal){file}")).collect();
        let mut search = vec!["grep", "-l", "--full-name", "-E", "^(<{7}|>{7}) ", tip, "--"];
        search.extend(names.iter().map(String::as_str));
        let found = self.git.ask(&search).await?.unwrap_or_default();
        Ok(found.lines().filter_map(|line| Some(path(line.split_once(':')?.1))).collect())
    }

    /// A commit that git refuses is forgotten, or a later merge would land it without its own check.
    async fn advance(&self, session: &SessionId, to: &str) -> Result<()> {
        let advanced = self.target.advance(&self.git, to).await;
        if advanced.is_err() && !self.git.is_ancestor(to, &self.target.branch).await? {
            Record::remove(&self.git, session)?;
        }
        advanced
    }

    /// A follow-up then starts from `base`, which has the session's work.
    async fn conclude(
        &self,
        session: &SessionId,
        tip: &str,
        base: &str,
        commit: Option<String>,
    ) -> Result<()> {
        let _branch_lock = branch::lock(&self.git, session).await?;
        let earlier = Record::read(&self.git, session)?.and_then(Record::commit);
        self.git.move_base(session, base).await?;
        let merged = Record::Merged { tip: tip.to_owned(), commit: commit.or(earlier) };
        merged.write(&self.git, session).await?;
        // A follow-up may have added to it, or may be about to: it commits before its worktree goes.
        if !self.has_worktree(session) && self.tip(session).await?.as_deref() == Some(tip) {
            self.delete_branch(session).await?;
        }
        // That follow-up goes on from `tip`, and not from `base`. Measured from anywhere else, its
        // change would conflict with its own earlier work, or fail to undo it.
        if let Some(now) = self.tip(session).await?
            && self.git.is_ancestor(tip, &now).await?
        {
            self.git.move_base(session, tip).await?;
        }
        Ok(())
    }
}

/// The patch of the commit that landed the session's branch.
pub(super) async fn landed_patch(git: &Git<'_>, session: &SessionId) -> Result<Option<String>> {
    let Some(commit) = Record::read(git, session)?.and_then(Record::commit) else {
        return Ok(None);
    };
    if git.commit(&commit).await?.is_none() {
        return Ok(None);
    }
    git.patch(&["--no-commit-id", &commit]).await.map(Some)
}
