//! `homing ls`

use clap::Args;
use homing::{ErrorKind, ListedTree, Observer, SessionId, Status, Timestamp};
use serde_json::json;

use crate::cli::terminal::{format, note, print};
use crate::cli::views::{Listed, TreePage, TreeSummary};
use crate::cli::{Failure, Global, advice};

#[derive(Args)]
pub(super) struct Ls {
    /// How many trees to show, the most recently changed first
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Show the page after the one that gave this cursor
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
}

impl Ls {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let observer = global.observer().await?;
        let page = observer.list(self.after.as_deref(), self.limit as usize).await?;
        let mut trees = Vec::new();
        for ListedTree { root: id, changed, .. } in page.trees {
            match summarise(&observer, &id).await {
                Ok(tree) => trees.push(Listed::Read(Box::new(tree))),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                // A tree that cannot be read hides no other.
                Err(error) => {
                    let status = if error.needs_upgrade() { "newer" } else { "damaged" };
                    trees.push(Listed::Unreadable {
                        id,
                        status,
                        error: error.to_string(),
                        changed,
                    });
                }
            }
        }
        if global.json {
            return print(json!(TreePage { sessions: trees, next: page.next }));
        }
        if trees.is_empty() {
            let run = global.command_line("run TASK");
            note(format_args!("There are no sessions here. Start one with `{run}`."));
            advice::other_workspace(global).into_iter().for_each(note);
            return Ok(());
        }
        let header = ["ID", "STATUS", "CHANGED", "AGENT", "SESSIONS", "USAGE", "TASK"];
        let mut rows = vec![header.map(String::from).to_vec()];
        rows.extend(trees.iter().map(row));
        print(format::table(&rows).join("\n"))?;
        if let Some(next) = page.next {
            note(format_args!("More: `{}`", global.command_line(&format!("ls --after {next}"))));
        }
        Ok(())
    }
}

async fn summarise(observer: &Observer, id: &SessionId) -> homing::Result<TreeSummary> {
    TreeSummary::read(&mut observer.snapshot(id).await?).await
}

fn row(listed: &Listed) -> Vec<String> {
    match listed {
        Listed::Read(tree) => vec![
            tree.id.to_string(),
            status(tree),
            ago(tree.changed),
            format::one_line(&tree.agent, 30),
            tree.sessions.to_string(),
            format::usage(tree.usage),
            task(tree),
        ],
        Listed::Unreadable { id, status, error, changed } => {
            let cells = [id.as_str(), status, &ago(*changed), "", "", "", error];
            cells.map(String::from).to_vec()
        }
    }
}

fn ago(changed: Timestamp) -> String {
    format!("{} ago", format::duration(format::now().since(changed)))
}

fn status(tree: &TreeSummary) -> String {
    let status = format::status(tree.status, false);
    match &tree.host {
        _ if tree.owned || tree.status.is_finished() => status,
        Some(host) => format!("{status} (no owner; pinned to {})", format::one_line(host, 64)),
        None if tree.is_asleep => format!("{status} (for a timer)"),
        None => format!("{status} (no owner)"),
    }
}

fn task(tree: &TreeSummary) -> String {
    let task = format::one_line(&tree.task_in_words, 50);
    match &tree.reason {
        Some(why) if tree.status == Status::Paused => {
            format!("{task} [{}]", format::one_line(why, 1000))
        }
        _ => task,
    }
}
