//! What became of each item.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use homing::{Observer, Outcome, SessionId, SessionView, Status, Timestamp};
use homing_workspace::Item;
use serde_json::{Value, json};

use super::input::shown;
use crate::cli::terminal::{format, note, print, report};
use crate::cli::{Failure, Global, advice};

struct Row<'a> {
    item: &'a Item,
    /// `None` if it was never started.
    child: Option<SessionView>,
    outcome: Option<Outcome>,
    time: Option<Duration>,
    skipped: bool,
}

impl Row<'_> {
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

/// When each session's latest assignment first ran, so that time in the queue does not count.
async fn starts(
    observer: &Observer,
    root: &SessionId,
) -> homing::Result<HashMap<SessionId, Timestamp>> {
    let mut events = observer.events(root, None).await?;
    let mut starts = HashMap::new();
    while let Some(event) = events.next().await? {
        match event.kind.as_str() {
            "assigned" => drop(starts.remove(&event.session)),
            "run_started" => drop(starts.entry(event.session).or_insert(event.at)),
            _ => {}
        }
    }
    Ok(starts)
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
    let starts = starts(observer, root).await?;
    let mut rows = Vec::new();
    for item in items {
        let mut row =
            Row { item, child: item.child(&tree), outcome: None, time: None, skipped: false };
        if let Some(child) = row.child.as_ref().filter(|child| child.status.is_finished()) {
            row.outcome = tree.outcome(&child.id).await?;
            row.time = starts.get(&child.id).map(|start| child.changed.since(*start));
            row.skipped = skipped.contains(&child.id);
        }
        rows.push(row);
    }
    let succeeded = rows.iter().filter(|row| row.status() == Some(Status::Completed)).count();
    let summary = format!("{succeeded} of {} succeeded", rows.len());
    let status = match tree.root().status {
        _ if succeeded == rows.len() => Status::Completed,
        status if !status.is_finished() => Status::Paused,
        Status::Completed => Status::Failed,
        status => status,
    };
    if global.json {
        let (output, error) = match status {
            Status::Completed => (Some(&summary), None),
            _ => (None, Some(&summary)),
        };
        let items: Vec<Value> = rows.iter().map(Row::json).collect();
        print(json!({
            "session": root, "status": status, "output": output, "error": error, "usage": tree.usage(), "items": items,
        }))?;
    } else {
        print(table(&rows))?;
    }
    match status {
        Status::Completed => {
            note(format_args!("{summary}."));
            Ok(())
        }
        Status::Paused => {
            report::report(&Global { json: false, ..global.clone() }, &tree, root, None)
        }
        _ => {
            let branches = match rows.iter().any(|row| row.branch().is_some()) {
                true => {
                    " Each goes on from what it left on its branch, unless you delete that, and sees your later commits only under a new --id."
                }
                false => "",
            };
            let first = rows.iter().filter_map(|row| row.child.as_ref());
            let first = first.filter(|child| child.status != Status::Completed).take(1);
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

fn table(rows: &[Row<'_>]) -> String {
    let branch = if rows.iter().any(|row| row.branch().is_some()) { "BRANCH" } else { "" };
    let header = ["ITEM", "STATUS", "TIME", branch, "RESULT"].map(String::from).to_vec();
    let rows: Vec<_> = [header].into_iter().chain(rows.iter().map(Row::cells)).collect();
    format::table(&rows).join("\n")
}
