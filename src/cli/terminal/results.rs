//! The table of what became of each item or session.

use std::collections::HashSet;

use homing::{SessionId, Snapshot, Status};
use homing_tools::BranchState;
use homing_workspace::{Results, Row};
use serde_json::json;

use super::{format, print, print_part};
use crate::cli::{Explain, Failure, Global};

const HEADER: [&str; 7] = ["ITEM", "STATUS", "TIME", "USAGE", "CHANGES", "BRANCH", "RESULT"];

/// What the rows come to.
#[derive(Default)]
pub(crate) struct Totals {
    rows: usize,
    succeeded: usize,
    pub(crate) has_branches: bool,
    /// Rows that have succeeded, with a branch that waits to be merged.
    pub(crate) unmerged: usize,
    /// The first session that has not succeeded.
    pub(crate) first_other: Option<SessionId>,
}

impl Totals {
    fn add(&mut self, row: &Row) {
        self.rows += 1;
        self.has_branches |= row.branch().is_some();
        if row.status() == Some(Status::Completed) {
            self.succeeded += 1;
            self.unmerged += usize::from(row.branch_state == Some(BranchState::Unmerged));
        } else if self.first_other.is_none() {
            self.first_other = row.session.as_ref().map(|session| session.id.clone());
        }
    }

    pub(crate) fn summary(&self) -> String {
        format!("{} of {} succeeded", self.succeeded, self.rows)
    }

    /// How a sentence after the summary refers to the rows that have not succeeded.
    pub(crate) fn the_rest(&self) -> &'static str {
        match (self.succeeded, self.rows) {
            (0, 1) => "it",
            (0, _) => "them",
            _ => "the others",
        }
    }

    /// Only these rows decide it, whatever else the tree has held.
    pub(crate) fn status(&self, tree: &Snapshot) -> Status {
        match tree.root().status {
            _ if self.succeeded == self.rows => Status::Completed,
            Status::Completed => Status::Failed,
            status if status.is_finished() => status,
            _ if tree.needs_person() => Status::Paused,
            _ => Status::Running,
        }
    }
}

/// Prints the table, or its JSON. `skipped` had succeeded before this command began.
pub(crate) async fn show(
    global: &Global,
    tree: &mut Snapshot,
    results: &Results,
    skipped: &HashSet<SessionId>,
) -> Result<Totals, Failure> {
    let mut totals = Totals::default();
    let mut lines = Vec::new();
    if global.json {
        print_part(r#"{"items":["#)?;
    }
    for place in results.places() {
        let row = results.row(tree, place).await.explain(global)?;
        totals.add(&row);
        if global.json {
            let mut item = row.json();
            item["skipped"] = row.session.is_some_and(|it| skipped.contains(&it.id)).into();
            // One write for each item: stdout would otherwise take it a kilobyte at a time.
            print_part(format!("{}{item}", if place == 0 { "" } else { "," }))?;
        } else {
            lines.push(cells(&row));
        }
    }
    if global.json {
        print_rest_of_json(tree, &totals)?;
    } else {
        print(format::table_under(&HEADER, lines).join("\n"))?;
    }
    Ok(totals)
}

fn print_rest_of_json(tree: &Snapshot, totals: &Totals) -> Result<(), Failure> {
    let status = totals.status(tree);
    let is_completed = status == Status::Completed;
    print(format_args!(
        r#"],"error":{},"output":{},"session":{},"status":{},"usage":{}}}"#,
        json!((!is_completed).then(|| totals.summary())),
        json!(is_completed.then(|| totals.summary())),
        json!(tree.root().id),
        json!(status),
        json!(tree.usage()),
    ))
}

fn cells(row: &Row) -> Vec<String> {
    let first_line = || row.output()?.lines().find(|line| !line.trim().is_empty());
    let text = match &row.session {
        // Each cause is given once, below the table.
        Some(session) if session.status == Status::Paused && session.requests.is_empty() => {
            String::new()
        }
        _ => row.error().unwrap_or_else(|| first_line().unwrap_or_default().to_owned()),
    };
    let branch = match row.branch_state {
        Some(BranchState::Merged) => "(merged)",
        Some(BranchState::Lost | BranchState::Deleted) => "(deleted)",
        // A merge deletes it, and there is nothing on it to look at.
        _ if row.changed_nothing() => "",
        _ => row.branch().unwrap_or_default(),
    };
    vec![
        format::item(&row.name),
        row.status().map_or_else(|| "-".to_owned(), |status| format::status(status, false)),
        row.time.map(format::duration).unwrap_or_default(),
        format::usage(row.usage),
        row.detail("diffstat").map(short_diffstat).unwrap_or_default(),
        branch.to_owned(),
        format::one_line(&text, if row.error().is_some() { 160 } else { 80 }),
    ]
}

/// Turns `2 files changed, 3 insertions(+), 1 deletion(-)` into `2 files +3 -1`.
fn short_diffstat(diffstat: &str) -> String {
    let shortened = |part: &str| {
        let number = part.split(' ').next().unwrap_or_default();
        match part {
            _ if part.ends_with("(+)") => format!("+{number}"),
            _ if part.ends_with("(-)") => format!("-{number}"),
            _ => part.trim_end_matches(" changed").to_owned(),
        }
    };
    format::one_line(&diffstat.split(", ").map(shortened).collect::<Vec<_>>().join(" "), 40)
}
