//! `homing store repair`

use homing_domain::TreeId;
use homing_runtime::upkeep::{self, Loss, Repair};
use serde_json::{Value, json};

use super::{Account, Opened, Trees, count};
use crate::cli::Failure;

pub(super) async fn repair(
    opened: &Opened,
    named: Trees,
    account: &mut Account,
) -> Result<Value, Failure> {
    let Opened { files: Some(files), place, .. } = opened else {
        let message = "only a file store can be repaired; restore a database from its backups";
        return Err(Failure::usage(message));
    };
    let (mut repaired, mut left) = (Vec::new(), Vec::new());
    let trees = opened.select(named).await?;
    if !trees.is_empty() {
        // A copy may lack the store's empty folders, which opening it for work makes again.
        place.open().await?;
    }
    for tree in trees {
        let why = match upkeep::repair(files, &tree).await {
            Ok(Repair::Missing | Repair::Unchanged) => continue,
            Ok(Repair::Marked) => {
                account
                    .say(format_args!("{tree}: marked as unfinished again; nothing was lost"))?;
                repaired.push(json!({"tree": tree, "original": null, "dropped": []}));
                continue;
            }
            Ok(Repair::Cut(loss)) => {
                repaired.push(describe(&tree, &loss, account)?);
                continue;
            }
            Ok(Repair::Busy) => "another process owns it; stop that one and try again".to_owned(),
            Err(error) => error.to_string(),
        };
        account.fail(&tree, &format!("not repaired: {why}"))?;
        left.push(json!({"tree": tree, "error": why}));
    }
    account.say(format_args!("Repaired {}.", count(repaired.len(), "tree")))?;
    Ok(json!({"repaired": repaired, "failed": left}))
}

fn describe(tree: &TreeId, loss: &Loss, account: &Account) -> Result<Value, Failure> {
    let Loss { original, kept_commits, kept_events, .. } = loss;
    account.say(format_args!(
        "{tree}: kept {}, and could not save:",
        count(*kept_commits, "commit")
    ))?;
    loss.dropped.iter().try_for_each(|dropped| account.say(format_args!("  {dropped}")))?;
    account.say(format_args!("  The original is {original}."))?;
    if *kept_commits == 0 {
        account.say("  Nothing was left, so the tree is gone.")?;
    } else {
        account.say(format_args!(
            "  `homing resume {tree}` goes on from there. It may repeat what was dropped, side effects included."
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
