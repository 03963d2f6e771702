//! Ending the run of a script that can only wait, and keeping its task for the next run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use homing_domain::SessionId;
use homing_runtime::{Action, Hold, RequestKind, RunError, ScriptAction, Step, Until};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::note::{Approval, Note, Operation, shown};
use super::pass::{Pass, sleep_until};
use super::waiter::Wants;
use crate::runner::Item;
use crate::runner::work::Work;

/// A session's id, and its tree's incarnation.
pub(super) type SessionKey = (SessionId, String);

/// The passes that are between runs. Clones share them.
#[derive(Clone, Default)]
pub(in crate::runner) struct Parked(Arc<Mutex<HashMap<SessionKey, Watcher>>>);

/// The task that has a pass between its runs.
struct Watcher {
    /// Dropping it makes the task give the pass up.
    recall: oneshot::Sender<()>,
    task: JoinHandle<Option<Box<Pass>>>,
}

/// What a script that wants its parent's reply has to do.
enum Question {
    Ask(Operation, String),
    AwaitReply,
}

impl Parked {
    /// Keeps a pass, and wakes its session if it has more to do. If the hold is lost, the pass is
    /// dropped, which cancels its task in the host.
    pub(super) fn keep(&self, key: SessionKey, mut pass: Box<Pass>, mut hold: Hold) {
        let (recall, mut recalled) = oneshot::channel::<()>();
        let parked = self.clone();
        let own_key = key.clone();
        let watch = async move {
            // The wait for a parent's reply has no stored timer.
            let deadline = pass.ledger.asking.as_ref().and_then(|_| pass.next_deadline());
            let mut is_woken = pass.has_news;
            loop {
                if is_woken {
                    hold.wake();
                }
                tokio::select! {
                    biased;
                    _ = &mut recalled => return (!hold.is_lost()).then_some(pass),
                    () = hold.lost() => break,
                    message = pass.link.next(), if !is_woken => pass.arrived = Some(message),
                    () = sleep_until(deadline), if !is_woken => {}
                }
                is_woken = true;
            }
            parked.lock().remove(&own_key);
            None
        };
        // Locked first, so that a watcher which ends at once finds its entry.
        let mut watchers = self.lock();
        watchers.insert(key, Watcher { recall, task: tokio::spawn(watch) });
    }

    /// The pass that the session's last run left, if it can go on.
    pub(super) async fn take(&self, key: &SessionKey) -> Option<Box<Pass>> {
        let Watcher { recall, task } = self.lock().remove(key)?;
        drop(recall);
        task.await.ok()?
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<SessionKey, Watcher>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pass {
    /// Ends the run, unless something turns up that the script must first be told.
    pub(super) async fn park(&mut self, work: &mut Work<'_>) -> Result<Option<Hold>, RunError> {
        let approvals = self.approvals(work.run.history().len());
        let question = self.question();
        // These end the run even after a refusal in the same commit.
        if self.batch.is_due() && !(approvals.is_empty() && question.is_none()) {
            return self.flush(work).await.map(|()| None);
        }
        let hold = work.run.hold();
        let has_unsettled = self.children.any_unsettled();
        if approvals.is_empty() {
            let wait = match question {
                Some(Question::Ask(op, text)) => {
                    let note = Note::Asked { op: op.clone(), text: shown(&text) };
                    self.batch.admit_mail();
                    self.batch.act(Action::Ask(text), note, Some(op));
                    None
                }
                Some(Question::AwaitReply) => Some(ScriptAction::AwaitReply),
                None => Some(self.wait_action()),
            };
            let finish = |step: &mut Step<'_, Item>| {
                if let Some(wait) = wait {
                    step.act(Action::Script(wait));
                }
            };
            self.batch.commit(work, finish).await?;
        } else {
            self.request_approvals(work, approvals).await?;
        }
        self.catch_up(work);
        if work.run.is_over() {
            return Ok(Some(hold));
        }
        self.has_news |= has_unsettled;
        Ok(None)
    }

    /// One wait for all its children is left to the runtime. Any other is woken by each outcome.
    fn wait_action(&self) -> ScriptAction {
        let deadline = self.next_deadline();
        let mut joins = self.waiters.values().filter_map(|waiter| match &waiter.wants {
            Wants::Children(join) if waiter.reply_to.is_some() => Some(join),
            _ => None,
        });
        match (joins.next(), joins.next()) {
            (Some(join), None) if join.until != Until::Any => {
                let is_working = |it: &&String| self.children.ending(it, &self.ledger).is_none();
                let children = join.sessions.iter().filter(is_working).cloned().collect();
                ScriptAction::Park { children, until: join.until, deadline }
            }
            _ => ScriptAction::Park { children: Vec::new(), until: Until::Any, deadline },
        }
    }

    /// A session has one open question, so several are asked in turn.
    fn question(&self) -> Option<Question> {
        let mut first = None;
        for waiter in self.waiters.values() {
            let Wants::Reply(text) = &waiter.wants else { continue };
            if self.ledger.asking.as_ref() == Some(&waiter.op.key) {
                return Some(Question::AwaitReply);
            }
            first.get_or_insert((&waiter.op, text));
        }
        first.map(|(op, text)| Question::Ask(op.clone(), text.clone()))
    }

    /// `place` makes the calls' ids differ from all earlier ones.
    fn approvals(&self, place: usize) -> Vec<Approval> {
        let wanted = self.waiters.iter().filter_map(|(id, waiter)| match &waiter.wants {
            Wants::Decision(details) => Some(Approval {
                op: waiter.op.clone(),
                call: format!("approval-{place}-{id}"),
                details: details.to_string(),
            }),
            _ => None,
        });
        wanted.collect()
    }

    /// Only a turn has calls, so the approvals that wait together are one turn.
    async fn request_approvals(
        &mut self,
        work: &mut Work<'_>,
        approvals: Vec<Approval>,
    ) -> Result<(), RunError> {
        // Notes that were put off cannot follow an open call.
        self.batch.commit(work, |_| {}).await?;
        let mut step =
            work.run.step(Item::script(Note::Requested { approvals: approvals.clone() }));
        for Approval { op, call, details } in approvals {
            let details = serde_json::from_str(&details)?;
            step.call(&call).request(call, RequestKind::Approval, op.key.name, &details);
        }
        step.commit().await?;
        Ok(())
    }
}
