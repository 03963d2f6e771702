//! `homing tree` and `inbox`.

use std::collections::HashMap;

use clap::Args;
use homing::{InboxItem, SessionId, Snapshot};
use serde_json::json;

use crate::cli::{Failure, Global, format, live, note, print};

#[derive(Args)]
pub(crate) struct Target {
    /// The session
    session: String,
}

impl Target {
    pub(crate) async fn read(&self, global: &Global) -> Result<(Snapshot, SessionId), Failure> {
        global.read(&self.session).await
    }

    pub(crate) async fn tree(self, global: &Global) -> Result<(), Failure> {
        let (mut snapshot, id) = self.read(global).await?;
        let sessions = live::within(&snapshot, &id);
        if global.json {
            return print(
                json!({"sessions": sessions, "owned": snapshot.is_owned().await?, "host": snapshot.host().await?, "usage": snapshot.usage()}),
            );
        }
        print(format::tree(&sessions, &HashMap::new(), false).join("\n"))?;
        note_if_unowned(global, &mut snapshot).await
    }

    pub(crate) async fn inbox(self, global: &Global) -> Result<(), Failure> {
        let (mut snapshot, id) = self.read(global).await?;
        let inbox = snapshot.inbox(&id, 0..u64::MAX).await?;
        if global.json {
            return print(json!({"session": id, "envelopes": inbox.envelopes}));
        }
        let header = ["SEQ", "STATE", "KIND", "FROM", "TEXT"].map(String::from).to_vec();
        let rows: Vec<_> =
            [header].into_iter().chain(inbox.envelopes.iter().map(inbox_row)).collect();
        print(format::table(&rows).join("\n"))?;
        note_if_unowned(global, &mut snapshot).await
    }
}

fn inbox_row(item: &InboxItem) -> Vec<String> {
    let envelope = &item.envelope;
    let state = match item.fenced_to {
        _ if item.admitted => "admitted".to_owned(),
        Some(run) => format!("fenced to run {run}"),
        None => "pending".to_owned(),
    };
    let kind = json!(envelope.kind()).as_str().unwrap_or_default().to_owned();
    let error = envelope.outcome().and_then(|outcome| outcome.error());
    vec![
        envelope.seq().unwrap_or_default().to_string(),
        state,
        envelope.outcome().map_or(kind, |outcome| format!("outcome: {}", outcome.status)),
        envelope.sender().map(ToString::to_string).unwrap_or_default(),
        format::one_line(error.as_deref().unwrap_or(envelope.text()), 70),
    ]
}

pub(crate) async fn note_if_unowned(
    global: &Global,
    snapshot: &mut Snapshot,
) -> Result<(), Failure> {
    let root = snapshot.root();
    if !root.status.is_finished() && !snapshot.is_owned().await? {
        let resume = global.command_line(&format!("resume {}", root.id));
        let (pin, there) = match snapshot.host().await? {
            Some(host) => (format!(", and it is pinned to the host {host:?}"), " there"),
            None => Default::default(),
        };
        note(format_args!(
            "No process owns this unfinished tree now{pin}. Go on{there} with `{resume}`."
        ));
    }
    Ok(())
}
