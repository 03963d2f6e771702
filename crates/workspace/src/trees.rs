//! Finding trees, and the sessions and calls in them.

use homing_agent::{Interruption, OPENING, Recipe};
use homing_runtime::{
    EnvelopeKind, ErrorKind, ParkedCall, RequestKind, Session, SessionId, SessionView, Snapshot,
    Status,
};

use crate::{Result, Runtime};

/// A workspace's trees that have work left.
#[derive(Debug, Default)]
pub struct Unfinished {
    /// Their roots.
    pub roots: Vec<Session>,
    /// The trees that were left out because this process lacks their code, and what each waits for.
    pub for_apps: Vec<(SessionId, String)>,
    /// Why each tree that could not be read was left out.
    pub unreadable: Vec<homing_runtime::Error>,
}

impl Runtime {
    /// Cuts short what a session is doing, and says whether it could. That takes a model's or a
    /// program's run in this process.
    pub fn interrupt(&self, tree: &Snapshot, session: &SessionId, how: Interruption) -> bool {
        self.workspace.runner.interrupt(&tree.incarnation(), session, how)
    }

    /// This workspace's unfinished trees. One that cannot be read hides no other.
    pub async fn unfinished(&self) -> Result<Unfinished> {
        let observer = self.homing.observer();
        let scope = self.workspace.scope();
        let mut found = Unfinished::default();
        for root in observer.unfinished().await? {
            match observer.snapshot(&root).await {
                Ok(tree) if tree.scope() != scope => {}
                Ok(mut tree) => {
                    if !has_work(&mut tree).await? {
                        continue;
                    }
                    match self.homing.missing_code(&tree) {
                        Some(app) => found.for_apps.push((root, app)),
                        None => found.roots.push(self.homing.session(root)?),
                    }
                }
                // It was deleted since it was listed.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => found.unreadable.push(error),
            }
        }
        Ok(found)
    }
}

/// Mail can give a finished tree a new assignment.
pub(crate) async fn has_work(tree: &mut Snapshot) -> Result<bool> {
    Ok(!tree.root().status.is_finished() || tree.has_mail().await?)
}

/// A session and its descendants, each before its children.
pub fn subtree(tree: &Snapshot, top: &SessionId) -> Vec<SessionView> {
    tree.sessions().filter(|session| session.id.is_within(top)).collect()
}

/// The calls of a session and its descendants that wait for approval, each with its session.
pub fn waiting_approvals(
    tree: &Snapshot,
    top: &SessionId,
) -> homing_runtime::Result<Vec<ParkedCall>> {
    let mut calls = ParkedCall::under(tree, top)?;
    calls.retain(|call| call.request.kind == RequestKind::Approval);
    Ok(calls)
}

/// Whether nothing in the tree can go on before a timer that an agent has set. No process owns such
/// a tree, not even one that will wake it.
pub fn waits_for_timer(tree: &Snapshot) -> bool {
    let is_busy = |status| matches!(status, Status::Queued | Status::Running | Status::Finalizing);
    tree.sessions().any(|session| !session.timers.is_empty())
        && !tree.sessions().any(|session| is_busy(session.status))
}

/// A root's task as a person would put it. A list's is JSON, and a chat's is its first message.
pub async fn task_in_words(tree: &mut Snapshot) -> homing_runtime::Result<String> {
    let root = tree.root().id;
    let task = tree.task(&root).await?;
    if let Some(recipe) = Recipe::of_root(&task) {
        return Ok(format!("For each item: {}", recipe.describe("{}")));
    }
    if task != OPENING {
        return Ok(task);
    }
    let mut mail = tree.inbox(&root, 0..4).await?.envelopes.into_iter().map(|it| it.envelope);
    let first = mail.find(|envelope| envelope.kind() == EnvelopeKind::User);
    Ok(first.map_or_else(|| "A chat".to_owned(), |it| format!("Chat: {}", it.text())))
}

/// The highest of a session and its ancestors that has ended without completing. Nothing below it
/// can be retried or continued before it is.
pub fn where_to_continue(tree: &Snapshot, id: &SessionId) -> Option<SessionView> {
    let lineage = std::iter::successors(Some(id.clone()), SessionId::parent);
    let sessions = lineage.filter_map(|id| tree.session(id).ok());
    sessions.filter(|it| it.status.is_finished() && it.status != Status::Completed).last()
}

/// Takes out the sessions whose trees no longer need a person. Call it before leaving: a call that
/// was approved from outside runs in this process, which must not leave in the middle of it.
pub async fn take_continued(paused: &mut Vec<Session>) -> Vec<Session> {
    let mut continued = Vec::new();
    for session in std::mem::take(paused) {
        match session.snapshot().await {
            Ok(tree) if !tree.needs_person() => continued.push(session),
            _ => paused.push(session),
        }
    }
    continued
}
