//! What a waiter is told of a session and its tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use homing_domain::{Json, Key, Status, Timestamp, Tree, TreeLimits, Usage};
use uuid::Uuid;

use crate::hints::PauseCause;
use crate::journal::Loader;
use crate::{HigherCap, Outcome, ParkedCall, Result, SessionView};

/// Where a session stands, as of one commit.
pub(crate) struct Report {
    pub(crate) session: SessionView,
    /// The outcome of its current assignment.
    pub(crate) outcome: Option<Outcome>,
    /// The calls that wait for a decision, in the session and its descendants.
    pub(crate) requests: Vec<ParkedCall>,
    pub(crate) tree: TreeSummary,
}

/// What holds for a whole tree.
pub(crate) struct TreeSummary {
    pub(crate) incarnation: Uuid,
    pub(crate) scope: String,
    pub(crate) labels: Arc<BTreeMap<String, Json>>,
    pub(crate) created: Timestamp,
    pub(crate) turns: u64,
    pub(crate) sessions: usize,
    /// These two are counted only for a root, or a wait for each child would be quadratic.
    pub(crate) paused: u32,
    pub(crate) failed: u32,
    pub(crate) usage: Usage,
    pub(crate) limits: TreeLimits,
    pub(crate) higher_cap: Option<HigherCap>,
    pub(crate) needs_person: bool,
    /// Empty unless it needs a person.
    pub(crate) pauses: Vec<PauseCause>,
    pub(crate) delivered: Option<bool>,
}

impl Report {
    /// An owner does this from memory, so a live tree is never replayed for it.
    pub(crate) async fn load(mut loader: Loader<'_>, key: Key) -> Result<Self> {
        let tree = loader.tree;
        let (outcome, requests) = match tree[key].ending() {
            Some(ending) => (Some(loader.outcome(ending).await?), Vec::new()),
            None => (None, ParkedCall::of(tree, key)),
        };
        let session = SessionView::of(tree, key);
        Ok(Self { session, outcome, requests, tree: TreeSummary::of(tree, key == Key::ROOT) })
    }
}

impl TreeSummary {
    fn of(tree: &Tree, is_for_root: bool) -> Self {
        let count = |statuses: &[Status]| match is_for_root {
            true => {
                tree.sessions.iter().filter(|it| statuses.contains(&it.status())).count() as u32
            }
            false => 0,
        };
        let needs_person = tree.agenda.needs_person();
        Self {
            incarnation: tree.incarnation,
            scope: tree.scope.clone(),
            labels: tree.labels.clone(),
            created: tree.created,
            turns: tree.turns,
            sessions: tree.sessions.len(),
            paused: count(&[Status::Paused]),
            failed: count(&[Status::Failed, Status::TimedOut]),
            usage: tree.usage,
            limits: tree.limits,
            higher_cap: HigherCap::of(tree),
            needs_person,
            pauses: if needs_person { PauseCause::of(tree) } else { Vec::new() },
            delivered: tree.delivered,
        }
    }
}
