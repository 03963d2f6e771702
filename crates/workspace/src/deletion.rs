//! Deleting finished trees, with all that is kept for them outside the store.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use homing_domain::{Timestamp, TreeId};
use homing_runtime::ErrorKind;
use homing_runtime::upkeep::{self, LeftoverKind};
use homing_tools::{KeptTree, Options, Tools};

use crate::notes::Notes;
use crate::{Location, Paths, Result, Store};

/// A younger temporary file may belong to a process that is still writing it.
const TEMPORARY_AGE: Duration = Duration::from_secs(3600);

/// Deletes what is older than some age. It reads no config, and never touches unfinished work.
pub struct Deletion {
    store: Store,
    tools: Tools,
    notes: Notes,
    age: Duration,
    cutoff: Timestamp,
    dry_run: bool,
}

/// A tree that was deleted, or in a dry run would be.
#[derive(Debug)]
pub struct Deleted {
    /// When its outcome was published.
    pub finished: Timestamp,
    /// Its worktrees that may hold work and were kept, or why not all its checkpoints could go.
    pub kept_worktrees: Result<Vec<PathBuf>, homing_tools::Error>,
}

impl Deletion {
    /// `store` is the location's own. A dry run gives the same answers, and changes nothing.
    pub fn new(location: &Location, store: Store, age: Duration, dry_run: bool) -> Result<Self> {
        let paths = Paths::find(&location.workspace)?;
        let notes = Notes::new(&paths, &store);
        let mut options = Options::new(paths.workspace, paths.state);
        location.store_address()?.name_in(&mut options);
        let tools = Tools::new(options)?;
        let cutoff = Timestamp::from(SystemTime::now()).before(age);
        Ok(Self { store, tools, notes, age, cutoff, dry_run })
    }

    /// Deletes a tree if it finished long enough ago, has no mail and is in nobody's hands.
    pub async fn delete_tree(&self, tree: &TreeId) -> Result<Option<Deleted>> {
        let expired = upkeep::expire(&self.store.sessions, tree, self.cutoff, self.dry_run).await?;
        let Some(expired) = expired else { return Ok(None) };
        let kept_worktrees = self.forget(&expired.incarnation).await;
        Ok(Some(Deleted { finished: expired.finished, kept_worktrees }))
    }

    /// The trees that the store no longer has, and whose checkpoints a crash left behind.
    pub async fn orphans(&self) -> Result<Vec<KeptTree>> {
        let observer = self.store.observer();
        let mut orphans = Vec::new();
        // Nothing is kept for a tree before it is stored, so a new tree is never taken for one.
        for kept in self.tools.kept_trees().await? {
            let is_gone = match observer.snapshot(kept.tree.as_str()).await {
                Ok(tree) => tree.incarnation() != kept.incarnation,
                Err(error) => error.kind() == ErrorKind::NotFound,
            };
            if is_gone {
                orphans.push(kept);
            }
        }
        Ok(orphans)
    }

    /// Removes what is kept for a tree that is gone, and gives the worktrees that may hold work.
    pub async fn forget(&self, incarnation: &str) -> Result<Vec<PathBuf>, homing_tools::Error> {
        if self.dry_run {
            return Ok(Vec::new());
        }
        self.notes.forget(incarnation).await;
        self.tools.forget(incarnation).await
    }

    /// Deletes the old files that no tree needs, and gives their paths within the store.
    pub async fn delete_leftovers(&self) -> Result<Vec<String>> {
        let Some(files) = self.store.files() else { return Ok(Vec::new()) };
        let ages = [
            (LeftoverKind::SetAside, self.age),
            (LeftoverKind::Temporary, self.age.max(TEMPORARY_AGE)),
        ];
        let mut old = Vec::new();
        for (kind, age) in ages {
            let found = upkeep::leftovers(files, age).await?;
            old.extend(found.into_iter().filter(|leftover| leftover.kind == kind));
        }
        let paths = old.iter().map(|leftover| leftover.path.clone()).collect();
        if !self.dry_run {
            upkeep::sweep(files, old).await?;
        }
        Ok(paths)
    }
}
