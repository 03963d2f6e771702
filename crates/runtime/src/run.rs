//! A run as its runner sees it.

use std::sync::Arc;

use homing_domain::{Decision, OpenCall, RequestKind, RunId, SessionId};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};

use crate::any_runner::{AnyRunner, History};
use crate::journal::Loaded;
use crate::run_messages::{Change, FromRun, Update};
use crate::{
    Agent, Assignment, Effect, Envelope, Error, ErrorKind, Outcome, Reporter, Result, SessionView,
    Step,
};

/// What the owner hands a run's task.
pub(crate) struct Launch {
    pub(crate) id: RunId,
    pub(crate) assignment: Assignment,
    pub(crate) runner: Arc<dyn AnyRunner>,
    pub(crate) owner: mpsc::UnboundedSender<FromRun>,
    pub(crate) reporter: Reporter,
    pub(crate) history: Option<History>,
    pub(crate) update: Update,
    pub(crate) seed: u64,
}

/// A tool call that has no result yet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// Its id. The tool and arguments are in the reply that made it, in [`Run::history`].
    pub id: String,
    /// The answer to its request, if it made one.
    pub decision: Option<Decision>,
    /// The kind of that request. A call may make another once one is decided, and this is its latest.
    pub request: Option<RequestKind>,
}

type Admit<Item> = Box<dyn Fn(Envelope) -> Item + Send + Sync>;

/// One activation of a session: it admits mail, takes turns and ends.
pub struct Run<Item> {
    pub(crate) id: RunId,
    assignment: Assignment,
    pub(crate) runner: Arc<dyn AnyRunner>,
    pub(crate) owner: mpsc::UnboundedSender<FromRun>,
    reporter: Reporter,
    admit: Admit<Item>,
    history: Vec<Item>,
    calls: Vec<Call>,
    turns: u32,
    turns_left: u32,
    awaits_children: bool,
    awaits_timers: bool,
    pub(crate) has_mail: bool,
    is_budget_spent: bool,
    /// Passing failures since the last reply, which set the next delay.
    pub(crate) retries: u32,
    tree_turn: u64,
    /// The commit that started the run was its first safe point.
    admitted: bool,
    /// Whether every update reached `history`. One is missed if its caller is dropped or fails.
    whole: bool,
    over: bool,
    /// Whether a reply was given and no step committed since.
    pub(crate) uncommitted: bool,
}

impl<Item: Serialize + DeserializeOwned + Send + Sync + 'static> Run<Item> {
    pub(crate) fn new(launch: Launch, admit: Admit<Item>) -> Result<Self> {
        let history = launch.history.and_then(|history| history.downcast().ok());
        let mut run = Self {
            id: launch.id,
            assignment: launch.assignment,
            runner: launch.runner,
            owner: launch.owner,
            reporter: launch.reporter,
            admit,
            history: history.map_or_else(Vec::new, |history| *history),
            calls: Vec::new(),
            turns: 0,
            turns_left: 0,
            awaits_children: false,
            awaits_timers: false,
            has_mail: false,
            is_budget_spent: false,
            retries: 0,
            tree_turn: 0,
            admitted: launch.update.calls.is_empty() && launch.update.turns_left > 0,
            whole: false,
            over: false,
            uncommitted: false,
        };
        run.absorb(launch.update)?;
        Ok(run)
    }

    pub(crate) fn into_history(self) -> Option<History> {
        self.whole.then(|| Box::new(self.history) as History)
    }

    /// The session's id.
    pub fn session(&self) -> &SessionId {
        self.assignment.session()
    }

    /// What the session is.
    pub fn agent(&self) -> &Agent {
        self.assignment.agent()
    }

    /// The assignment that this run works on.
    pub fn assignment(&self) -> &Assignment {
        &self.assignment
    }

    /// The transcript so far, or what is left of it after [`Step::compact`]. All of it is durable.
    pub fn history(&self) -> &[Item] {
        &self.history
    }

    /// Turns taken in this assignment, by this run and earlier ones.
    pub fn turns(&self) -> u32 {
        self.turns
    }

    /// The turns that `max_turns` still allows.
    #[doc(hidden)]
    pub fn turns_left(&self) -> u32 {
        self.turns_left
    }

    /// Whether a child's outcome was still unread at the last commit, so that no answer given
    /// before the next safe point can be final.
    #[doc(hidden)]
    pub fn awaits_children(&self) -> bool {
        self.awaits_children
    }

    /// The same for its timers.
    #[doc(hidden)]
    pub fn awaits_timers(&self) -> bool {
        self.awaits_timers
    }

    /// Whether the tree had spent a budget at the last commit, so that the next safe point pauses.
    #[doc(hidden)]
    pub fn is_budget_spent(&self) -> bool {
        self.is_budget_spent
    }

    /// The number of the session's latest turn among all turns of the tree, counted from 1.
    pub fn tree_turn(&self) -> u64 {
        self.tree_turn
    }

    /// The last turn's calls that have no result, in order. A run that continues another starts
    /// with those that were never started, and must answer them before its first safe point.
    pub fn open_calls(&self) -> &[Call] {
        &self.calls
    }

    /// Whether the run has ended, so that the runner should return.
    pub fn is_over(&self) -> bool {
        self.over
    }

    /// A way to show live progress.
    pub fn reporter(&self) -> Reporter {
        self.reporter.clone()
    }

    /// Admits pending envelopes into the history. Call it before every model call.
    ///
    /// Returns `false` once the run is over: it answered, armed a wait, or met a limit.
    ///
    /// Not cancel safe, as [`Step::commit`] is not.
    pub async fn safe_point(&mut self) -> Result<bool> {
        // Such a loop would call its model for ever, unseen by every limit.
        if self.uncommitted && !self.over {
            let message = "a reply was never stored; end each step with `.commit().await`";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        if !self.over && !self.admitted {
            self.commit(vec![Change::SafePoint]).await?;
        }
        self.admitted = false;
        Ok(!self.over)
    }

    /// Begins a turn with the model's reply. Add its effects, then commit them together.
    pub fn step(&mut self, reply: Item) -> Step<'_, Item> {
        Step::new(self, Some(reply))
    }

    /// Begins a step that is not a new turn, such as one that records a tool's result.
    pub fn record(&mut self) -> Step<'_, Item> {
        Step::new(self, None)
    }

    /// The session's children, oldest first: their states, not their results.
    pub async fn children(&self) -> Result<Vec<SessionView>> {
        self.ask(|reply| FromRun::Children(self.id, reply)).await
    }

    /// The latest outcome of the child of this name, in full. `None` if it has not had one yet.
    pub async fn outcome_of(&self, child: &str) -> Result<Option<Outcome>> {
        self.ask(|reply| FromRun::Outcome(self.id, child.to_owned(), reply)).await?
    }

    /// Pins the tree to this host, so that workers on others never run it. Call it before using a
    /// local file. It does nothing on a store for one host, or if the workspace is declared shared.
    pub async fn pin_to_host(&self) -> Result<()> {
        self.ask(FromRun::Pin).await
    }

    pub(crate) async fn commit(&mut self, changes: Vec<Change>) -> Result<Vec<Result<Effect>>> {
        if !self.whole {
            let message =
                "an earlier step or safe point was dropped or failed; return from the run";
            return Err(Error::new(ErrorKind::Stale, message));
        }
        (self.whole, self.admitted) = (false, false);
        let (effects, update) = self.ask(|reply| FromRun::Step(self.id, changes, reply)).await?;
        self.absorb(update)?;
        effects
    }

    pub(crate) async fn ask<T>(
        &self,
        message: impl FnOnce(oneshot::Sender<T>) -> FromRun,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.owner.send(message(reply));
        answer.await.map_err(|_| Error::new(ErrorKind::Stale, "this run is over"))
    }

    fn absorb(&mut self, update: Update) -> Result<()> {
        if update.replace {
            self.history.clear();
        }
        for entry in update.entries {
            self.history.push(match entry {
                Loaded::Envelope(envelope) => (self.admit)(envelope),
                Loaded::Item(json) => json.parse().map_err(|e| Error::json("a stored item", e))?,
            });
        }
        let call = |open: OpenCall| Call {
            id: open.id,
            request: open.request.as_ref().map(|r| r.kind),
            decision: open.request.and_then(|r| r.decision),
        };
        self.calls = update.calls.into_iter().map(call).collect();
        self.turns = update.turns;
        self.turns_left = update.turns_left;
        self.awaits_children = update.awaits_children;
        self.awaits_timers = update.awaits_timers;
        self.is_budget_spent = update.is_budget_spent;
        self.tree_turn = update.tree_turn;
        self.has_mail = update.has_mail;
        self.retries = update.retries;
        self.assignment.labels = update.labels;
        self.assignment.limits = update.limits;
        self.assignment.max_cost_usd = update.max_cost_usd;
        self.over = update.over;
        self.whole = true;
        Ok(())
    }
}

impl<Item> std::fmt::Debug for Run<Item> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let session = self.assignment.session();
        f.debug_struct("Run").field("session", session).field("number", &self.id.number).finish()
    }
}
