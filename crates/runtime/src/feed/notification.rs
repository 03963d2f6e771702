//! An entry of the feed, as those outside are told of it.

use homing_domain::Status;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{EntryKind, Feed, FeedEntry};
use crate::{Outcome, ParkedCall, RequestKind, Result, Snapshot};

/// Bytes of an output or of a call's arguments. An endpoint that refused one large notification
/// would never get those after it.
const MAX_TEXT: usize = 16 << 10;
const SENTENCE_CHARS: usize = 300;

/// What a notification tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    /// A root has its outcome.
    Outcome,
    /// A call waits for an approval or a result.
    Request,
    /// A session is paused for something else.
    Paused,
}

/// The body of a webhook, and a message of the workspace's stream.
#[derive(Clone, Debug, Serialize)]
pub struct Notification {
    /// The same each time that it is sent.
    pub id: String,
    /// What it tells of.
    #[serde(rename = "type")]
    pub kind: NotificationKind,
    /// When that happened, in RFC 3339.
    pub timestamp: String,
    /// One line, for people.
    pub text: String,
    /// The outcome, the call or the pause.
    pub data: Value,
}

impl FeedEntry {
    /// The kind of its notification.
    pub fn notification_kind(&self) -> NotificationKind {
        match self.kind {
            EntryKind::Outcome { .. } => NotificationKind::Outcome,
            EntryKind::Request { .. } => NotificationKind::Request,
            EntryKind::Pause { .. } => NotificationKind::Paused,
        }
    }
}

impl Feed {
    /// `None` if the entry's tree is gone, or its request or pause is over.
    pub async fn notification(&self, entry: &FeedEntry) -> Result<Option<Notification>> {
        let Some(mut tree) = self.open(entry).await? else { return Ok(None) };
        let told = match &entry.kind {
            EntryKind::Outcome { .. } => self.outcome(entry, &mut tree).await?.map(of_outcome),
            EntryKind::Request { session, id } => {
                let calls = ParkedCall::under(&tree, session)?;
                calls.into_iter().find(|call| call.request.id == *id).map(of_call)
            }
            EntryKind::Pause { session } => of_pause(&tree, session.as_str())?,
        };
        Ok(told.map(|(sentence, data)| Notification {
            id: entry.id.clone(),
            kind: entry.notification_kind(),
            timestamp: entry.at.to_string(),
            text: one_line(&sentence),
            data,
        }))
    }
}

fn one_line(sentence: &str) -> String {
    let plain = |c: char| if c.is_control() { ' ' } else { c };
    sentence.chars().take(SENTENCE_CHARS).map(plain).collect()
}

fn of_outcome(mut outcome: Outcome) -> (String, Value) {
    let mut sentence = format!("{} ended as {}", outcome.session, outcome.status);
    if let Some(error) = outcome.error() {
        sentence += &format!(": {error}");
    }
    let long_output = outcome.output.as_mut().filter(|output| output.len() > MAX_TEXT);
    let is_truncated = long_output.is_some();
    if let Some(output) = long_output {
        output.truncate(output.floor_char_boundary(MAX_TEXT));
    }
    let mut data = json!(outcome);
    data["truncated"] = is_truncated.into();
    (sentence, data)
}

fn of_call(mut call: ParkedCall) -> (String, Value) {
    let request = &mut call.request;
    let need = if request.kind == RequestKind::Approval { "approval" } else { "the result" };
    let sentence = format!("{} waits for {need} of {}", call.session, request.tool);
    let is_truncated = request.arguments.to_string().len() > MAX_TEXT;
    if is_truncated {
        request.arguments = Value::Null;
    }
    let mut data = json!(call);
    data["truncated"] = is_truncated.into();
    (sentence, data)
}

fn of_pause(tree: &Snapshot, session: &str) -> Result<Option<(String, Value)>> {
    let view = tree.session(session)?;
    let is_paused = view.status == Status::Paused && view.requests.is_empty();
    Ok(view.reason.filter(|_| is_paused).map(|reason| {
        let sentence = format!("{session} is paused because {reason}");
        (sentence, json!({"session": session, "reason": reason}))
    }))
}
