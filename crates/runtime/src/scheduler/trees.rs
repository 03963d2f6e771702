//! The state of each tree, and the two orders in which trees come up: by time and by turn.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use homing_domain::{Timestamp, TreeId};

/// Who stands for a tree in this process. Keepers are few and sleeping trees many, so what only a
/// keeper needs is boxed.
pub(super) enum State<K> {
    /// It has no keeper.
    Unattended(Plan),
    /// It has a keeper, which does not hold its lock.
    Attended(Box<Attended<K>>),
    /// Its keeper holds the lock and has read the journal. It needs no alarm, since an owner keeps
    /// the tree's timers itself.
    Owned(Box<Owned<K>>),
}

pub(super) struct Attended<K> {
    keeper: K,
    plan: Plan,
}

pub(super) struct Owned<K> {
    keeper: K,
    /// An owner commits commands without capacity, and waits in the queue to launch runs.
    place: Option<Place>,
}

/// When to attend to a tree next, if no request or hint comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Plan {
    Nothing,
    /// At its next deadline.
    Sleep {
        until: Timestamp,
    },
    /// To see whether the process that owns it has died.
    Follow {
        at: Timestamp,
    },
    /// To try again after a failure that may pass.
    Retry {
        at: Timestamp,
    },
    /// As soon as there is capacity for it.
    Queue(Place),
}

/// A place in the queue for capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) ticket: u64,
    /// Whether it is known to have runs to start, so that it cannot end before its turn.
    pub(super) runnable: bool,
}

impl Plan {
    pub(super) fn alarm(self) -> Option<Timestamp> {
        match self {
            Self::Sleep { until: at } | Self::Follow { at } | Self::Retry { at } => Some(at),
            Self::Nothing | Self::Queue(_) => None,
        }
    }

    pub(super) fn place(self) -> Option<Place> {
        match self {
            Self::Queue(place) => Some(place),
            _ => None,
        }
    }

    /// Moves to the alarm `other`, unless this plan comes up no later.
    pub(super) fn or_sooner(self, other: Self) -> Self {
        debug_assert!(other.alarm().is_some(), "{other:?} has no time");
        match self {
            Self::Nothing => other,
            Self::Queue(_) => self,
            _ if other.alarm() < self.alarm() => other,
            _ => self,
        }
    }

    /// Keeps a place in the queue, but stops counting on the tree to be there at its turn.
    pub(super) fn not_known_runnable(self) -> Self {
        match self {
            Self::Queue(place) => Self::Queue(Place { runnable: false, ..place }),
            other => other,
        }
    }
}

impl<K> State<K> {
    pub(super) fn keeper(&self) -> Option<&K> {
        match self {
            Self::Unattended(_) => None,
            Self::Attended(attended) => Some(&attended.keeper),
            Self::Owned(owned) => Some(&owned.keeper),
        }
    }

    pub(super) fn plan(&self) -> Plan {
        match self {
            Self::Unattended(plan) => *plan,
            Self::Attended(attended) => attended.plan,
            Self::Owned(owned) => owned.place.map_or(Plan::Nothing, Plan::Queue),
        }
    }

    pub(super) fn with_plan(mut self, new: Plan) -> Self {
        match &mut self {
            Self::Unattended(plan) => *plan = new,
            Self::Attended(attended) => attended.plan = new,
            Self::Owned(owned) => {
                debug_assert!(new.alarm().is_none(), "an owned tree was given {new:?}");
                owned.place = new.place();
            }
        }
        self
    }

    pub(super) fn attend(self, keeper: K) -> Self {
        debug_assert!(self.keeper().is_none(), "a tree was given a second keeper");
        Self::Attended(Box::new(Attended { keeper, plan: self.plan() }))
    }

    pub(super) fn unattend(self) -> Self {
        debug_assert!(matches!(self, Self::Attended(_)), "only an idle keeper can retire");
        Self::Unattended(self.plan())
    }

    /// Drops an alarm, and keeps a place in the queue: a command must not cost a tree its turn.
    pub(super) fn own(self) -> Self {
        debug_assert!(matches!(self, Self::Attended(_)), "only an idle keeper can take a tree");
        let Self::Attended(attended) = self else { return self };
        let place = attended.plan.not_known_runnable().place();
        Self::Owned(Box::new(Owned { keeper: attended.keeper, place }))
    }

    /// Ends an ownership, if there is one.
    pub(super) fn disown(self) -> Self {
        let plan = self.plan();
        let Self::Owned(owned) = self else { return self };
        Self::Attended(Box::new(Attended { keeper: owned.keeper, plan }))
    }
}

/// Every tree that has a keeper or a plan. Any other costs nothing.
pub(super) struct Trees<K> {
    states: HashMap<TreeId, State<K>>,
    /// The rest follows from `states`, and only [`Trees::change`] writes it.
    alarms: BTreeSet<(Timestamp, TreeId)>,
    queue: BTreeMap<u64, TreeId>,
    keepers: usize,
}

impl<K> Trees<K> {
    pub(super) fn new() -> Self {
        Self { states: HashMap::new(), alarms: BTreeSet::new(), queue: BTreeMap::new(), keepers: 0 }
    }

    pub(super) fn get(&self, tree: &TreeId) -> Option<&State<K>> {
        self.states.get(tree)
    }

    pub(super) fn plan(&self, tree: &TreeId) -> Plan {
        self.get(tree).map_or(Plan::Nothing, State::plan)
    }

    pub(super) fn is_owned(&self, tree: &TreeId) -> bool {
        matches!(self.get(tree), Some(State::Owned(_)))
    }

    /// The one way in which a tree's state changes.
    pub(super) fn change(&mut self, tree: &TreeId, change: impl FnOnce(State<K>) -> State<K>) {
        // The stored id is used again, so that the map and its indexes share one copy of the text.
        let stored = self.states.remove_entry(tree);
        let (tree, old) =
            stored.unwrap_or_else(|| (tree.clone(), State::Unattended(Plan::Nothing)));
        let old_plan = old.plan();
        self.keepers -= usize::from(old.keeper().is_some());
        let new = change(old);
        self.keepers += usize::from(new.keeper().is_some());
        if new.plan() != old_plan {
            self.remove_from_index(&tree, old_plan);
            self.add_to_index(&tree, new.plan());
        }
        if !matches!(new, State::Unattended(Plan::Nothing)) {
            self.states.insert(tree, new);
        }
        debug_assert!(self.alarms.len() + self.queue.len() <= self.states.len());
    }

    pub(super) fn change_plan(&mut self, tree: &TreeId, change: impl FnOnce(Plan) -> Plan) {
        self.change(tree, |state| {
            let plan = change(state.plan());
            state.with_plan(plan)
        });
    }

    /// Puts a tree at the end of the queue, unless it has a place already.
    pub(super) fn enqueue(&mut self, tree: &TreeId, runnable: bool) {
        let last = self.queue.last_key_value().map_or(0, |(ticket, _)| ticket + 1);
        self.change_plan(tree, |plan| {
            let ticket = plan.place().map_or(last, |place| place.ticket);
            Plan::Queue(Place { ticket, runnable })
        });
    }

    fn add_to_index(&mut self, tree: &TreeId, plan: Plan) {
        if let Some(at) = plan.alarm() {
            let is_new = self.alarms.insert((at, tree.clone()));
            debug_assert!(is_new, "`{tree}` has two alarms");
        }
        if let Some(place) = plan.place() {
            let other = self.queue.insert(place.ticket, tree.clone());
            debug_assert_eq!(other, None, "`{tree}` took another's place");
        }
    }

    fn remove_from_index(&mut self, tree: &TreeId, plan: Plan) {
        if let Some(at) = plan.alarm() {
            let was_there = self.alarms.remove(&(at, tree.clone()));
            debug_assert!(was_there, "the alarm of `{tree}` was not set");
        }
        if let Some(place) = plan.place() {
            let queued = self.queue.remove(&place.ticket);
            debug_assert_eq!(queued.as_ref(), Some(tree), "it was not in its place");
        }
    }

    pub(super) fn next_alarm(&self) -> Option<Timestamp> {
        self.alarms.first().map(|(at, _)| *at)
    }

    /// Takes away the earliest alarm if it is due, and gives its tree and the plan that set it.
    pub(super) fn pop_alarm(&mut self, now: Timestamp) -> Option<(TreeId, Plan)> {
        let (_, tree) = self.alarms.first().filter(|(at, _)| *at <= now)?.clone();
        let plan = self.plan(&tree);
        self.change_plan(&tree, |_| Plan::Nothing);
        Some((tree, plan))
    }

    pub(super) fn pop_queue(&mut self) -> Option<TreeId> {
        let tree = self.queue.values().next()?.clone();
        self.change_plan(&tree, |_| Plan::Nothing);
        Some(tree)
    }

    pub(super) fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn has_plans(&self) -> bool {
        self.has_queue() || !self.alarms.is_empty()
    }

    pub(super) fn has_keepers(&self) -> bool {
        self.keepers > 0
    }

    /// Holds the indexes against every state, which costs too much to do outside a test.
    #[cfg(test)]
    pub(super) fn assert_consistent(&self) {
        let mut expected = Self::new();
        for (tree, state) in &self.states {
            assert!(!matches!(state, State::Unattended(Plan::Nothing)), "`{tree}` is left over");
            expected.add_to_index(tree, state.plan());
            expected.keepers += usize::from(state.keeper().is_some());
        }
        assert_eq!(self.alarms, expected.alarms);
        assert_eq!(self.queue, expected.queue);
        assert_eq!(self.keepers, expected.keepers);
    }
}
