//! Waiting for a session, whichever process owns its tree, and also if none does.

use std::time::Duration;

use homing_domain::TreeId;
use homing_storage::Standing;
use tokio::sync::oneshot;

use super::{Report, Session};
use crate::clock::Backoff;
use crate::request::{Goal, Reach, Request};
use crate::scheduler::{Advice, Event, Sighting};
use crate::{Error, ErrorKind, Result, Snapshot};

/// How often to read a tree that nobody is working on.
const IDLE_POLL: Duration = Duration::from_secs(5);

/// What a waiter learns from the store.
enum Looked {
    Reached(Box<Report>),
    /// Look again soon, and then less often, but at least this often.
    Again(Duration),
    /// The store says that it still waits for its turn here.
    Queued,
    /// It has work that this process may not do, for this reason.
    ForOthers(String),
}

impl Session {
    pub(crate) async fn reach(&self, until: Reach) -> Result<Report> {
        // A mistyped child must not leave this process running the tree.
        if until.needs_runs()
            && self.id.depth() > 0
            && !self.homing.shared().stays_for(&TreeId::of(&self.id))
            && let Err(error) = self.follow(Reach::Now).await
            && error.kind() != ErrorKind::Unavailable
        {
            return Err(error);
        }
        self.follow(until).await
    }

    /// Waits in the owner while that is this process, and otherwise reads the store.
    async fn follow(&self, until: Reach) -> Result<Report> {
        let shared = self.homing.shared();
        let tree = TreeId::of(&self.id);
        let goal = Goal { session: self.id.clone(), incarnation: self.incarnation, until };
        // Subscribing before the first look means that no change after it goes unnoticed.
        let mut changes = shared.signals.subscribe(&tree);
        let mut followed = None;
        let mut backoff = Backoff::new();
        let mut explained = false;
        loop {
            if until.needs_runs() {
                shared.set_wanted(&tree, true);
            }
            let (reply, answer) = oneshot::channel();
            if shared.send_if_kept(&tree, Request::Await(goal.clone(), reply))
                && let Some(report) = answer.await.unwrap_or(Ok(None))?
            {
                return Ok(report);
            }
            if shared.is_stopping() {
                return Err(Error::shutting_down());
            }
            let patience = match self.look(&tree, &goal, &mut followed).await {
                Ok(Looked::Reached(report)) => return Ok(*report),
                Ok(Looked::Again(patience)) => backoff.next(patience),
                Ok(Looked::Queued) => IDLE_POLL,
                Ok(Looked::ForOthers(reason)) => {
                    if !std::mem::replace(&mut explained, true) {
                        tracing::warn!("`{tree}` {reason}");
                    }
                    shared.policy.waiter_poll
                }
                Err(error) if error.kind() == ErrorKind::Unavailable && until != Reach::Now => {
                    backoff.next(IDLE_POLL)
                }
                Err(error) => return Err(error),
            };
            changes.wait(patience).await;
        }
    }

    /// `followed` keeps the tree between looks while another process is working on it.
    async fn look(
        &self,
        tree: &TreeId,
        goal: &Goal,
        followed: &mut Option<Snapshot>,
    ) -> Result<Looked> {
        let shared = self.homing.shared();
        let advice = shared.scheduler().advise_waiter(tree);
        let queued = match advice {
            Advice::Failed(error) => return Err(error),
            Advice::Queued { .. } if !goal.until.needs_runs() => None,
            Advice::Queued { check: false } => Some(Looked::Again(IDLE_POLL)),
            Advice::Queued { check: true } => {
                let standing = shared.store.standing(tree).await?;
                let has_moved_on = standing.owned || standing.finished || standing.elsewhere;
                (!has_moved_on).then_some(Looked::Queued)
            }
            Advice::Read => None,
        };
        let is_queued = queued.is_some();
        // Such a root has no outcome, so a long queue costs its waiters no reads.
        if let Some(looked) = queued.filter(|_| self.id.depth() == 0) {
            return Ok(looked);
        }
        let mut snapshot = match followed.take() {
            Some(mut snapshot) => snapshot.refresh().await.map(|_| snapshot)?,
            None => self.snapshot().await?,
        };
        if let Some(key) = goal.reached(&snapshot.tree)?.map(|session| session.key) {
            if snapshot.tree.is_finished() {
                shared.set_wanted(tree, false);
            }
            return Ok(Looked::Reached(Box::new(Report::load(snapshot.loader(), key).await?)));
        }
        if is_queued {
            return Ok(Looked::Again(IDLE_POLL));
        }
        self.keep_going(snapshot, followed).await
    }

    /// Sees that a tree which has not got far enough is run, if that is this process's to do.
    async fn keep_going(
        &self,
        snapshot: Snapshot,
        followed: &mut Option<Snapshot>,
    ) -> Result<Looked> {
        let shared = self.homing.shared();
        let tree = &snapshot.tree.id;
        let has_work = snapshot.tree.agenda.has_work();
        let Standing { owned, host, elsewhere, .. } = shared.store.standing(tree).await?;
        if let Some(host) = host.filter(|_| elsewhere && !owned && has_work) {
            *followed = Some(snapshot);
            let reason = format!("is pinned to the host {host:?}, and waits for a worker there");
            return Ok(Looked::ForOthers(reason));
        }
        if !owned
            && has_work
            && let Some(code) = shared.missing_code(&snapshot.tree)
        {
            // Neither needs the code, and a cancel depends on both.
            let has_cleanups = snapshot.tree.agenda.to_clean().next().is_some();
            if has_cleanups || shared.store.has_mail(tree).await? {
                shared.send(tree, Request::Wake(None));
            }
            *followed = Some(snapshot);
            return Ok(Looked::ForOthers(format!("waits for {code}")));
        }
        if !owned && !elsewhere && snapshot.tree.scope == shared.scope {
            if !has_work && !shared.store.has_mail(tree).await? {
                if let Some((deadline, _)) = snapshot.tree.agenda.next_timer() {
                    shared.report(tree, Event::Seen(Sighting::Idle(Some(deadline))));
                }
                // The snapshot is dropped, so that waiting on an idle tree holds no descriptor.
                return Ok(Looked::Again(IDLE_POLL));
            }
            match shared.yields_until(&snapshot.tree) {
                Some(until) => shared.report(tree, Event::Seen(Sighting::Idle(Some(until)))),
                None => shared.send(tree, Request::Wake(None)),
            }
        }
        *followed = Some(snapshot);
        Ok(Looked::Again(shared.policy.waiter_poll))
    }
}
