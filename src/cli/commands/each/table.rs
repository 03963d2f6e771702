//! What became of each item, and what to do next.

use std::collections::HashSet;

use homing::{SessionId, Status};
use homing_workspace::{Item, Results, Runtime};

use crate::cli::terminal::{note, report, results};
use crate::cli::{Failure, Global, advice};

/// Prints the table. Only these items decide the exit code, whatever else the tree has held.
pub(super) async fn report(
    global: &Global,
    runtime: &Runtime,
    root: &SessionId,
    items: &[Item],
    skipped: &HashSet<SessionId>,
) -> Result<(), Failure> {
    let mut tree = runtime.homing().observer().snapshot(root).await?;
    let rows = Results::of_items(&tree, items).in_workspace(runtime.workspace()).await;
    let totals = results::show(global, &mut tree, &rows, skipped).await?;
    let summary = totals.summary();
    let merge = advice::how_to_merge(global, root, totals.unmerged);
    match totals.status(&tree) {
        Status::Completed => {
            note(format_args!("{summary}.{merge}"));
            Ok(())
        }
        status if !status.is_finished() => {
            report::report(&Global { json: false, ..global.clone() }, &tree, root, None)
        }
        _ => {
            let branches = match totals.has_branches {
                true => {
                    " Each goes on from what it left on its branch, unless you delete that, and sees your later commits only if you `redo` it."
                }
                false => "",
            };
            let rest = totals.the_rest();
            let show = totals.first_other.map(|id| global.command_line(&format!("show {id}")));
            let show = show.map(|it| format!(" `{it}` has the whole story.")).unwrap_or_default();
            let longer =
                advice::longer_timeout(&tree, &tree.root()).map(humantime::format_duration);
            let flag = longer.map(|time| format!(", with `--timeout {time}`,")).unwrap_or_default();
            Err(Failure::failed(format!(
                "{summary}. The same command{flag} tries {rest} again.{branches}{show}{merge}"
            )))
        }
    }
}
