//! `homing redo`

use std::collections::HashSet;

use clap::Args;
use homing::Status;
use homing_workspace::Results;

use crate::cli::running::Running;
use crate::cli::terminal::report::explain_pause;
use crate::cli::terminal::{note, progress, results};
use crate::cli::{Exit, Explain, Failure, Global, advice, drive};

#[derive(Args)]
pub(super) struct Redo {
    /// A list's child, or its item
    session: String,
    #[command(flatten)]
    running: Running,
}

impl Redo {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let child = global.find(&self.session).await?;
        let global = &global.for_session(child.as_str()).await?;
        let workspace = self.running.load(global)?;
        let foreground = self.running.open(global, workspace).await?;
        let begun = foreground.runtime.continue_and_redo(&child).await.explain(global);
        let (root, item) = foreground.or_close(begun).await?;
        if self.running.detach {
            return drive::finish(global, &foreground, vec![root], true).await;
        }
        let resume = drive::resume_command(global, std::slice::from_ref(&root)).await;
        let body = async {
            let items = [item];
            progress::follow(&foreground.runtime, &root.session, &items, &HashSet::new()).await?;
            let mut tree = root.session.snapshot().await?;
            let rows = Results::of_items(&tree, &items);
            let rows = rows.in_workspace(foreground.runtime.workspace()).await;
            let totals = results::show(global, &mut tree, &rows, &HashSet::new()).await?;
            match totals.status(&tree) {
                Status::Completed => {
                    let merge = advice::how_to_merge(global, root.session.id(), totals.unmerged);
                    note(format_args!(
                        "It takes the place of {child}, whose transcript is kept.{merge}"
                    ));
                    Ok(())
                }
                status if status.is_finished() => Err(Failure::silent(Exit::Failed)),
                _ => explain_pause(global, &tree).and(Err(Failure::silent(Exit::Paused))),
            }
        };
        foreground.run(body, || format!("Go on with `{resume}`.")).await
    }
}
