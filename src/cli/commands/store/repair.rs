//! `homing store repair`

use homing_domain::TreeId;
use homing_runtime::upkeep::{self, Loss, Repair};
use homing_workspace::Store;
use serde_json::{Value, json};

use super::summary::{Summary, count};
use super::trees::Trees;
use crate::cli::{Explain, Failure, Global};

pub(super) async fn repair(
    global: &Global,
    store: &Store,
    named: Trees,
    summary: &mut Summary,
) -> Result<Value, Failure> {
    let Some(files) = store.files() else {
        let message = "only a file store can be repaired; restore a database from its backups";
        return Err(Failure::usage(message));
    };
    let mut repaired = Vec::new();
    let mut left = Vec::new();
    let trees = named.select(global, store).await?;
    if !trees.is_empty() {
        // A copy may lack the store's empty folders, which opening it for work makes again.
        let address = global.location().store_address().explain(global)?;
        address.open().await.explain(global)?;
    }
    for tree in trees {
        let why = match upkeep::repair(files, &tree).await {
            Ok(Repair::Missing | Repair::Unchanged) => continue,
            Ok(Repair::Marked) => {
                summary
                    .say(format_args!("{tree}: marked as unfinished again; nothing was lost"))?;
                repaired.push(json!({"tree": tree, "original": null, "dropped": []}));
                continue;
            }
            Ok(Repair::Cut(loss)) => {
                repaired.push(describe(global, &tree, &loss, summary)?);
                continue;
            }
            Ok(Repair::Busy) => "another process owns it; stop that one and try again".to_owned(),
            Err(error) => error.to_string(),
        };
        summary.fail(&tree, &format!("not repaired: {why}"))?;
        left.push(json!({"tree": tree, "error": why}));
    }
    summary.say(format_args!("Repaired {}.", count(repaired.len(), "tree")))?;
    Ok(json!({"repaired": repaired, "failed": left}))
}

fn describe(
    global: &Global,
    tree: &TreeId,
    loss: &Loss,
    summary: &Summary,
) -> Result<Value, Failure> {
    let Loss { original, kept_commits, kept_events, .. } = loss;
    summary.say(format_args!(
        "{tree}: kept {}, and could not save:",
        count(*kept_commits, "commit")
    ))?;
    loss.dropped.iter().try_for_each(|dropped| summary.say(format_args!("  {dropped}")))?;
    summary.say(format_args!("  The original is {original}."))?;
    if *kept_commits == 0 {
        summary.say("  Nothing was left, so the tree is gone.")?;
    } else {
        summary.say(format_args!(
            "  `{}` goes on from there. It may repeat what was dropped, side effects included.",
            global.command_line(&format!("resume {tree}"))
        ))?;
    }
    let dropped = loss.dropped.iter().map(|dropped| {
        json!({
            "intact": dropped.intact,
            "commits": dropped.commits.as_ref().map(|commits| [commits.start(), commits.end()]),
            "lines": [dropped.lines.start(), dropped.lines.end()],
            "offset": dropped.bytes.start,
            "bytes": dropped.bytes.end - dropped.bytes.start,
        })
    });
    Ok(json!({
        "tree": tree,
        "original": original,
        "kept_commits": kept_commits,
        "kept_events": kept_events,
        "dropped": dropped.collect::<Value>(),
    }))
}
