//! `homing inbox`

use clap::Args;
use homing::InboxItem;
use serde_json::json;

use crate::cli::terminal::report::note_next_step;
use crate::cli::terminal::{format, print};
use crate::cli::{Failure, Global, views};

#[derive(Args)]
pub(super) struct Inbox {
    /// The session
    session: String,
}

impl Inbox {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (mut snapshot, id) = global.read(&self.session).await?;
        let inbox = snapshot.inbox(&id, 0..u64::MAX).await?;
        if global.json {
            return print(json!(views::Inbox { session: &id, envelopes: &inbox.envelopes }));
        }
        let header = ["SEQ", "STATE", "KIND", "FROM", "TEXT"].map(String::from).to_vec();
        let rows: Vec<_> =
            [header].into_iter().chain(inbox.envelopes.iter().map(inbox_row)).collect();
        print(format::table(&rows).join("\n"))?;
        note_next_step(global, &mut snapshot).await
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
