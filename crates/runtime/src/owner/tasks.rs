//! The tasks that an owner has started: runs and cleanups.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use homing_domain::{Decider, Exit, Key, Limits, RunId, Tree};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};
use tracing::{Instrument, Span};

use super::holds::Holds;
use super::launches::Launches;
use crate::any_runner::History;
use crate::limits::LimitCache;
use crate::run::Launch;
use crate::run_messages::{FromRun, Update};
use crate::run_queue::{Next, RunQueue};
use crate::shared::Shared;
use crate::slots::{Slot, Ticket};
use crate::{Assignment, Cleanup, Reporter};

/// How long a runner may take to return once its run is over.
const GRACE: Duration = Duration::from_secs(5);

/// How long a runner's cleanup may take.
const CLEANUP_LIMIT: Duration = Duration::from_secs(600);

/// Turns for costly cleanups. It is the machine that they wear, so all runtimes share them.
static COSTLY_CLEANUPS: Semaphore = Semaphore::const_new(8);

/// Histories kept for the next runs of unfinished sessions. The rest are read from the store again.
const KEPT_HISTORIES: usize = 8;

enum Output {
    Run(Exit, Option<History>),
    Cleanup(Cleanup),
}

/// A task that has ended.
pub(super) struct Exited(Result<(Id, Output), JoinError>);

/// A session's task. It has one at most, so a successor never overlaps the run before it.
struct Task {
    abort: AbortHandle,
    /// `None` for a cleanup.
    run: Option<RunId>,
    /// Held while the run is live. Dropping the sender starts the runner's grace.
    live: Option<(Slot, oneshot::Sender<()>)>,
}

pub(super) struct Tasks {
    set: JoinSet<Output>,
    by_session: BTreeMap<Key, Task>,
    by_id: HashMap<Id, Key>,
    /// How much of each session's transcript its run, or its kept history, has been given.
    known: HashMap<Key, usize>,
    histories: VecDeque<(Key, History)>,
    to_owner: mpsc::UnboundedSender<FromRun>,
    suspending: bool,
    /// How many of the tasks are cleanups.
    cleanups: usize,
    queue: RunQueue,
    pub(super) launches: Launches,
    pub(super) holds: Holds,
    pub(super) ticket: Ticket,
    pub(super) limits: LimitCache,
    /// Whether this ownership has started any run.
    pub(super) launched: bool,
}

fn session_span(assignment: &Assignment) -> Span {
    tracing::info_span!("session", id = %assignment.session(), agent = assignment.agent().name())
}

fn panic_message(error: JoinError) -> String {
    let Ok(payload) = error.try_into_panic() else { return "it was stopped".to_owned() };
    let text = payload.downcast_ref::<&str>().copied();
    text.or(payload.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message").to_owned()
}

impl Tasks {
    pub(super) fn new(shared: &Shared, to_owner: mpsc::UnboundedSender<FromRun>) -> Self {
        Self {
            set: JoinSet::new(),
            by_session: BTreeMap::new(),
            by_id: HashMap::new(),
            known: HashMap::new(),
            histories: VecDeque::new(),
            to_owner,
            suspending: false,
            cleanups: 0,
            queue: RunQueue::default(),
            launches: Launches::default(),
            holds: Holds::default(),
            ticket: shared.slots.ticket(),
            limits: LimitCache::default(),
            launched: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_session.is_empty()
    }

    fn is_busy(&self, session: Key) -> bool {
        self.by_session.contains_key(&session)
    }

    pub(super) fn next_to_start(&mut self, shared: &Shared, decider: &Decider<'_>) -> Next {
        let is_busy = |session| self.by_session.contains_key(&session);
        self.queue.next(decider, &shared.slots, &mut self.ticket, is_busy)
    }

    pub(super) fn is_running(&self, run: RunId) -> bool {
        self.by_session.get(&run.session).is_some_and(|task| task.run == Some(run))
    }

    /// Notes that the session's run is being given `len` entries, and returns how many it had.
    pub(super) fn catch_up(&mut self, session: Key, len: usize) -> usize {
        self.known.insert(session, len).unwrap_or(0)
    }

    pub(super) fn launch(
        &mut self,
        shared: &Shared,
        tree: &Tree,
        run: RunId,
        slot: Slot,
        update: Update,
    ) {
        let session = &tree[run.session];
        let assignment = Assignment::of(tree, session);
        let parent = session_span(&assignment);
        let span = tracing::info_span!(parent: &parent, "run", number = run.number);
        let kept = self.histories.iter().position(|(key, _)| *key == run.session);
        let launch = Launch {
            id: run,
            assignment,
            runner: shared.runner.clone(),
            owner: self.to_owner.clone(),
            reporter: Reporter { session: session.id.clone(), sender: shared.progress.clone() },
            history: kept
                .and_then(|index| self.histories.remove(index))
                .map(|(_, history)| history)
                .or_else(|| self.holds.take_history(run.session)),
            update,
            seed: tree.created.as_millis()
                ^ (u64::from(run.session.0) << 32 | u64::from(run.number)),
        };
        let (live, over) = oneshot::channel();
        let drive = self.launches.add().track(shared.runner.clone().drive(launch));
        let task = async move {
            tracing::debug!("run started");
            let grace = async {
                let _ = over.await;
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                biased;
                (exit, history) = drive => Output::Run(exit, history),
                () = grace => {
                    tracing::warn!("the runner did not return after its run was over, and was dropped");
                    Output::Run(Exit::Returned, None)
                }
            }
        };
        let abort = self.set.spawn(task.instrument(span));
        self.add(run.session, Task { abort, run: Some(run), live: Some((slot, live)) });
        self.launched = true;
    }

    fn add(&mut self, session: Key, task: Task) {
        self.by_id.insert(task.abort.id(), session);
        self.by_session.insert(session, task);
    }

    /// Stops the runs, and starts the cleanups, that the state calls for.
    pub(super) fn follow_agenda(&mut self, shared: &Shared, tree: &Tree) {
        for task in tree.agenda.to_stop().filter_map(|key| self.by_session.get(&key)) {
            task.abort.abort();
        }
        // Cleanups take no slot, so after a cancel thousands may wait their turn through many commits.
        if tree.agenda.to_clean().len() == self.cleanups {
            return;
        }
        for key in tree.agenda.to_clean() {
            if self.is_busy(key) {
                continue;
            }
            let (runner, assignment) = (shared.runner.clone(), Assignment::of(tree, &tree[key]));
            let resources: Vec<String> = tree[key].resources.iter().cloned().collect();
            let span = session_span(&assignment);
            let task = async move {
                let _turn = match runner.is_costly_to_clean(&assignment) {
                    true => COSTLY_CLEANUPS.acquire().await.ok(),
                    false => None,
                };
                let clean = runner.clean(&assignment, &resources);
                Output::Cleanup(tokio::time::timeout(CLEANUP_LIMIT, clean).await.unwrap_or_else(
                    |_| Cleanup::default().with_failure(format!("it took over {CLEANUP_LIMIT:?}")),
                ))
            };
            let abort = self.set.spawn(task.instrument(span));
            self.add(key, Task { abort, run: None, live: None });
            self.cleanups += 1;
        }
    }

    /// Gives back what a run no longer needs after a step.
    pub(super) fn review(&mut self, tree: &Tree, limits: &Limits, run: RunId) {
        let Some(task) = self.by_session.get_mut(&run.session).filter(|t| t.run == Some(run))
        else {
            return;
        };
        match &mut task.live {
            Some(_) if !tree.is_live(run) => task.live = None,
            Some((slot, _)) if !tree[run.session].must_run_alone(limits) => slot.share(),
            _ => {}
        }
    }

    /// Tells the runs that listen of their mail, and ends the holds that are over.
    pub(super) fn review_holds(&mut self, tree: &Tree) {
        self.holds.notify_listeners(tree);
        for session in self.holds.drop_ended(tree) {
            self.known.remove(&session);
        }
    }

    /// Resolves when a task ends, or with `None` when a blocked run may start. Cancel safe.
    pub(super) async fn next(&mut self) -> Option<Exited> {
        tokio::select! {
            biased;
            Some(joined) = self.set.join_next_with_id() => Some(Exited(joined)),
            () = self.ticket.ready() => None,
        }
    }

    pub(super) fn try_next(&mut self) -> Option<Exited> {
        self.set.try_join_next_with_id().map(Exited)
    }

    /// Stops every task and waits until each is gone.
    pub(super) async fn stop_all(&mut self) -> Vec<Exited> {
        self.suspending = true;
        self.ticket.leave();
        self.set.abort_all();
        let mut exits = Vec::new();
        while let Some(joined) = self.set.join_next_with_id().await {
            exits.push(Exited(joined));
        }
        exits
    }

    /// Tells the rules that a task has ended.
    pub(super) fn record(&mut self, decider: &mut Decider<'_>, Exited(joined): Exited) {
        let id = joined.as_ref().map_or_else(JoinError::id, |(id, _)| *id);
        let Some(key) = self.by_id.remove(&id) else { return };
        let Some(task) = self.by_session.remove(&key) else { return };
        self.cleanups -= usize::from(task.run.is_none());
        let mut kept = None;
        match (joined.map(|(_, output)| output), task.run) {
            (Ok(Output::Run(exit, history)), Some(run)) => {
                decider.run_exited(run, exit);
                kept = history;
            }
            (Err(error), Some(run)) if error.is_cancelled() => {
                decider.run_exited(run, Exit::Suspended)
            }
            (Err(error), Some(run)) => {
                decider.run_exited(run, Exit::Panicked(panic_message(error)))
            }
            (Ok(Output::Cleanup(cleanup)), _) => finish_cleanup(decider, key, cleanup),
            (Err(error), None) if !(error.is_cancelled() && self.suspending) => {
                finish_cleanup(decider, key, Cleanup::default().with_failure(panic_message(error)));
            }
            // The next owner repeats a cleanup that shutdown cut short.
            _ => {}
        }
        // A finished root is the one session that is often given more to do.
        let may_run_again = key == Key::ROOT || decider.tree()[key].ending().is_none();
        self.keep_history(key, kept.filter(|_| may_run_again));
    }

    fn keep_history(&mut self, session: Key, history: Option<History>) {
        self.histories.retain(|(key, _)| *key != session);
        match history {
            Some(history) if self.holds.has(session) => self.holds.keep_history(session, history),
            Some(history) => self.histories.push_back((session, history)),
            None => drop(self.known.remove(&session)),
        }
        if self.histories.len() > KEPT_HISTORIES
            && let Some((oldest, _)) = self.histories.pop_front()
        {
            self.known.remove(&oldest);
        }
    }
}

fn finish_cleanup(decider: &mut Decider<'_>, key: Key, cleanup: Cleanup) {
    if let Some(failure) = &cleanup.failure {
        tracing::error!(session = %decider.tree()[key].id, "cleanup failed: {failure}");
    }
    decider.cleaned(key, cleanup.details, cleanup.failure.is_some());
}
