//! `homing store gc`

use std::time::Duration;

use clap::Args;
use homing::FileStore;
use homing_domain::TreeId;
use homing_runtime::upkeep::{self, LeftoverKind};
use homing_tools::{Options, Tools};
use serde_json::{Value, json};

use super::{Account, Opened, count};
use crate::cli::{Failure, Global, format, warn};
use homing_workspace::Paths;

/// A younger temporary file may belong to a process that is still writing it.
const TEMPORARY_AGE: Duration = Duration::from_secs(3600);

#[derive(Args)]
pub(crate) struct Gc {
    /// How long ago a tree must have finished, such as 30d or 12h
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Duration,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
}

impl Gc {
    pub(super) async fn run(
        self,
        opened: &Opened,
        global: &Global,
        account: &mut Account,
    ) -> Result<Value, Failure> {
        let paths = Paths::find(&global.workspace)?;
        let tools =
            Tools::new(Options::new(paths.workspace, paths.state)).map_err(Failure::failed)?;
        let cutoff = format::now().before(self.older_than);
        let (mut trees, mut left) = (Vec::new(), Vec::new());
        for tree in opened.all().await? {
            match upkeep::expire(&opened.store, &tree, cutoff, self.dry_run).await {
                Ok(None) => {}
                Ok(Some(deleted)) => {
                    account.say(format_args!("{tree} (finished {})", deleted.finished))?;
                    if !self.dry_run {
                        forget(&tools, &tree, &deleted.incarnation).await;
                    }
                    trees.push(tree);
                }
                Err(error) => {
                    account.fail(&tree, &format!("kept: {error}"))?;
                    left.push(json!({"tree": tree, "error": error.to_string()}));
                }
            }
        }
        let files = match &opened.files {
            Some(files) => self.sweep(files).await?,
            None => Vec::new(),
        };
        files.iter().try_for_each(|path| account.say(path))?;
        let verb = if self.dry_run { "Would delete" } else { "Deleted" };
        let (deleted, swept) = (count(trees.len(), "tree"), count(files.len(), "other file"));
        account.say(format_args!("{verb} {deleted} and {swept}."))?;
        Ok(json!({"dry_run": self.dry_run, "trees": trees, "files": files, "failed": left}))
    }

    /// Removes old files that no tree needs, and returns their paths within the store.
    async fn sweep(&self, store: &FileStore) -> Result<Vec<String>, Failure> {
        let ages = [
            (LeftoverKind::SetAside, self.older_than),
            (LeftoverKind::Temporary, self.older_than.max(TEMPORARY_AGE)),
        ];
        let mut old = Vec::new();
        for (kind, age) in ages {
            let found = upkeep::leftovers(store, age).await.map_err(Failure::failed)?;
            old.extend(found.into_iter().filter(|leftover| leftover.kind == kind));
        }
        let paths = old.iter().map(|leftover| leftover.path.clone()).collect();
        if !self.dry_run {
            upkeep::sweep(store, old).await.map_err(Failure::failed)?;
        }
        Ok(paths)
    }
}

/// Drops a deleted tree's checkpoints and clean worktrees.
async fn forget(tools: &Tools, tree: &TreeId, incarnation: &str) {
    let kept = |path: &std::path::PathBuf| {
        format!("a worktree of `{tree}` may hold work, and was kept: {}", path.display())
    };
    warn(&match tools.forget(incarnation).await {
        Ok(worktrees) => worktrees.iter().map(kept).collect(),
        Err(error) => vec![format!("not all the checkpoints of `{tree}` were removed: {error}")],
    });
}
