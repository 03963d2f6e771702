//! What became of each item.

use std::collections::HashSet;
use std::time::Duration;

use homing::{Observer, Outcome, SessionId, SessionView, Snapshot, Status};
use homing_workspace::Item;
use serde_json::{Value, json};

use super::input::shown;
use crate::cli::terminal::{format, note, print, print_part, report};
use crate::cli::{Failure, Global, advice};

/// It holds an output, so only one is kept at a time.
struct Row<'a> {
    item: &'a Item,
    /// `None` if it was never started.
    child: Option<SessionView>,
    outcome: Option<Outcome>,
    time: Option<Duration>,
    skipped: bool,
}

impl<'a> Row<'a> {
    async fn read(
        tree: &mut Snapshot,
        item: &'a Item,
        skipped: &HashSet<SessionId>,
    ) -> homing::Result<Self> {
        let child = item.child(tree);
        let mut row = Self { item, child, outcome: None, time: None, skipped: false };
        if let Some(child) = row.child.as_ref().filter(|child| child.status.is_finished()) {
            row.outcome = tree.outcome(&child.id).await?;
            // Time in the queue does not count.
            row.time = tree.started(&child.id)?.map(|start| child.changed.since(start));
            row.skipped = skipped.contains(&child.id);
        }
        Ok(row)
    }

    fn status(&self) -> Option<Status> {
        self.child.as_ref().map(|child| child.status)
    }

    fn output(&self) -> Option<&str> {
        self.outcome.as_ref()?.output.as_deref()
    }

    fn error(&self) -> Option<String> {
        match (&self.outcome, &self.child) {
            (Some(outcome), _) => outcome.error(),
            (None, Some(child)) => child.reason.clone(),
            (None, None) => Some("it was not started".to_owned()),
        }
    }

    fn branch(&self) -> Option<&str> {
        self.outcome.as_ref()?.details.get("branch")?.as_str()
    }

    fn cells(&self) -> Vec<String> {
        let first_line = || self.output()?.lines().find(|line| !line.trim().is_empty());
        let text = match &self.child {
            // Each cause is given once, below the table.
            Some(child) if child.status == Status::Paused && child.requests.is_empty() => {
                String::new()
            }
            _ => self.error().unwrap_or_else(|| first_line().unwrap_or_default().to_owned()),
        };
        vec![
            shown(self.item),
            self.status().map_or_else(|| "-".to_owned(), |status| format::status(status, false)),
            self.time.map(format::duration).unwrap_or_default(),
            self.branch().unwrap_or_default().to_owned(),
            format::one_line(&text, if self.error().is_some() { 160 } else { 80 }),
        ]
    }

    fn json(&self) -> Value {
        json!({
            "item": self.item.text,
            "session": self.child.as_ref().map(|child| &child.id),
            "status": self.status(),
            "output": self.output(),
            "error": self.error(),
            "elapsed_ms": self.time.map(|time| time.as_millis() as u64),
            "branch": self.branch(),
            "details": self.outcome.as_ref().map(|outcome| &outcome.details),
            "skipped": self.skipped,
        })
    }
}

/// Prints the table. Only these items decide the exit code, whatever else the tree has held.
pub(super) async fn report(
    global: &Global,
    observer: &Observer,
    root: &SessionId,
    items: &[Item],
    skipped: &HashSet<SessionId>,
) -> Result<(), Failure> {
    let mut tree = observer.snapshot(root).await?;
    let has_succeeded = |child: &SessionView| child.status == Status::Completed;
    let succeeded = items.iter().filter_map(|item| item.child(&tree)).filter(has_succeeded).count();
    let summary = format!("{succeeded} of {} succeeded", items.len());
    let status = match tree.root().status {
        _ if succeeded == items.len() => Status::Completed,
        status if !status.is_finished() => Status::Paused,
        Status::Completed => Status::Failed,
        status => status,
    };
    let has_branches = if global.json {
        print_json(&mut tree, items, skipped, status, &summary).await?
    } else {
        print_table(&mut tree, items, skipped).await?
    };
    match status {
        Status::Completed => {
            note(format_args!("{summary}."));
            Ok(())
        }
        Status::Paused => {
            report::report(&Global { json: false, ..global.clone() }, &tree, root, None)
        }
        _ => {
            let branches = match has_branches {
                true => {
                    " Each goes on from what it left on its branch, unless you delete that, and sees your later commits only under a new --id."
                }
                false => "",
            };
            let children = items.iter().filter_map(|item| item.child(&tree));
            let first = children.filter(|child| !has_succeeded(child)).take(1);
            let show = first.map(|child| global.command_line(&format!("show {}", child.id)));
            let show: String =
                show.map(|command| format!(" `{command}` has the whole story.")).collect();
            let longer =
                advice::longer_timeout(&tree, &tree.root()).map(humantime::format_duration);
            let flag = longer.map(|time| format!(", with `--timeout {time}`,")).unwrap_or_default();
            Err(Failure::failed(format!(
                "{summary}. The same command{flag} tries the others again.{branches}{show}"
            )))
        }
    }
}

/// Says whether any item has a branch.
async fn print_table(
    tree: &mut Snapshot,
    items: &[Item],
    skipped: &HashSet<SessionId>,
) -> Result<bool, Failure> {
    let mut lines = Vec::new();
    let mut has_branches = false;
    for item in items {
        let row = Row::read(tree, item, skipped).await?;
        has_branches |= row.branch().is_some();
        lines.push(row.cells());
    }
    let branch = if has_branches { "BRANCH" } else { "" };
    lines.insert(0, ["ITEM", "STATUS", "TIME", branch, "RESULT"].map(String::from).to_vec());
    print(format::table(&lines).join("\n"))?;
    Ok(has_branches)
}

/// Prints one object, an item at a time. Says whether any item has a branch.
async fn print_json(
    tree: &mut Snapshot,
    items: &[Item],
    skipped: &HashSet<SessionId>,
    status: Status,
    summary: &str,
) -> Result<bool, Failure> {
    let is_completed = status == Status::Completed;
    let error = json!((!is_completed).then_some(summary));
    print_part(format_args!(r#"{{"error":{error},"items":["#))?;
    let mut has_branches = false;
    for (index, item) in items.iter().enumerate() {
        let row = Row::read(tree, item, skipped).await?;
        has_branches |= row.branch().is_some();
        let comma = if index == 0 { "" } else { "," };
        // One write for each item: stdout would otherwise take it a kilobyte at a time.
        print_part(format!("{comma}{}", row.json()))?;
    }
    print(format_args!(
        r#"],"output":{},"session":{},"status":{},"usage":{}}}"#,
        json!(is_completed.then_some(summary)),
        json!(tree.root().id),
        json!(status),
        json!(tree.usage()),
    ))?;
    Ok(has_branches)
}
