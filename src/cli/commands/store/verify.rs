//! `homing store verify`

use homing_runtime::upkeep::Report;
use homing_workspace::Store;
use serde_json::{Value, json};

use super::summary::{Summary, count};
use super::trees::Trees;
use crate::cli::{Failure, Global};

pub(super) async fn verify(
    global: &Global,
    store: &Store,
    named: Trees,
    summary: &mut Summary,
) -> Result<Value, Failure> {
    let mut rows = Vec::new();
    let mut commits = 0;
    for tree in named.select(global, store).await? {
        let (report, problems): (_, Vec<_>) = match store.verify(&tree).await {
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
            summary.say(format_args!(
                "{tree}: a crash left {bytes} of an unfinished commit, which its next owner sets aside"
            ))?;
        }
        problems.iter().try_for_each(|(_, message)| summary.fail(&tree, message))?;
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
    let trees = count(rows.len(), "tree");
    let commits = count(commits, "commit");
    let problems = count(summary.failures, "problem");
    summary.say(format_args!("Checked {trees} and {commits}: {problems}."))?;
    Ok(json!({"ok": summary.failures == 0, "trees": rows}))
}
