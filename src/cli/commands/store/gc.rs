//! `homing store gc`

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use homing_domain::TreeId;
use homing_workspace::{Deletion, Store};
use serde_json::{Value, json};

use super::summary::{Summary, count};
use crate::cli::terminal::warn;
use crate::cli::{Explain, Failure, Global};

#[derive(Args)]
pub(in crate::cli) struct Gc {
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
        global: &Global,
        store: &Store,
        summary: &mut Summary,
    ) -> Result<Value, Failure> {
        let deletion =
            Deletion::new(&global.location(), store.clone(), self.older_than, self.dry_run);
        let deletion = deletion.explain(global)?;
        let mut trees = Vec::new();
        let mut left = Vec::new();
        for tree in store.trees().await.explain(global)? {
            match deletion.delete_tree(&tree).await {
                Ok(None) => {}
                Ok(Some(deleted)) => {
                    summary.say(format_args!("{tree} (finished {})", deleted.finished))?;
                    warn(&remains(&tree, &deleted.kept_worktrees));
                    trees.push(tree);
                }
                Err(error) => {
                    summary.fail(&tree, &format!("kept: {error}"))?;
                    left.push(json!({"tree": tree, "error": error.to_string()}));
                }
            }
        }
        for orphan in deletion.orphans().await.explain(global)? {
            summary.say(format_args!("the checkpoints of {}, which is gone", orphan.tree))?;
            warn(&remains(&orphan.tree, &deletion.forget(&orphan.incarnation).await));
        }
        let files = deletion.delete_leftovers().await.explain(global)?;
        for path in &files {
            summary.say(path)?;
        }
        summary.say(format_args!(
            "{} {} and {}.",
            if self.dry_run { "Would delete" } else { "Deleted" },
            count(trees.len(), "tree"),
            count(files.len(), "other file"),
        ))?;
        Ok(json!({"dry_run": self.dry_run, "trees": trees, "files": files, "failed": left}))
    }
}

/// What is left of a deleted tree.
fn remains(
    tree: &TreeId,
    kept_worktrees: &Result<Vec<PathBuf>, impl std::fmt::Display>,
) -> Vec<String> {
    let kept = |path: &PathBuf| {
        format!("a worktree of `{tree}` may hold work, and was kept: {}", path.display())
    };
    match kept_worktrees {
        Ok(worktrees) => worktrees.iter().map(kept).collect(),
        Err(error) => vec![format!("not all the checkpoints of `{tree}` were removed: {error}")],
    }
}
