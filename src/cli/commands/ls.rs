//! `homing ls`

use clap::Args;
use homing::{ErrorKind, ListedTree, Observer, SessionId, Timestamp};
use serde_json::{Value, json};

use crate::cli::terminal::{format, note, print};
use crate::cli::{Failure, Global};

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
        for ListedTree { root: id, changed, .. } in &page.trees {
            match summarise(&observer, id).await {
                Ok(tree) => trees.push(tree),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                // A tree that cannot be read hides no other.
                Err(error) => {
                    let status = if error.needs_upgrade() { "newer" } else { "damaged" };
                    let json = json!({"id": id, "status": status, "error": error.to_string()});
                    trees.push((
                        json,
                        row(
                            id,
                            status.to_owned(),
                            *changed,
                            [""; 3].map(String::from),
                            &error.to_string(),
                        ),
                    ));
                }
            }
        }
        let (json, rows): (Vec<Value>, Vec<Vec<String>>) = trees.into_iter().unzip();
        if global.json {
            return print(json!({"sessions": json, "next": page.next}));
        }
        if rows.is_empty() {
            let run = global.command_line("run TASK");
            note(format_args!("There are no sessions here. Start one with `{run}`."));
            return Ok(());
        }
        let header = ["ID", "STATUS", "CHANGED", "AGENT", "SESSIONS", "USAGE", "TASK"]
            .map(String::from)
            .to_vec();
        print(format::table(&[vec![header], rows].concat()).join("\n"))?;
        if let Some(next) = page.next {
            note(format_args!("More: `{}`", global.command_line(&format!("ls --after {next}"))));
        }
        Ok(())
    }
}

fn row(
    id: &SessionId,
    status: String,
    changed: Timestamp,
    facts: [String; 3],
    text: &str,
) -> Vec<String> {
    let ago = format!("{} ago", format::duration(format::now().since(changed)));
    [id.to_string(), status, ago].into_iter().chain(facts).chain([text.to_owned()]).collect()
}

async fn summarise(observer: &Observer, id: &SessionId) -> homing::Result<(Value, Vec<String>)> {
    let mut snapshot = observer.snapshot(id).await?;
    let root = snapshot.root();
    let task = snapshot.task(id).await?;
    let (count, changed) =
        snapshot.sessions().fold((0, root.changed), |(n, at), s| (n + 1, at.max(s.changed)));
    let owned = !root.status.is_finished() && snapshot.is_owned().await?;
    let host = snapshot.host().await?;
    // A root that waits for a paused child is, to its user, paused.
    let stuck = snapshot
        .sessions()
        .find(|s| s.status == homing::Status::Paused)
        .filter(|_| snapshot.needs_person());
    let (status, reason) =
        stuck.map_or((root.status, root.reason), |paused| (paused.status, paused.reason));
    let json = json!({
        "id": id, "agent": root.agent, "status": status, "reason": reason, "owned": owned, "sessions": count,
        "usage": snapshot.usage(), "created": snapshot.created(), "changed": changed,
        "host": host, "workspace": snapshot.scope(), "task": task.chars().take(1000).collect::<String>(),
    });
    let unowned = match host {
        _ if owned || status.is_finished() => String::new(),
        Some(host) => format!(" (no owner; pinned to {})", format::one_line(&host, 64)),
        None => " (no owner)".to_owned(),
    };
    let why = reason
        .filter(|_| status == homing::Status::Paused)
        .map(|r| format!(" [{}]", format::one_line(&r, 80)));
    let facts =
        [format::one_line(&root.agent, 30), count.to_string(), format::usage(snapshot.usage())];
    let text = format::one_line(&task, 50) + &why.unwrap_or_default();
    Ok((json, row(id, format::status(status, false) + &unowned, changed, facts, &text)))
}
