//! What `--json` prints for the things that the servers show too. Each is a projection of the
//! runtime's view into the shape that scripts rely on, so a field means the same everywhere.

use std::collections::BTreeMap;

use homing::{
    Entry, InboxItem, Outcome, RequestView, Review, SessionId, SessionView, Snapshot, Status,
    Timestamp, Usage,
};
use homing_runtime::{ParkedCall, TreeView};
use homing_workspace::{is_question, task_in_words, waits_for_timer};
use serde::Serialize;
use serde_json::Value;

/// How a session ended, or where it stands.
#[derive(Serialize)]
pub(crate) struct Report<'a> {
    session: &'a SessionId,
    status: Status,
    output: Option<&'a str>,
    error: Option<String>,
    usage: Usage,
    review: Option<Review>,
    details: Option<&'a BTreeMap<String, Value>>,
}

impl<'a> Report<'a> {
    pub(crate) fn finished(outcome: &'a Outcome, usage: Usage) -> Self {
        Self {
            session: &outcome.session,
            status: outcome.status,
            output: outcome.output.as_deref(),
            error: outcome.error(),
            usage,
            review: outcome.review,
            details: Some(&outcome.details),
        }
    }

    /// `error` says why it is paused, if it is.
    pub(crate) fn unfinished(
        session: &'a SessionId,
        status: Status,
        error: Option<String>,
        usage: Usage,
    ) -> Self {
        Self { session, status, output: None, error, usage, review: None, details: None }
    }
}

/// A command that is stored.
#[derive(Serialize)]
pub(crate) struct Receipt<'a> {
    pub(crate) session: &'a SessionId,
    /// Whether a process holds the tree, and so acts on the command.
    pub(crate) owned: bool,
    #[serde(flatten)]
    pub(crate) effect: Effect,
}

/// What a command did.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Effect {
    Sent { seq: Option<u64> },
    Cancelled { status: Status },
    Decided { id: u64, tool: String, decision: &'static str },
}

#[derive(Serialize)]
pub(crate) struct Approvals<'a> {
    approvals: Vec<Approval<'a>>,
    /// What a list's children have asked, which `homing answer` answers.
    questions: Vec<Approval<'a>>,
}

#[derive(Serialize)]
struct Approval<'a> {
    session: &'a SessionId,
    id: u64,
    tool: &'a str,
    arguments: &'a Value,
}

impl<'a> Approvals<'a> {
    pub(crate) fn of(calls: &'a [ParkedCall]) -> Self {
        let approval = |call: &'a ParkedCall| {
            let RequestView { id, tool, arguments, .. } = &call.request;
            Approval { session: &call.session, id: *id, tool, arguments }
        };
        let (questions, approvals): (Vec<_>, Vec<_>) =
            calls.iter().partition(|call| is_question(&call.request));
        Self {
            approvals: approvals.into_iter().map(approval).collect(),
            questions: questions.into_iter().map(approval).collect(),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Tree {
    sessions: Vec<SessionView>,
    owned: bool,
    host: Option<String>,
    usage: Usage,
}

impl From<TreeView> for Tree {
    fn from(TreeView { sessions, owned, host, usage, .. }: TreeView) -> Self {
        Self { sessions, owned, host, usage }
    }
}

#[derive(Serialize)]
pub(crate) struct SessionDetail {
    pub(crate) session: SessionView,
    pub(crate) incarnation: String,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) transcript: Vec<Entry>,
}

#[derive(Serialize)]
pub(crate) struct Inbox<'a> {
    pub(crate) session: &'a SessionId,
    pub(crate) envelopes: &'a [InboxItem],
}

#[derive(Serialize)]
pub(crate) struct TreePage {
    pub(crate) sessions: Vec<Listed>,
    pub(crate) next: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Listed {
    Read(Box<TreeSummary>),
    Unreadable {
        id: SessionId,
        status: &'static str,
        error: String,
        #[serde(skip)]
        changed: Timestamp,
    },
}

/// A tree in a list.
#[derive(Serialize)]
pub(crate) struct TreeSummary {
    pub(crate) id: SessionId,
    pub(crate) agent: String,
    pub(crate) status: Status,
    pub(crate) reason: Option<String>,
    pub(crate) owned: bool,
    pub(crate) host: Option<String>,
    pub(crate) sessions: usize,
    pub(crate) usage: Usage,
    created: Timestamp,
    pub(crate) changed: Timestamp,
    workspace: String,
    task: String,
    #[serde(skip)]
    pub(crate) task_in_words: String,
    #[serde(skip)]
    pub(crate) is_asleep: bool,
}

impl TreeSummary {
    const TASK_CHARS: usize = 1000;

    pub(crate) async fn read(snapshot: &mut Snapshot) -> homing::Result<Self> {
        let root = snapshot.root();
        let task = snapshot.task(&root.id).await?;
        let owned = !root.status.is_finished() && snapshot.is_owned().await?;
        let host = snapshot.host().await?;
        let sessions: Vec<SessionView> = snapshot.sessions().collect();
        // A root that waits for a paused child is, to its user, paused.
        let paused = sessions.iter().find(|session| session.status == Status::Paused);
        let shown = paused.filter(|_| snapshot.needs_person()).unwrap_or(&root);
        Ok(Self {
            status: shown.status,
            reason: shown.reason.clone(),
            id: root.id,
            agent: root.agent,
            owned,
            host,
            sessions: sessions.len(),
            usage: snapshot.usage(),
            created: snapshot.created(),
            changed: sessions.iter().map(|session| session.changed).max().unwrap_or(root.changed),
            workspace: snapshot.scope().to_owned(),
            is_asleep: waits_for_timer(snapshot),
            task_in_words: task_in_words(snapshot).await?.chars().take(Self::TASK_CHARS).collect(),
            task: task.chars().take(Self::TASK_CHARS).collect(),
        })
    }
}
