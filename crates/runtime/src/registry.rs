//! What one process knows of its trees.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use homing_domain::{Json, Limits, Timestamp, TreeId};
use homing_storage::Backend;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, broadcast, mpsc, watch};

use crate::any_runner::AnyRunner;
use crate::clock::Clock;
use crate::keeper;
use crate::limits::LimitSource;
use crate::request::Request;
use crate::signals::Signals;
use crate::slots::Slots;
use crate::{Error, Progress, lock};

/// What every task of one runtime shares.
pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Backend>,
    pub(crate) runner: Arc<dyn AnyRunner>,
    pub(crate) limits: Limits,
    pub(crate) limit_source: LimitSource,
    pub(crate) scope: String,
    pub(crate) labels: BTreeMap<String, Json>,
    pub(crate) adopt: bool,
    pub(crate) clock: Clock,
    pub(crate) slots: Slots,
    /// One permit for each tree whose runs this process may launch at once.
    pub(crate) capacity: Arc<Semaphore>,
    pub(crate) progress: broadcast::Sender<Progress>,
    pub(crate) signals: Arc<Signals>,
    /// Becomes true at shutdown. Every task holds a receiver, so it closes when all have ended.
    pub(crate) stopping: watch::Sender<bool>,
    /// Tells the dispatcher that an alarm or the backlog changed.
    pub(crate) nudge: Notify,
    /// Tells waiters that the process may have run out of work.
    pub(crate) calm: Notify,
    pub(crate) registry: Mutex<Registry>,
}

#[derive(Default)]
pub(crate) struct Registry {
    keepers: HashMap<TreeId, mpsc::UnboundedSender<Request>>,
    /// Trees that a caller has asked this process to stay for.
    wanted: HashSet<TreeId>,
    /// When to look at released trees again.
    alarms: BTreeSet<(Timestamp, TreeId)>,
    alarm_of: HashMap<TreeId, Timestamp>,
    /// Trees with work, in line for capacity.
    backlog: VecDeque<TreeId>,
    /// For each of them, whether it is known to have runs that only this process will start.
    in_backlog: HashMap<TreeId, bool>,
    /// Trees of this scope that another process was last seen to own.
    pub(crate) followed: HashSet<TreeId>,
    /// Trees whose last ownership ended in a fault, with how many in a row.
    faults: HashMap<TreeId, (Error, u32)>,
    /// How many ownerships of a tree in a row have lost live runs to a fault.
    pub(crate) setbacks: HashMap<TreeId, u32>,
    /// Trees that the dispatcher has yet to look at.
    pub(crate) unseen: usize,
}

impl Shared {
    pub(crate) fn registry(&self) -> MutexGuard<'_, Registry> {
        lock(&self.registry)
    }

    pub(crate) fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    /// Whether no tree is kept, and none is in line or waiting for a deadline that will be met.
    pub(crate) fn is_idle(&self) -> bool {
        let registry = self.registry();
        let expects_none =
            registry.alarms.is_empty() && registry.in_backlog.is_empty() && registry.unseen == 0;
        registry.keepers.is_empty() && (expects_none || self.is_stopping())
    }

    /// Whether this process launches the tree's runs, given that the tree is in its scope.
    pub(crate) fn stays_for(&self, tree: &TreeId) -> bool {
        self.adopt || self.registry().wanted.contains(tree)
    }

    pub(crate) fn set_wanted(&self, tree: &TreeId, wanted: bool) {
        match (self.adopt, wanted) {
            (true, _) => {}
            (false, true) => drop(self.registry().wanted.insert(tree.clone())),
            (false, false) => drop(self.registry().wanted.remove(tree)),
        }
    }

    /// Hands a request to the tree's keeper, starting one if there is none.
    pub(crate) fn send(self: &Arc<Self>, tree: &TreeId, request: Request) {
        let mut registry = self.registry();
        if let Some(keeper) = registry.keepers.get(tree) {
            let _ = keeper.send(request);
            return;
        }
        // Subscribing before looking means that shutdown either waits for this keeper or is seen.
        let stopping = self.stopping.subscribe();
        if *stopping.borrow() {
            return;
        }
        let (sender, requests) = mpsc::unbounded_channel();
        let _ = sender.send(request);
        registry.keepers.insert(tree.clone(), sender);
        drop(registry);
        tokio::spawn(keeper::keep(self.clone(), tree.clone(), requests, stopping));
    }

    /// Hands a request to the tree's keeper, if it has one now.
    pub(crate) fn send_if_kept(&self, tree: &TreeId, request: Request) -> bool {
        self.registry().keepers.get(tree).is_some_and(|keeper| keeper.send(request).is_ok())
    }

    /// Removes a keeper, unless a request has just come for it. Requests are sent under this lock.
    pub(crate) fn retire(
        &self,
        tree: &TreeId,
        requests: &mpsc::UnboundedReceiver<Request>,
    ) -> bool {
        let mut registry = self.registry();
        let done = requests.is_empty() || self.is_stopping();
        if done {
            registry.remove_keeper(tree);
            drop(registry);
            self.calm.notify_waiters();
        }
        done
    }

    /// Has the tree looked at no later than `at`. What a reader saw may be out of date, so it never
    /// puts an alarm off.
    pub(crate) fn look_by(&self, tree: &TreeId, at: Timestamp) {
        let mut registry = self.registry();
        if registry.alarm(tree).is_none_or(|old| at < old) {
            registry.clear_alarm(tree);
            registry.alarm_of.insert(tree.clone(), at);
            registry.alarms.insert((at, tree.clone()));
            self.nudge.notify_one();
        }
    }

    /// Has the tree taken as soon as there is capacity for it.
    pub(crate) fn enqueue(&self, tree: &TreeId, runnable: bool) {
        let mut registry = self.registry();
        if registry.in_backlog.insert(tree.clone(), runnable).is_none() {
            registry.backlog.push_back(tree.clone());
            self.nudge.notify_one();
        }
    }

    /// Gives `permit` to the tree that has waited longest.
    pub(crate) fn wake_next(self: &Arc<Self>, permit: OwnedSemaphorePermit) {
        let mut registry = self.registry();
        let Some(tree) = registry.backlog.pop_front() else { return };
        // It leaves the line first, since its keeper may join again at once. Until the dispatcher
        // counts anew, it stays counted as work.
        registry.in_backlog.remove(&tree);
        registry.unseen += 1;
        drop(registry);
        self.send(&tree, Request::Wake(Some(permit)));
        self.signals.signal(&tree);
    }
}

impl Registry {
    pub(crate) fn alarm(&self, tree: &TreeId) -> Option<Timestamp> {
        self.alarm_of.get(tree).copied()
    }

    fn clear_alarm(&mut self, tree: &TreeId) {
        if let Some(old) = self.alarm_of.remove(tree) {
            self.alarms.remove(&(old, tree.clone()));
        }
    }

    /// Drops what was noted of a tree from outside, now that its keeper has it or knows it is gone.
    pub(crate) fn forget(&mut self, tree: &TreeId) {
        self.clear_alarm(tree);
        self.followed.remove(tree);
        self.doubt_backlog(tree);
    }

    pub(crate) fn next_alarm(&self) -> Option<Timestamp> {
        self.alarms.first().map(|(at, _)| *at)
    }

    pub(crate) fn pop_alarm(&mut self, now: Timestamp) -> Option<TreeId> {
        self.next_alarm().filter(|at| *at <= now)?;
        let (_, tree) = self.alarms.pop_first()?;
        self.alarm_of.remove(&tree);
        self.unseen += 1;
        Some(tree)
    }

    pub(crate) fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Whether the tree has runs that start only when it reaches the head of the backlog.
    pub(crate) fn waits_for_capacity(&self, tree: &TreeId) -> bool {
        self.in_backlog.get(tree) == Some(&true)
    }

    /// Notes that a tree may move on, or end, without its turn in the backlog.
    pub(crate) fn doubt_backlog(&mut self, tree: &TreeId) {
        if let Some(runnable) = self.in_backlog.get_mut(tree) {
            *runnable = false;
        }
    }

    pub(crate) fn remove_keeper(&mut self, tree: &TreeId) {
        self.keepers.remove(tree);
    }

    pub(crate) fn fault(&self, tree: &TreeId) -> Option<&Error> {
        self.faults.get(tree).map(|(error, _)| error)
    }

    /// Records a fault, and returns how many the tree has had in a row.
    pub(crate) fn add_fault(&mut self, tree: &TreeId, error: Error) -> u32 {
        let count = self.faults.get(tree).map_or(1, |(_, count)| count + 1);
        self.faults.insert(tree.clone(), (error, count));
        count
    }

    pub(crate) fn clear_fault(&mut self, tree: &TreeId) {
        self.faults.remove(tree);
    }
}
