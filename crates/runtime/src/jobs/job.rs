//! Where a job stands, as its caller is told.

use homing_domain::{Key, SessionId, Status, Timestamp, Usage};
use serde::Serialize;

use crate::journal::Loader;
use crate::{Outcome, RequestView, Result, SessionView};

/// The label of a tree that was submitted as a job. Its value is the task's options.
pub(super) const LABEL: &str = "job";

/// The label of a tree that nobody listens to any more. Its value is the id of the one in its place.
pub const REPLACED_BY: &str = "replaced_by";

/// A root session, seen from outside. It serializes to the JSON that callers rely on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Job {
    /// The root's id.
    pub id: SessionId,
    /// Tells the tree from any other that had the same id.
    pub incarnation: String,
    /// The root's agent.
    pub agent: String,
    /// Where the root stands.
    pub status: Status,
    /// Why it is queued, waiting, paused or finalizing, for people.
    pub reason: Option<String>,
    /// The answer.
    pub output: Option<String>,
    /// Why it did not complete.
    pub error: Option<String>,
    /// The current assignment, counted from 1.
    pub assignment: u32,
    /// Turns taken in the whole tree.
    pub turns: u64,
    /// Sessions in the whole tree.
    pub sessions: usize,
    /// What the whole tree has spent.
    pub usage: Usage,
    /// When the tree began.
    pub created: Timestamp,
    /// When the outcome was published.
    pub finished: Option<Timestamp>,
    /// How long the current assignment took, or has taken so far.
    pub elapsed_ms: u64,
    /// Whether nothing can go on until someone decides a call or resumes a session.
    pub blocked: bool,
    /// The calls that wait for a decision.
    pub requests: Vec<ParkedCall>,
    /// Whether the outcome reached its caller, if the caller has said.
    pub delivered: Option<bool>,
    #[serde(skip)]
    pub(crate) outcome: Option<Outcome>,
    #[serde(skip)]
    pub(super) scope: String,
    /// Whether it came in as a job, and not from the command line or the library.
    #[serde(skip)]
    pub(super) submitted: bool,
    #[serde(skip)]
    pub(super) replaced_by: Option<String>,
}

/// A call that waits for a decision, with its session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ParkedCall {
    /// The session that made it.
    pub session: SessionId,
    /// The call.
    #[serde(flatten)]
    pub request: RequestView,
}

impl Job {
    /// Describes a session. An owner does this from memory, so a live tree is never replayed for it.
    pub(crate) async fn load(mut loader: Loader<'_>, key: Key, now: Timestamp) -> Result<Self> {
        let (tree, mut outcome, mut requests) = (loader.tree, None, Vec::new());
        if let Some(ending) = tree[key].ending() {
            outcome = Some(loader.outcome(ending).await?);
        } else {
            for parked in tree.subtree(key).filter(|session| session.requests().next().is_some()) {
                let SessionView { id, requests: calls, .. } = SessionView::of(tree, parked.key);
                let call = |request| ParkedCall { session: id.clone(), request };
                requests.extend(calls.into_iter().map(call));
            }
        }
        let view = SessionView::of(tree, key);
        let finished = outcome.is_some().then_some(view.changed);
        Ok(Self {
            id: view.id,
            incarnation: tree.incarnation.to_string(),
            agent: view.agent,
            status: view.status,
            reason: view.reason,
            output: outcome.as_ref().and_then(|outcome| outcome.output.clone()),
            error: outcome.as_ref().and_then(Outcome::error),
            assignment: view.assignment,
            turns: tree.turns,
            sessions: tree.sessions.len(),
            usage: tree.usage,
            created: tree.created,
            finished,
            elapsed_ms: finished.unwrap_or(now).since(view.assigned).as_millis() as u64,
            blocked: tree.agenda.needs_person(),
            requests,
            delivered: tree.delivered,
            outcome,
            scope: tree.scope.clone(),
            submitted: tree.labels.contains_key(LABEL),
            replaced_by: tree.labels.get(REPLACED_BY).and_then(|next| next.parse().ok()),
        })
    }

    /// Whether waiting longer is of no use: it has finished or is blocked.
    pub fn is_settled(&self) -> bool {
        self.finished.is_some() || self.blocked
    }
}
