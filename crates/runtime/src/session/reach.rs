//! Waiting for a session, whichever process owns its tree, and also if none does.

use std::time::Duration;

use homing_domain::TreeId;
use homing_storage::Standing;
use tokio::sync::oneshot;

use super::{BUSY_POLL, Report, Session};
use crate::clock::Backoff;
use crate::request::{Goal, Reach, Request};
use crate::{Error, ErrorKind, Result, Snapshot};

/// How often to read a tree that nobody is working on.
const IDLE_POLL: Duration = Duration::from_secs(5);

/// In place of `BUSY_POLL` on a remote store, where a worker may wait for hundreds of others' trees.
const REMOTE_POLL: Duration = Duration::from_secs(1);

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
        let (shared, tree) = (self.homing.shared(), TreeId::of(&self.id));
        let goal = Goal { session: self.id.clone(), incarnation: self.incarnation, until };
        let mut changes = shared.signals.subscribe(&tree);
        let (mut followed, mut backoff, mut explained) = (None, Backoff::new(), false);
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
            let patience = match self.look(&goal, &mut followed).await {
                Ok(Looked::Reached(report)) => return Ok(*report),
                Ok(Looked::Again(patience)) => backoff.next(patience),
                Ok(Looked::InLine) => IDLE_POLL,
                Ok(Looked::Pinned(host)) => {
                    if !std::mem::replace(&mut explained, true) {
                        tracing::warn!(
                            "`{tree}` is pinned to the host {host:?}, and waits for a worker there"
                        );
                    }
                    REMOTE_POLL
                }
                Err(error) if error.kind() == ErrorKind::Unavailable && until != Reach::Now => {
                    backoff.next(IDLE_POLL)
                }
                Err(error) => return Err(error),
            };
            changes.wait(patience).await;
        }
    }

    async fn look(&self, goal: &Goal, followed: &mut Option<Snapshot>) -> Result<Looked> {
        let (shared, tree) = (self.homing.shared(), TreeId::of(&self.id));
        let mut in_line = {
            // After a failed sync the journal may show what is not durable.
            let registry = shared.registry();
            if let Some(error) = registry.fault(&tree) {
                return Err(error.clone());
            }
            registry.waits_for_capacity(&tree) && goal.until.needs_runs()
        };
        // A remote store need not hint that another worker has taken the tree.
        if in_line && shared.store.is_remote() {
            let standing = shared.store.standing(&tree).await?;
            in_line = !(standing.owned || standing.finished || standing.elsewhere);
            if in_line && self.id.depth() == 0 {
                return Ok(Looked::InLine);
            }
        }
        // Such a root has no outcome, so a long line costs its waiters no reads.
        if in_line && self.id.depth() == 0 {
            return Ok(Looked::Again(IDLE_POLL));
        }
        let mut snapshot = match followed.take() {
            Some(mut snapshot) => snapshot.refresh().await.map(|_| snapshot)?,
            None => self.snapshot().await?,
        };
        if let Some(key) = goal.reached(&snapshot.tree)?.map(|session| session.key) {
            if snapshot.tree.is_finished() {
                shared.set_wanted(&tree, false);
            }
            let report = Report::load(snapshot.loader(), key).await?;
            return Ok(Looked::Reached(Box::new(report)));
        }
        if in_line {
            return Ok(Looked::Again(IDLE_POLL));
        }
        let Standing { owned, host, elsewhere, .. } = shared.store.standing(&tree).await?;
        if let Some(host) = host.filter(|_| elsewhere && !owned && snapshot.tree.agenda.has_work())
        {
            *followed = Some(snapshot);
            return Ok(Looked::Pinned(host));
        }
        let timer = snapshot.tree.agenda.next_timer().map(|(at, _)| at);
        if !owned && !elsewhere && snapshot.tree.scope == shared.scope {
            if !snapshot.tree.agenda.has_work() && !shared.store.has_mail(&tree).await? {
                if let Some(at) = timer {
                    shared.look_by(&tree, at);
                }
                // The snapshot is dropped, so that waiting on an idle tree holds no descriptor.
                return Ok(Looked::Again(IDLE_POLL));
            }
            shared.send(&tree, Request::Wake(None));
        }
        *followed = Some(snapshot);
        Ok(Looked::Again(if shared.store.is_remote() { REMOTE_POLL } else { BUSY_POLL }))
    }
}

enum Looked {
    Reached(Box<Report>),
    Again(Duration),
    InLine,
    /// It has work that only a worker on this other host may do.
    Pinned(String),
}
