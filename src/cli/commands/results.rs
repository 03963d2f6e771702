//! `homing results`

use std::collections::HashSet;

use clap::Args;

use crate::cli::terminal::report::{explain_pause, note_next_step};
use crate::cli::terminal::{format, note, results};
use crate::cli::{Explain, Failure, Global, advice};

#[derive(Args)]
pub(super) struct Results {
    /// A list, or any session with children
    session: String,
}

impl Results {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (mut tree, id) = global.read(&self.session).await?;
        let mut rows = homing_workspace::Results::of(&mut tree, &id).await.explain(global)?;
        if let Some(workspace) = global.workspace_of(&tree) {
            rows = rows.in_workspace(&workspace).await;
        }
        let totals = results::show(global, &mut tree, &rows, &HashSet::new()).await?;
        let usage = format::usage(tree.usage());
        let spent = if usage.is_empty() { usage } else { format!(" The tree has used {usage}.") };
        let global = &global.advising_on(&tree);
        let merge = advice::how_to_merge(global, &id, totals.unmerged);
        let so_far = if tree.root().status.is_finished() { "" } else { " so far" };
        note(format_args!("{}{so_far}.{spent}{merge}", totals.summary()));
        match tree.needs_person() {
            true => explain_pause(global, &tree),
            false => note_next_step(global, &mut tree).await,
        }
    }
}
