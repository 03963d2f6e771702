//! A git worktree and a branch for a session.
//!
//! A marker beside the worktree is written once it is set up, and removed once it is known to be
//! clean. So whatever a crash leaves without a marker holds no work, and is thrown away.

mod branch;
mod checkout;
mod error;
mod ignored;
mod listing;
mod merge;
mod save;
mod setup;
mod usage;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use homing_agent::tool::{Caller, Closed};
use homing_domain::SessionId;

pub use self::error::WorktreeError;
pub(crate) use self::merge::MergeChild;
pub use self::merge::{Branch, BranchState, Branches, Check, Landing, MergeError, Verdict};
pub(crate) use self::save::record_write;
pub(crate) use self::usage::Worktrees;
use super::git::{Git, text};
use super::repository::Repository;
use crate::error::{Context, Result, blocking};
use crate::files::Root;
use crate::program::Place;
use crate::shared::log_cleanup_faults;
use crate::{Error, Tools, state};

const PREFIX: &str = "homing-";
/// The extensions of the files beside a worktree: its marker, the paths that file tools have
/// written in it, and the ignored files that its set-up made.
const MARKER: &str = "ready";
const WRITTEN: &str = "written";
const SET_UP: &str = "set-up";

/// The diffstat of an empty branch, where the work is elsewhere.
const NOTHING_COMMITTED: &str = "nothing committed";

/// The diffstat of a session that changed nothing.
pub const NO_CHANGES: &str = "no changes";

/// What a marker holds. A worktree that was kept for its user is theirs to remove.
const IN_USE: &[u8] = b"";
const KEPT: &[u8] = b"kept";

struct Worktree<'a> {
    git: Git<'a>,
    repository: &'a Repository,
    session: SessionId,
    path: PathBuf,
    /// Its entry in the repository.
    admin: PathBuf,
    branch: String,
}

fn folder_of(tools: &Tools, incarnation: &str, session: &SessionId) -> PathBuf {
    let key = state::key(&[incarnation, session.as_str()]);
    tools.0.state.worktrees(incarnation).join(format!("{PREFIX}{}-{key}", session.name()))
}

impl<'a> Worktree<'a> {
    async fn of(git: Git<'a>, session: &SessionId) -> Result<Self> {
        let path = folder_of(git.tools, git.incarnation, session);
        let branch = branch::name(&git, session)?;
        let repository = git.repository().await?;
        let admin = repository.common.join("worktrees").join(path.file_name().unwrap_or_default());
        Ok(Self { git, repository, session: session.clone(), path, admin, branch })
    }

    fn is_ready(&self) -> bool {
        self.path.with_extension(MARKER).exists() && self.path.exists()
    }

    /// Its agent would go on as if its edits were still there.
    fn was_removed(&self) -> Result<bool> {
        Ok(!self.path.exists() && self.marker()?.is_some_and(|marker| marker != KEPT))
    }

    fn marker(&self) -> Result<Option<Vec<u8>>> {
        let marker = self.path.with_extension(MARKER);
        state::optional(fs::read(&marker)).state_cannot("read", &marker)
    }

    /// Writes in place, since a kill would leave a staged file behind. A marker that is cut short
    /// reads as in use, which is the safe side.
    async fn mark(&self, content: &'static [u8]) -> Result<()> {
        let marker = self.path.with_extension(MARKER);
        blocking(move || state::write_in_place(&marker, content).state_cannot("write", &marker))
            .await
    }

    /// Runs git here, without trusting the `.git` file, which the agent could change.
    async fn run(&self, arguments: &[&str]) -> Result<String> {
        let path = text(&self.path)?;
        let admin = text(&self.admin)?;
        self.git
            .run(&[&["-C", path, "--git-dir", admin, "--work-tree", path], arguments].concat())
            .await
    }

    /// Runs git in one of its submodules or, given an empty path, here.
    async fn run_in(&self, submodule: &Path, arguments: &[&str]) -> Result<String> {
        if submodule.as_os_str().is_empty() {
            return self.run(arguments).await;
        }
        let folder = self.path.join(submodule);
        // With its git folder named, git cannot fall back on a repository further up.
        let place = ["-C", text(&folder)?, "--git-dir", ".git", "--work-tree", "."];
        self.git.run(&[&place, arguments].concat()).await
    }

    async fn tip(&self) -> Result<Option<String>> {
        self.git.commit(&format!("refs/heads/{}", self.branch)).await
    }

    /// Removes what a killed git left. No process may be using the worktree.
    fn clear_locks(&self) {
        let branch = self.repository.common.join(format!("refs/heads/{}.lock", self.branch));
        let _ = fs::remove_file(branch);
        for name in ["index.lock", "HEAD.lock", "reftable/tables.list.lock"] {
            let _ = fs::remove_file(self.admin.join(name));
        }
    }

    fn place(&self, caller: Caller) -> Result<Place> {
        let folder = self.path.join(&self.repository.prefix);
        fs::create_dir_all(&folder).cannot("make", &folder)?;
        let root = Root::open(&folder, &[])?;
        if !root.path().starts_with(&self.path) {
            return Err(WorktreeError::LeadsOutside(folder).into());
        }
        let common = &self.repository.common;
        // Rebasing and stashing make files at the top of `.git`; committing needs less.
        let mut git_paths = vec![common.join("objects"), self.admin.clone()];
        let mut branch_folder = None;
        match caller.write_paths {
            None => git_paths.extend([common.clone(), self.path.clone()]),
            Some(_) => {
                let branches = self.branch.split('/').next().unwrap_or_default();
                branch_folder = Some(common.join("refs/heads").join(branches));
                git_paths.push(common.join("logs/refs/heads").join(branches));
                // That format keeps every branch in the same files.
                git_paths.push(common.join("reftable"));
            }
        }
        Ok(Place { caller, root: Arc::new(root), top: self.path.clone(), git_paths, branch_folder })
    }

    async fn remove(&self) -> Result<()> {
        let path = self.path.clone();
        let admin = &self.admin;
        blocking(move || {
            let marker = path.with_extension(MARKER);
            if marker.exists() {
                fs::remove_file(&marker)
                    .and_then(|()| state::sync_parent(&marker))
                    .state_cannot("remove", &marker)?;
            }
            for record in [WRITTEN, SET_UP].map(|it| path.with_extension(it)) {
                state::remove_file(&record).state_cannot("remove", &record)?;
            }
            state::remove_folder(&path).state_cannot("remove", &path)
        })
        .await?;
        if admin.exists() {
            let _registry = self.git.lock_registry().await?;
            // Without this file git skips the entry, however much of the rest is left.
            let _ = fs::remove_file(admin.join("gitdir"));
            state::remove_folder(admin).cannot("remove", admin)?;
        }
        Ok(())
    }

    /// Where the ignored files of one assignment are saved.
    fn saved_folder(&self, assignment: u32) -> PathBuf {
        let name = format!("{}-{assignment}", state::key(&[self.session.as_str()]));
        self.git.tools.0.state.tree(self.git.incarnation).join("ignored").join(name)
    }

    async fn close(&self, assignment: u32, base: &str, closed: &mut Closed) -> Result<()> {
        self.clear_locks();
        // The scratch worktree holds no work, so failing to remove it must not fail the session.
        log_cleanup_faults(merge::remove_scratch(self.git.tools, &self.path).await.err());
        let was_removed = self.was_removed()?;
        let saved = self.saved_folder(assignment);
        let kept = if self.is_ready() { self.save(base, &saved).await } else { Ok(None) };
        let is_kept = !matches!(kept, Ok(None));
        if is_kept {
            self.mark(KEPT).await?;
        }
        closed.details.extend(ignored::details(&saved).state_cannot("read", &saved)?);
        if let Some(tip) = self.tip().await? {
            closed.details.insert("branch".to_owned(), self.branch.clone().into());
            closed.details.insert("base".to_owned(), base.into());
            closed.details.insert("commit".to_owned(), tip.clone().into());
            let stat = self.git.run(&["diff-tree", "-r", "-M", "--shortstat", base, &tip]).await?;
            let stat = match stat.trim() {
                "" if is_kept => NOTHING_COMMITTED,
                "" if closed.details.contains_key(ignored::SAVED) => {
                    tracing::warn!(
                        "{} made only files that git ignores, which are saved in {}",
                        self.session,
                        saved.display()
                    );
                    NOTHING_COMMITTED
                }
                "" => NO_CHANGES,
                stat => stat,
            };
            closed.details.insert("diffstat".to_owned(), stat.into());
        }
        if let Some(reason) = kept? {
            // A list shows only each item's branch, which its user would take for all the work.
            let path = self.path.display();
            tracing::warn!("the worktree of {} was kept at {path}: {reason}", self.session);
            closed.details.insert("worktree_kept".to_owned(), reason.to_string().into());
        } else {
            self.remove().await?;
        }
        if was_removed { Err(WorktreeError::Removed.into()) } else { Ok(()) }
    }
}

impl Tools {
    /// Where the caller works, with its worktree made if it is missing.
    pub(crate) async fn place(&self, caller: Caller) -> Result<Place> {
        self.check_workspace()?;
        let Some(session) = &caller.worktree else {
            let root = self.0.root.clone();
            let top = root.path().to_owned();
            return Ok(Place { caller, top, root, git_paths: Vec::new(), branch_folder: None });
        };
        let opened = self.open_worktree(&caller, session).await;
        opened.map_err(|cause| Error::WorktreeNotMade(session.clone(), Box::new(cause)))
    }

    async fn open_worktree(&self, caller: &Caller, session: &SessionId) -> Result<Place> {
        let git = Git::of(self, caller);
        let path = folder_of(self, &caller.incarnation, session);
        let mut usage = self.0.worktrees.entry(&path).lock_owned().await;
        let base = git.fix_base(caller, session, &branch::name(&git, session)?).await?;
        let mut worktree = Worktree::of(git, session).await?;
        if !usage.was_used {
            worktree.clear_locks();
        }
        if worktree.was_removed()? {
            return Err(WorktreeError::Removed.into());
        }
        if !worktree.is_ready() {
            self.warn_if_dirty(&worktree.git).await;
            let branch_lock = branch::lock(&worktree.git, session).await?;
            // A merge that had the lock has moved the base.
            let base = worktree.git.recorded_base(session)?.unwrap_or(base);
            worktree.check_out(&base).await?;
            drop(branch_lock);
            worktree.set_up(caller, &mut usage.setup_failures).await?;
            worktree.mark(IN_USE).await?;
        } else if worktree.marker()?.is_some_and(|marker| marker == KEPT) {
            worktree.mark(IN_USE).await?;
        }
        usage.was_used = true;
        worktree.place(caller.clone())
    }

    /// The caller's folder in a worktree that is there already.
    pub(crate) async fn find_worktree(&self, caller: &Caller, session: &SessionId) -> Result<Root> {
        let git = Git::outside(self, &caller.incarnation);
        let top = folder_of(self, &caller.incarnation, session);
        Root::open(&top.join(&git.repository().await?.prefix), &[])
    }

    /// The latest commit where the caller works.
    pub(crate) async fn head_for(&self, caller: &Caller) -> Result<Option<String>> {
        let git = Git::outside(self, &caller.incarnation);
        let Some(session) = &caller.worktree else { return git.head().await };
        let worktree = Worktree::of(git, session).await?;
        Ok(Some(worktree.run(&["rev-parse", "--verify", "HEAD"]).await?.trim().to_owned()))
    }

    /// Once for a tree, since it would otherwise show only when the branches are merged.
    async fn warn_if_dirty(&self, git: &Git<'_>) {
        let checked = self.0.worktrees.entry(&self.0.state.worktrees(git.incarnation));
        if std::mem::replace(&mut checked.lock().await.was_used, true) {
            return;
        }
        let status = git.run(&["--no-optional-locks", "status", "--porcelain"]).await;
        if status.is_ok_and(|status| !status.is_empty()) {
            tracing::warn!("the workspace has uncommitted changes, which no worktree will have");
        }
    }

    /// Saves and removes the caller's own worktree. Its processes must have ended.
    pub(crate) async fn close_worktree(&self, caller: &Caller, closed: &mut Closed) -> Result<()> {
        let path = folder_of(self, &caller.incarnation, &caller.session);
        let close = async {
            let git = Git::of(self, caller);
            let Some(base) = git.recorded_base(&caller.session)? else { return Ok(()) };
            let _alone = self.0.worktrees.entry(&path).lock_owned().await;
            Worktree::of(git, &caller.session).await?.close(caller.assignment, &base, closed).await
        };
        let result = close.await;
        if !path.exists() {
            return result;
        }
        closed.details.insert("worktree".to_owned(), path.to_string_lossy().into());
        result.map_err(|cause| Error::WorktreeKept(path, Box::new(cause)))
    }

    /// Removes a tree's worktrees that hold no work, and gives the others.
    pub(crate) fn prune_worktrees(&self, incarnation: &str) -> Result<Vec<PathBuf>> {
        let folder = self.0.state.worktrees(incarnation);
        let mut kept = Vec::new();
        for path in
            state::list(&folder).state_cannot("list", &folder)?.into_iter().filter(|it| it.is_dir())
        {
            match path.with_extension(MARKER).exists() {
                true => kept.push(path),
                false => state::remove_folder(&path).state_cannot("remove", &path)?,
            }
        }
        if kept.is_empty() {
            state::remove_folder(&folder).state_cannot("remove", &folder)?;
        }
        Ok(kept)
    }
}
