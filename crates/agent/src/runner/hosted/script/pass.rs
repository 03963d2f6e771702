//! One pass over a script's code, from the top: the loop that serves its requests.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, SystemTime};

use homing_runtime::{Decision, Hold, RunError, Timestamp};
use serde_json::json;

use super::batch::Batch;
use super::ledger::Ledger;
use super::note::{Key, Note, Operation, Place};
use super::protocol::{Answer, Returned};
use super::roster::Children;
use super::waiter::Waiter;
use crate::runner::Item;
use crate::runner::hosted::{Link, Message, Raised, ReplyTo};
use crate::runner::work::Work;

/// A task says that it is idle a few turns of its event loop after its last request. Waiting this
/// long for that lets spawns share a commit with the wait for them.
const IDLE_LAG: Duration = Duration::from_millis(2);

/// Timers stand still while a laptop sleeps, so a long one looks at the time of day this often.
const LONGEST_NAP: Duration = Duration::from_secs(30);

pub(super) struct Pass {
    pub(super) link: Link,
    /// The message that woke the session.
    pub(super) arrived: Option<Message>,
    pub(super) ledger: Ledger,
    pub(super) batch: Batch,
    /// They go out once the batch is stored.
    pub(super) answers: Vec<(ReplyTo, Answer)>,
    /// The names that this pass has used.
    pub(super) names: HashSet<Key>,
    /// How many unnamed operations it has had, for each digest.
    pub(super) counts: HashMap<Key, u32>,
    pub(super) children: Children,
    /// These three are by the task's id for the operation.
    pub(super) steps: HashMap<u64, Operation>,
    pub(super) waiters: BTreeMap<u64, Waiter>,
    pub(super) received: HashMap<u64, (Operation, Place)>,
    /// How many requests the task has open, if its latest word is that it can only wait.
    pub(super) idle: Option<usize>,
    /// Whether anything that may end a wait has happened since the waiters were looked at.
    pub(super) has_news: bool,
}

/// Why a pass has stopped.
pub(super) enum Stop {
    /// The run is over, and the next continues the pass.
    Parked(Hold),
    /// What the function ended with.
    Ended(Note),
    Raised(Raised),
}

pub(super) fn now() -> Timestamp {
    SystemTime::now().into()
}

pub(super) async fn sleep_until(deadline: Option<Timestamp>) {
    let Some(deadline) = deadline else { return std::future::pending().await };
    while now() < deadline {
        tokio::time::sleep(deadline.since(now()).min(LONGEST_NAP)).await;
    }
}

impl Pass {
    pub(super) fn start(mut link: Link, ledger: Ledger, history: &[Item]) -> Self {
        link.start(&json!({"task": history.get(ledger.task).and_then(Item::request)}));
        Self {
            link,
            arrived: None,
            ledger,
            batch: Batch::default(),
            answers: Vec::new(),
            names: HashSet::new(),
            counts: HashMap::new(),
            children: Children::default(),
            steps: HashMap::new(),
            waiters: BTreeMap::new(),
            received: HashMap::new(),
            idle: None,
            has_news: false,
        }
    }

    /// Serves the task until it ends, or can only wait.
    pub(super) async fn serve(&mut self, work: &mut Work<'_>) -> Result<Stop, RunError> {
        self.catch_up(work);
        self.store_decisions(work).await?;
        loop {
            while let Some(message) = self.arrived.take().or_else(|| self.link.try_next()) {
                match message {
                    Message::Request(request) => self.handle(&request, work)?,
                    Message::Returned(value) => return self.end(work, value.get()).await,
                    Message::Raised(raised) => return Ok(Stop::Raised(raised)),
                }
            }
            self.end_waits(work.run.has_mail());
            if work.run.has_mail() && !self.waiters.is_empty() {
                self.batch.admit_mail();
            } else if self.only_waits() {
                match self.park(work).await? {
                    Some(hold) => return Ok(Stop::Parked(hold)),
                    None => continue,
                }
            } else if self.is_about_to_idle()
                && let Ok(message) = tokio::time::timeout(IDLE_LAG, self.link.next()).await
            {
                self.arrived = Some(message);
                continue;
            }
            self.flush(work).await?;
            if !self.has_news {
                self.listen(work).await?;
            }
        }
    }

    pub(super) fn catch_up(&mut self, work: &Work<'_>) {
        let history = work.run.history();
        self.has_news |= self.ledger.catch_up(history);
        self.children.settle(&self.ledger, history);
    }

    /// Stores what is due, and then answers.
    pub(super) async fn flush(&mut self, work: &mut Work<'_>) -> Result<(), RunError> {
        if self.batch.is_due() {
            self.has_news |= self.children.any_unsettled();
            self.batch.commit(work, |_| {}).await?;
            self.catch_up(work);
        }
        for (to, answer) in std::mem::take(&mut self.answers) {
            answer.send(&self.link, to, work.run, &self.ledger).await?;
        }
        Ok(())
    }

    /// The counts differ while a reply is on its way to the task, which then has more to do.
    fn only_waits(&self) -> bool {
        let open = || self.waiters.values().filter(|waiter| waiter.reply_to.is_some()).count();
        self.answers.is_empty() && self.idle.is_some_and(|requests| requests == open())
    }

    fn is_about_to_idle(&self) -> bool {
        let is_waiting = !self.waiters.is_empty() && self.steps.is_empty();
        self.batch.is_due() && self.answers.is_empty() && is_waiting
    }

    /// Resolves when there is something to do.
    async fn listen(&mut self, work: &Work<'_>) -> Result<(), RunError> {
        let deadline = self.next_deadline();
        tokio::select! {
            biased;
            message = self.link.next() => self.arrived = Some(message),
            mail = work.run.mail_arrives(), if !self.waiters.is_empty() => {
                mail?;
                self.batch.admit_mail();
            }
            () = sleep_until(deadline) => self.has_news = true,
        }
        Ok(())
    }

    /// Makes people's decisions the results of their approvals.
    async fn store_decisions(&mut self, work: &mut Work<'_>) -> Result<(), RunError> {
        let decided = work.run.open_calls().iter().map(|it| (it.id.clone(), it.decision.clone()));
        let mut decisions: HashMap<String, Option<Decision>> = decided.collect();
        if decisions.is_empty() {
            return Ok(());
        }
        let mut step = work.run.record();
        for approval in &self.ledger.requested {
            let denied = match decisions.remove(&approval.call) {
                Some(Some(Decision::Approve)) => None,
                Some(Some(Decision::Deny(reason))) => Some(reason),
                _ => Some(String::new()),
            };
            let note =
                Note::Decided { op: approval.op.clone(), call: approval.call.clone(), denied };
            step.result(&approval.call, Item::script(note));
        }
        step.commit().await?;
        self.catch_up(work);
        Ok(())
    }

    async fn end(&mut self, work: &mut Work<'_>, returned: &str) -> Result<Stop, RunError> {
        // A spawn that is still in the batch may be refused.
        self.flush(work).await?;
        if let Some(message) = self.children.unreported_refusal() {
            return Ok(Stop::Raised(Raised { message, traceback: String::new() }));
        }
        Ok(Stop::Ended(match serde_json::from_str(returned)? {
            Returned::Output(output) => Note::Ended { output },
            Returned::Rejected(cause) => Note::Rejected { cause },
        }))
    }
}
