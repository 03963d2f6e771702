//! `homing store verify`

use homing_runtime::upkeep::Report;
use serde_json::{Value, json};

use super::{Account, Opened, Trees, count};
use crate::cli::Failure;

pub(super) async fn verify(
    opened: &Opened,
    named: Trees,
    account: &mut Account,
) -> Result<Value, Failure> {
    let (mut rows, mut commits) = (Vec::new(), 0);
    for tree in opened.select(named).await? {
        let (report, problems): (_, Vec<_>) = match opened.verify(&tree).await {
            Ok(None) => continue,
            Ok(Some(report)) => {
                let problems = report.problems.iter().map(|p| (p.kind(), p.to_string())).collect();
                (report, problems)
            }
            Err(error) => (Report::default(), vec![("unreadable", error.to_string())]),
        };
        let torn = report.torn.map_or(0, |bytes| bytes.end - bytes.start);
        if torn > 0 {
            let bytes = count(torn, "byte");
            account.say(format_args!(
                "{tree}: a crash left {bytes} of an unfinished commit, which its next owner sets aside"
            ))?;
        }
        problems.iter().try_for_each(|(_, message)| account.fail(&tree, message))?;
        let problems = problems.iter().map(|(kind, text)| json!({"kind": kind, "message": text}));
        commits += report.commits;
        rows.push(json!({
            "tree": tree,
            "status": report.status,
            "commits": report.commits,
            "events": report.events,
            "torn_bytes": torn,
            "problems": problems.collect::<Value>(),
        }));
    }
    let (trees, commits) = (count(rows.len(), "tree"), count(commits, "commit"));
    let problems = count(account.failures, "problem");
    account.say(format_args!("Checked {trees} and {commits}: {problems}."))?;
    Ok(json!({"ok": account.failures == 0, "trees": rows}))
}
