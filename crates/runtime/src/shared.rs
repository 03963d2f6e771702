//! What every task of one runtime shares, and the carrying out of what its scheduler decides.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use homing_domain::{Json, Limits, Tree, TreeId};
use homing_storage::Backend;
use tokio::sync::{Notify, Semaphore, broadcast, mpsc, watch};

use crate::any_runner::AnyRunner;
use crate::changes::Changes;
use crate::clock::Clock;
use crate::labels::{CodeHook, YieldHook};
use crate::limits::LimitSource;
use crate::observe::TreeCache;
use crate::request::Request;
use crate::scheduler::{Event, Notice, Policy, Scheduler, Step};
use crate::signals::Signals;
use crate::slots::Slots;
use crate::{Progress, lock};

/// The scheduler, with a channel to each keeper.
pub(crate) type LiveScheduler = Scheduler<mpsc::UnboundedSender<Request>>;

/// Is shown a tree and the events that this process has just committed to it.
pub(crate) type CommitHook = Box<dyn Fn(&Tree, &[homing_domain::Event]) + Send + Sync>;

pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Backend>,
    pub(crate) runner: Arc<dyn AnyRunner>,
    pub(crate) limits: Limits,
    pub(crate) limit_source: LimitSource,
    pub(crate) yield_hook: Option<YieldHook>,
    pub(crate) code_hook: Option<CodeHook>,
    pub(crate) commit_hook: OnceLock<CommitHook>,
    pub(crate) scope: String,
    pub(crate) labels: BTreeMap<String, Json>,
    /// A copy of the scheduler's, which needs no lock.
    pub(crate) policy: Policy,
    pub(crate) clock: Clock,
    pub(crate) slots: Slots,
    /// One permit for each tree whose runs this process may launch at once.
    pub(crate) capacity: Arc<Semaphore>,
    pub(crate) progress: broadcast::Sender<Progress>,
    pub(crate) signals: Arc<Signals>,
    pub(crate) tree_cache: Arc<TreeCache>,
    /// Becomes true at shutdown. Every task holds a receiver, so it closes when all have ended.
    pub(crate) stopping: watch::Sender<bool>,
    /// Wakes those tasks when it does.
    pub(crate) stops: Changes,
    /// Whether the shutdown counts as a crash for the runs that it stops.
    pub(crate) has_crashed: AtomicBool,
    pub(crate) wake_dispatcher: Notify,
    pub(crate) became_idle: Notify,
    pub(crate) scheduler: Mutex<LiveScheduler>,
}

impl Shared {
    /// For asking. Changes go through [`Shared::schedule`].
    pub(crate) fn scheduler(&self) -> impl Deref<Target = LiveScheduler> {
        lock(&self.scheduler)
    }

    /// Changes the scheduler, and tells those who wait for the process to run out of work.
    pub(crate) fn schedule<T>(&self, change: impl FnOnce(&mut LiveScheduler) -> T) -> T {
        let mut scheduler = lock(&self.scheduler);
        let result = change(&mut scheduler);
        let is_idle = scheduler.is_idle();
        drop(scheduler);
        if is_idle {
            self.became_idle.notify_waiters();
        }
        result
    }

    /// Tells the scheduler what has happened to a tree, and does what follows from that.
    pub(crate) fn report(&self, tree: &TreeId, event: Event) {
        let now = self.clock.now();
        let effects = self.schedule(|scheduler| scheduler.handle(tree, event, now));
        if effects.wake_dispatcher {
            self.wake_dispatcher.notify_one();
        }
        let Some(notice) = effects.notice else { return };
        self.signals.signal(tree);
        match notice {
            Notice::Stopped(error) => tracing::error!(%tree, "{error}"),
            Notice::Retrying(error) => {
                tracing::warn!(%tree, "{error}; the tree goes on once the store works again");
            }
            Notice::StillRetrying | Notice::StillTooNew => {}
        }
    }

    /// Whether this process launches the tree's runs, given that the tree is in its scope.
    pub(crate) fn stays_for(&self, tree: &TreeId) -> bool {
        self.policy.adopt || self.scheduler().stays_for(tree)
    }

    pub(crate) fn set_wanted(&self, tree: &TreeId, wanted: bool) {
        if !self.policy.adopt {
            self.report(tree, if wanted { Event::Wanted } else { Event::Unwanted });
        }
    }

    /// Hands a request to the tree's keeper, if it has one now.
    pub(crate) fn send_if_kept(&self, tree: &TreeId, request: Request) -> bool {
        self.scheduler().keeper(tree).is_some_and(|keeper| keeper.send(request).is_ok())
    }

    /// The dispatcher's next step. A keeper that is to be notified has been, under the same lock.
    pub(crate) fn next_step(&self) -> Step {
        let now = self.clock.now();
        self.schedule(|scheduler| {
            let step = scheduler.next_step(now);
            if let Step::NotifyKeeper(tree) = &step
                && let Some(keeper) = scheduler.keeper(tree)
            {
                let _ = keeper.send(Request::Look);
            }
            step
        })
    }

    /// Removes a keeper, unless a request has just come for it.
    ///
    /// Requests are sent under the scheduler's lock, and the channel is looked at under it too.
    /// Otherwise one could be lost:
    ///
    /// 1. The keeper finds its channel empty.
    /// 2. A caller finds the keeper in the scheduler, and sends it a request.
    /// 3. The keeper removes itself and ends, and nobody reads the request.
    pub(crate) fn retire(
        &self,
        tree: &TreeId,
        requests: &mpsc::UnboundedReceiver<Request>,
    ) -> bool {
        self.schedule(|scheduler| scheduler.retire_keeper(tree, !requests.is_empty()))
    }

    /// Begins a shutdown, which is over when `stopping` has no receiver left.
    ///
    /// A new keeper gets its receiver under the scheduler's lock, and the flag is set under it too.
    /// So each keeper is either waited for or refused. Otherwise one could outlive the shutdown:
    ///
    /// 1. A caller sees no shutdown, and adds a keeper.
    /// 2. The shutdown begins, finds no receiver, and returns.
    /// 3. The keeper gets its receiver and takes the tree, from a runtime that is said to be closed.
    pub(crate) fn stop(&self) {
        self.schedule(|scheduler| {
            scheduler.stop();
            self.stopping.send_replace(true);
        });
        self.stops.notify();
    }

    /// Resolves once a shutdown has begun. Cancel safe.
    pub(crate) async fn until_stopping(&self) {
        self.stops.after(0).await;
    }

    pub(crate) fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }
}
