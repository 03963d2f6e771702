//! The task that owns a tree: it decides, commits, and only then acts.

mod act;
mod change;
mod decide;
mod holds;
mod launches;
mod tasks;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use homing_domain::{Event, Timestamp, Tree, TreeId};
use homing_storage::{Journal, Rest};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::timeout;
use tracing::Instrument;

use crate::journal::{self, Recent};
use crate::request::{Goal, Reply, Request};
use crate::run_messages::FromRun;
use crate::session::Report;
use crate::shared::Shared;
use crate::{Error, ErrorKind, Result, Sweep, mail, scheduler};
use decide::{Batch, Round};
use tasks::Tasks;

/// A tree with more events than this is costly to replay, so it is kept a while after its last run.
const LONG_TREE: u64 = 2000;
const LINGER: Duration = Duration::from_secs(2);

/// How long a runner's `sweep` or `forget` may take.
const HOOK_LIMIT: Duration = Duration::from_secs(60);

/// The most messages decided in one commit.
const BATCH: usize = 4096;

pub(crate) struct Owner {
    shared: Arc<Shared>,
    tree: Tree,
    journal: Box<dyn Journal>,
    recent: Recent,
    tasks: Tasks,
    from_runs: mpsc::UnboundedReceiver<FromRun>,
    waiters: Vec<(Goal, Reply<Report>)>,
    /// Held while this owner launches runs. Without it, it only commits commands.
    permit: Option<OwnedSemaphorePermit>,
    /// Whether the tree's runs are [left to another process](crate::yielding).
    yields: bool,
    /// Whether the tree [needs code](crate::missing_code) that this process lacks.
    lacks_code: bool,
    /// A deletion that the last commit allowed.
    deletion: Option<Reply<bool>>,
    last_commit: Timestamp,
}

impl Owner {
    /// Owns the tree until it has nothing to run, the process shuts down, or the store fails.
    pub(crate) async fn own(
        shared: &Arc<Shared>,
        id: &TreeId,
        mut journal: Box<dyn Journal>,
        first: Vec<Request>,
        requests: &mut mpsc::UnboundedReceiver<Request>,
    ) -> Result<()> {
        let mut tree = Tree::new(id.clone());
        if let Err(error) = journal::catch_up(&mut tree, &mut *journal).await {
            Request::decline_all(first, Some(&error));
            return Err(error);
        }
        shared.report(id, scheduler::Event::Taken);
        let lost = journal.lost();
        let (to_owner, from_runs) = mpsc::unbounded_channel();
        let mut owner = Self {
            shared: shared.clone(),
            yields: shared.yields(&tree),
            lacks_code: shared.missing_code(&tree).is_some(),
            tree,
            journal,
            recent: Recent::default(),
            tasks: Tasks::new(shared, to_owner),
            from_runs,
            waiters: Vec::new(),
            permit: None,
            deletion: None,
            last_commit: Timestamp::default(),
        };
        // A lease can end at any point, and this worker may be the last to know:
        //
        // 1. The worker freezes, and its lease runs out.
        // 2. Another worker takes the tree, ends the runs that it finds, and starts new ones.
        // 3. This one wakes. `lost` is polled first, so the owner decides and launches nothing more.
        //
        // A commit that was already on its way is refused by the store, for its old epoch.
        let served = tokio::select! {
            biased;
            () = lost => Err(Error::new(ErrorKind::Unavailable, format!("the lease on `{id}` was lost"))),
            served = owner.serve(first, requests) => served,
        };
        // Nothing of the tree may still be running when the next owner takes it.
        owner.tasks.stop_all().await;
        if owner.tasks.launched && (served.is_err() || owner.tree.agenda.holds_resources()) {
            owner.sweep(served.is_err()).await;
        }
        for (_, reply) in std::mem::take(&mut owner.waiters) {
            let _ = reply.send(Ok(None));
        }
        if served.is_err() && owner.tasks.launched {
            shared.report(id, scheduler::Event::RunsLost);
        }
        served?;
        owner.release().await
    }

    async fn serve(
        &mut self,
        first: Vec<Request>,
        requests: &mut mpsc::UnboundedReceiver<Request>,
    ) -> Result<()> {
        let mut batch = Batch { read_mail: self.tree.root().is_some(), ..Batch::default() };
        if self.is_ours() {
            // Runs that this process stopped itself, over a failure, did not crash it.
            batch.recover = Some(!self.shared.scheduler().has_failed(&self.tree.id));
            if self.tree.agenda.holds_resources() {
                self.sweep(false).await;
            }
        }
        for request in first {
            self.accept(&mut batch, request);
        }
        self.commit(batch).await?;
        self.shared.report(&self.tree.id, scheduler::Event::Recovered);
        while !self.is_done() {
            self.share_capacity();
            let batch = self.next_batch(requests).await;
            if self.shared.is_stopping() {
                return self.stop(batch).await;
            }
            self.commit(batch).await?;
        }
        Ok(())
    }

    /// Stops the runs for a shutdown, and records how they ended.
    async fn stop(&mut self, mut batch: Batch) -> Result<()> {
        let exits = self.tasks.stop_all().await;
        if !self.shared.has_crashed.load(Ordering::SeqCst) {
            batch.exits.extend(exits);
        }
        // After a crash the journal goes on showing the runs as live, which the next owner counts.
        self.commit(batch).await
    }

    /// Whether the tree is in this process's scope, and pinned to no other host. Another's is never
    /// recovered, run or cleaned.
    fn is_ours(&self) -> bool {
        let in_scope = self.tree.root().is_none() || self.tree.scope == self.shared.scope;
        in_scope && !self.journal.is_elsewhere()
    }

    fn accept(&mut self, batch: &mut Batch, request: Request) {
        match request {
            Request::Wake(capacity) => {
                batch.read_mail = true;
                self.permit = self.permit.take().or(capacity.map(|capacity| capacity.permit));
            }
            Request::Look => batch.read_mail = true,
            Request::Await(goal, reply) => self.waiters.push((goal, reply)),
            request => {
                if matches!(request, Request::Create(..) | Request::Command(..)) {
                    self.yields = false;
                }
                batch.requests.push(request);
            }
        }
    }

    /// Waits for anything to decide, then takes all that is waiting.
    async fn next_batch(&mut self, requests: &mut mpsc::UnboundedReceiver<Request>) -> Batch {
        self.tasks.launches.gather().await;
        let mut batch = Batch::default();
        let timer = self.tree.agenda.next_timer().map(|(at, _)| at);
        let linger = self.linger_until().filter(|at| *at > self.shared.clock.now());
        let request = tokio::select! {
            biased;
            () = self.shared.until_stopping() => None,
            request = requests.recv() => request,
            Some(message) = self.from_runs.recv() => {
                batch.from_runs.push(message);
                None
            }
            exit = self.tasks.next() => {
                batch.exits.extend(exit);
                None
            }
            () = self.shared.clock.sleep_until(timer.into_iter().chain(linger).min()) => None,
        };
        let waiting = std::iter::from_fn(|| requests.try_recv().ok());
        for request in request.into_iter().chain(waiting).take(BATCH) {
            self.accept(&mut batch, request);
        }
        // Exits are taken first and decided last, so none can overtake its own run's message.
        batch.exits.extend(std::iter::from_fn(|| self.tasks.try_next()));
        batch.from_runs.extend(std::iter::from_fn(|| self.from_runs.try_recv().ok()).take(BATCH));
        batch
    }

    /// Decides the batch, makes its events durable with one append, and then acts on them.
    async fn commit(&mut self, mut batch: Batch) -> Result<()> {
        if batch.read_mail && self.tree.root().is_some() {
            match mail::read(&self.tree.id, &mut *self.journal).await {
                Ok(mail) => batch.mail = mail,
                Err(error) if error.needs_upgrade() && !self.tasks.is_empty() => {
                    // The runs are suspended on record, so that the later release which takes over
                    // does not count a crash against them.
                    Request::decline_all(std::mem::take(&mut batch.requests), Some(&error));
                    batch.exits.extend(self.tasks.stop_all().await);
                    return self.append(batch, false).await.and(Err(error));
                }
                Err(error) => return Err(batch.decline(error)),
            }
        }
        let launch = self.is_ours() && self.may_launch();
        let round = self.append(batch, launch).await?;
        self.act(round).await
    }

    async fn append(&mut self, batch: Batch, launch: bool) -> Result<Round> {
        let now = self.shared.clock.now();
        let first = self.tree.position;
        let (events, round) =
            Round::decide(&self.shared, &mut self.tree, &mut self.tasks, now, batch, launch);
        let appended = async {
            let events = events.map_err(|broken| Error::damaged(&self.tree.id, broken))?;
            if !events.is_empty() {
                let lines =
                    journal::encode(&events).map_err(|e| Error::damaged(&self.tree.id, e))?;
                if events.iter().any(|event| matches!(event, Event::Opened { .. })) {
                    self.journal.pin().await?;
                }
                self.journal.append(now, &lines).await?;
                if let Some(hook) = self.shared.commit_hook.get() {
                    hook(&self.tree, &events);
                }
                self.recent.push(first, events, &lines);
                self.last_commit = now;
                self.shared.signals.signal(&self.tree.id);
            }
            Ok(())
        };
        match appended.await {
            Ok(()) => Ok(round),
            Err(error) => Err(round.fail(error)),
        }
    }

    /// Once a task of the tree has run here, it may have left something open that only this owner has.
    fn is_to_run_here(&self) -> bool {
        let is_left_to_others = self.lacks_code || (self.yields && !self.tasks.launched);
        self.shared.stays_for(&self.tree.id) && !is_left_to_others
    }

    fn may_launch(&mut self) -> bool {
        if self.shared.is_stopping() || !self.is_to_run_here() {
            return false;
        }
        if self.permit.is_none() {
            self.permit = self.shared.capacity.clone().try_acquire_owned().ok();
        }
        self.permit.is_some()
    }

    /// A tree that is kept with nothing to run, as for an approval, must not keep others out.
    fn share_capacity(&mut self) {
        if self.tasks.is_empty() && !self.tree.agenda.has_work() {
            self.permit = None;
        } else if self.permit.is_none() && self.tasks.launched {
            self.shared.report(&self.tree.id, scheduler::Event::NeedsCapacity);
        }
    }

    fn linger_until(&self) -> Option<Timestamp> {
        let worth_it = self.tasks.launched && self.tree.position > LONG_TREE;
        worth_it.then(|| self.last_commit.after(LINGER))
    }

    fn is_done(&self) -> bool {
        let agenda = &self.tree.agenda;
        let launching = self.permit.is_some() && self.is_ours() && self.is_to_run_here();
        // Releasing would sweep away the processes of a session that is only waiting.
        let holding = self.tasks.launched && agenda.holds_resources();
        let lingering = self.linger_until().is_some_and(|at| at > self.shared.clock.now());
        let parked = !self.tasks.holds.is_empty() && self.is_to_run_here();
        let working = !self.tasks.is_empty() || (launching && agenda.has_work());
        let busy = working || holding || parked || lingering;
        self.deletion.is_some() || !busy
    }

    async fn sweep(&mut self, lost: bool) {
        let runner = self.shared.runner.clone();
        let sweep = Sweep { incarnation: self.tree.incarnation, lost };
        call_hook("the sweep", async move { runner.sweep_tree(&sweep).await }).await;
    }

    async fn release(self) -> Result<()> {
        let ours = self.is_ours() && !self.lacks_code;
        let Self { shared, tree, journal, deletion, .. } = self;
        if let Some(reply) = deletion {
            let deleted = journal.delete().await.map_err(Error::from);
            if deleted.is_ok() {
                // If mail kept it from being deleted, the keeper finds that mail next.
                shared.report(&tree.id, scheduler::Event::Gone);
            }
            if deleted == Ok(true) {
                // Here and not in `Homing::delete`, whose caller may have stopped waiting.
                let runner = shared.runner.clone();
                let incarnation = tree.incarnation.to_string();
                let forget = async move { runner.forget_tree(&incarnation).await };
                call_hook("forgetting the deleted tree", forget).await;
            }
            let _ = reply.send(deleted.clone().map(Some));
            return deleted.map(drop);
        }
        let rest = match tree.agenda.next_timer() {
            _ if tree.is_finished() || tree.root().is_none() => Rest::Finished,
            _ if tree.agenda.has_work() => Rest::Runnable,
            timer => Rest::Idle(timer.map(|(at, _)| at)),
        };
        journal.release(rest).await?;
        // The store offers it to others at once, and this process comes back to it later.
        let rest = shared.yields_until(&tree).map_or(rest, |until| Rest::Idle(Some(until)));
        shared.report(&tree.id, scheduler::Event::Released { rest, ours });
        Ok(())
    }
}

/// Runs a runner's code on a task of its own, so that a panic in it cannot take the owner down.
async fn call_hook(what: &str, hook: impl Future<Output = ()> + Send + 'static) {
    match tokio::spawn(timeout(HOOK_LIMIT, hook).in_current_span()).await {
        Ok(Ok(())) => {}
        Ok(Err(_)) => tracing::error!("{what} was given up after {HOOK_LIMIT:?}"),
        Err(error) => tracing::error!("{what} did not finish: {error}"),
    }
}
