//! The scheduler under random keepers, callers and readers, held against what it owes each tree.

use std::collections::BTreeMap;

use fastrand::Rng;
use homing_storage::Rest;

use super::*;
use crate::ErrorKind;

const SEEDS: u64 = 200;
const MOVES: usize = 400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Keeper {
    #[default]
    None,
    Idle,
    Owning,
}

/// What the test knows of a tree, from the events and answers alone.
#[derive(Debug, Default)]
struct Model {
    keeper: Keeper,
    wanted: bool,
    /// It must be looked at, or be in the queue, by this time.
    due: Option<Timestamp>,
    /// When it joined the queue, counted in moves.
    queued: Option<usize>,
}

struct World {
    rng: Rng,
    scheduler: Scheduler<()>,
    trees: BTreeMap<TreeId, Model>,
    now: Timestamp,
    moves: usize,
    inspecting: usize,
    /// What the dispatcher waits for, if it is asleep.
    asleep: Option<(Option<Timestamp>, bool)>,
    /// How often each kind of step and turn was seen.
    seen: BTreeMap<&'static str, usize>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let adopt = rng.bool();
        let policy = if rng.bool() { Policy::local(adopt) } else { Policy::leased(adopt) };
        let tree = |number| (tree(&format!("t{number}")), Model::default());
        Self {
            rng,
            scheduler: Scheduler::new(policy),
            trees: (0..7).map(tree).collect(),
            now: Timestamp::from_millis(1),
            moves: 0,
            inspecting: 0,
            asleep: None,
            seen: BTreeMap::new(),
        }
    }

    fn model(&mut self, tree: &TreeId) -> &mut Model {
        self.trees.get_mut(tree).expect("the scheduler made a tree up")
    }

    fn stays_for(&self, tree: &TreeId) -> bool {
        self.scheduler.policy.adopt || self.trees[tree].wanted
    }

    fn count(&mut self, what: &'static str) {
        *self.seen.entry(what).or_default() += 1;
    }

    fn soon(&mut self) -> Timestamp {
        self.now.after(Duration::from_millis(self.rng.u64(..3000)))
    }

    fn error(&mut self) -> Error {
        let kind = if self.rng.u8(..4) == 0 { ErrorKind::Damaged } else { ErrorKind::Unavailable };
        Error::new(kind, "planned")
    }

    fn make_move(&mut self) {
        self.moves += 1;
        let tree = self.rng.choice(self.trees.keys()).expect("there are trees").clone();
        match self.rng.u8(..16) {
            0 => self.now = self.now.after(Duration::from_millis(self.rng.u64(..1500))),
            1 => {
                let wanted = self.rng.u8(..4) > 0;
                self.report(&tree, if wanted { Event::Wanted } else { Event::Unwanted });
            }
            2 => {
                self.scheduler.hinted(tree.clone());
                self.asleep = None;
                self.owe(&tree, self.now);
            }
            3 | 4 => self.dispatch(),
            5 => self.give_turn(),
            6 => self.end_inspection(),
            7..=9 => self.read(&tree),
            _ => self.keep(&tree),
        }
        self.check();
    }

    /// Readers hold no lock, so they may report anything at any time.
    fn read(&mut self, tree: &TreeId) {
        let event = match self.rng.u8(..8) {
            0 => Event::ReadFailed(self.error()),
            1 => Event::Seen(Sighting::NothingToDo),
            2 => Event::Seen(Sighting::OwnedElsewhere),
            3 => Event::Seen(Sighting::Runnable),
            4 => Event::Seen(Sighting::NeedsOwner),
            5 => Event::Seen(Sighting::Idle(None)),
            _ => Event::Seen(Sighting::Idle(Some(self.soon()))),
        };
        self.report(tree, event);
    }

    fn keep(&mut self, tree: &TreeId) {
        let ours = self.rng.u8(..8) > 0;
        let event = match (self.trees[tree].keeper, self.rng.u8(..10)) {
            (Keeper::None, _) => return self.request(tree),
            (Keeper::Idle, 0..=4) => return self.retire(tree),
            (Keeper::Idle, 5..=7) => Event::Taken,
            (Keeper::Owning, 0) => Event::Recovered,
            (Keeper::Owning, 1) => Event::NeedsCapacity,
            (Keeper::Owning, 2) => Event::RunsLost,
            (Keeper::Owning, 3) => Event::Released { rest: Rest::Finished, ours },
            (Keeper::Owning, 4) => Event::Released { rest: Rest::Runnable, ours },
            (Keeper::Owning, 5) => Event::Released { rest: Rest::Idle(None), ours },
            (Keeper::Owning, 6 | 7) => {
                Event::Released { rest: Rest::Idle(Some(self.soon())), ours }
            }
            (_, 8) => Event::Failed(self.error()),
            _ => Event::Gone,
        };
        self.report(tree, event);
    }

    fn request(&mut self, tree: &TreeId) {
        if self.trees[tree].keeper == Keeper::None {
            assert!(self.scheduler.add_keeper(tree, ()));
            self.model(tree).keeper = Keeper::Idle;
        }
    }

    fn retire(&mut self, tree: &TreeId) {
        let has_requests = self.rng.u8(..4) == 0;
        assert_eq!(self.scheduler.retire_keeper(tree, has_requests), !has_requests);
        if !has_requests {
            self.model(tree).keeper = Keeper::None;
        }
    }

    fn report(&mut self, tree: &TreeId, event: Event) {
        let effects = self.scheduler.handle(tree, event.clone(), self.now);
        if effects.wake_dispatcher {
            self.asleep = None;
        }
        self.note(tree, event);
        let is_queued = self.scheduler.trees.plan(tree).place().is_some();
        let moves = self.moves;
        let model = self.model(tree);
        model.queued = is_queued.then(|| model.queued.unwrap_or(moves));
    }

    /// Keeps the books: what an event obliges the scheduler to do, and what it lets it off.
    fn note(&mut self, tree: &TreeId, event: Event) {
        let is_owned = self.trees[tree].keeper == Keeper::Owning;
        match event {
            Event::Wanted => self.model(tree).wanted = true,
            Event::Unwanted => {
                self.model(tree).wanted = false;
                self.model(tree).due = None;
            }
            Event::Taken => self.settle(tree, Keeper::Owning),
            Event::Gone => self.settle(tree, Keeper::Idle),
            Event::Released { rest, ours } => {
                self.settle(tree, Keeper::Idle);
                match rest {
                    Rest::Finished => self.model(tree).wanted = false,
                    Rest::Runnable if ours => self.owe(tree, self.now),
                    Rest::Idle(Some(deadline)) if ours => self.owe(tree, deadline),
                    _ => {}
                }
            }
            Event::NeedsCapacity => self.owe(tree, self.now),
            Event::Failed(error) => {
                self.model(tree).keeper = Keeper::Idle;
                self.note_failure(tree, &error);
            }
            Event::Recovered | Event::RunsLost => {}
            Event::Seen(_) | Event::ReadFailed(_) if is_owned => {}
            Event::ReadFailed(error) => self.note_failure(tree, &error),
            Event::Seen(Sighting::Runnable | Sighting::NeedsOwner) => self.owe(tree, self.now),
            Event::Seen(Sighting::Idle(Some(deadline))) => self.owe(tree, deadline),
            Event::Seen(Sighting::OwnedElsewhere) => {
                if let Some(poll) = self.scheduler.policy.owner_poll {
                    self.owe(tree, self.now.after(poll));
                }
            }
            Event::Seen(Sighting::Idle(None) | Sighting::NothingToDo) => {}
        }
    }

    fn note_failure(&mut self, tree: &TreeId, error: &Error) {
        if !self.stays_for(tree) {
            return;
        }
        assert_eq!(self.scheduler.advise_waiter(tree), Advice::Failed(error.clone()));
        if error.kind() == ErrorKind::Unavailable {
            self.model(tree).due = Some(self.now.after(Duration::from_secs(300)));
            assert!(self.scheduler.trees.plan(tree).alarm().is_some(), "it is never retried");
        }
    }

    fn settle(&mut self, tree: &TreeId, keeper: Keeper) {
        self.model(tree).keeper = keeper;
        self.model(tree).due = None;
    }

    fn owe(&mut self, tree: &TreeId, by: Timestamp) {
        if self.stays_for(tree) {
            let model = self.model(tree);
            model.due = Some(model.due.map_or(by, |due| due.min(by)));
        }
    }

    fn dispatch(&mut self) {
        loop {
            match self.scheduler.next_step(self.now) {
                Step::Scan if self.rng.bool() => self.scheduler.scan_failed(self.now),
                Step::Scan => self.scheduler.scanned(self.trees.keys().cloned().collect()),
                Step::Inspect(Inspection { tree, .. }) => {
                    assert_eq!(self.trees[&tree].keeper, Keeper::None);
                    self.inspecting += 1;
                    self.model(&tree).due = None;
                    self.count("inspection");
                }
                Step::NotifyKeeper(tree) => {
                    assert_ne!(self.trees[&tree].keeper, Keeper::None);
                    self.model(&tree).due = None;
                    self.count("notification");
                }
                Step::Wait { until, for_capacity } => {
                    assert!(until.is_none_or(|until| until > self.now), "it would spin");
                    self.asleep = Some((until, for_capacity));
                    return;
                }
            }
        }
    }

    fn give_turn(&mut self) {
        let queued = self.trees.iter().filter_map(|(tree, model)| Some((model.queued?, tree)));
        let longest = queued.min().map(|(_, tree)| tree.clone());
        assert_eq!(self.scheduler.next_turn().map(|turn| turn.tree), longest);
        if let Some(tree) = longest {
            self.request(&tree);
            self.model(&tree).queued = None;
            self.model(&tree).due = None;
            self.asleep = None;
            self.count("turn");
        }
    }

    fn end_inspection(&mut self) {
        if self.inspecting > 0 {
            self.inspecting -= 1;
            self.scheduler.inspection_ended();
            self.asleep = None;
        }
    }

    fn check(&self) {
        self.scheduler.trees.assert_consistent();
        assert!(self.inspecting <= inspections::AT_ONCE);
        for (tree, model) in &self.trees {
            assert_eq!(self.scheduler.keeper(tree).is_some(), model.keeper != Keeper::None);
            assert_eq!(self.scheduler.trees.is_owned(tree), model.keeper == Keeper::Owning);
            assert_eq!(self.scheduler.stays_for(tree), self.stays_for(tree));
            let is_busy = model.keeper != Keeper::None || model.due.is_some();
            assert!(!(is_busy && self.scheduler.is_idle()), "idle despite `{tree}`: {model:?}");
            // A dispatcher that is awake, or that an inspection will wake, oversleeps nothing.
            let Some((until, for_capacity)) = self.asleep else { continue };
            if model.queued.is_some() {
                assert!(for_capacity, "`{tree}` is queued, and nothing waits for capacity");
            } else if let Some(due) = model.due.filter(|_| self.inspecting < inspections::AT_ONCE) {
                assert!(until.is_some_and(|until| until <= due), "`{tree}` is overslept");
            }
        }
    }

    /// Lets every plan come up, with keepers that find their trees gone.
    fn drain(&mut self) {
        self.now = self.now.after(Duration::from_secs(3600));
        for _ in 0..50 {
            self.now = self.now.after(SCAN_RETRY);
            self.dispatch();
            self.end_inspection();
            self.give_turn();
            for tree in self.trees.keys().cloned().collect::<Vec<_>>() {
                if self.trees[&tree].keeper != Keeper::None {
                    self.report(&tree, Event::Gone);
                    self.retire(&tree);
                }
            }
            self.check();
        }
        assert!(self.scheduler.is_idle());
    }
}

fn tree(name: &str) -> TreeId {
    name.parse().expect("it is a valid id")
}

#[test]
fn no_tree_is_overslept_passed_over_or_left_behind() {
    let mut seen = BTreeMap::<_, usize>::new();
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for _ in 0..MOVES {
            world.make_move();
        }
        world.drain();
        for (what, count) in world.seen {
            *seen.entry(what).or_default() += count;
        }
    }
    for what in ["inspection", "notification", "turn"] {
        assert!(seen[what] > 500, "{seen:?}");
    }
}

#[test]
fn after_a_stop_no_keeper_starts_and_each_retires_despite_its_requests() {
    let mut scheduler = Scheduler::new(Policy::local(true));
    assert!(scheduler.add_keeper(&tree("old"), ()));
    scheduler.stop();
    assert!(!scheduler.add_keeper(&tree("new"), ()));
    assert!(!scheduler.is_idle());
    assert!(scheduler.retire_keeper(&tree("old"), true));
    assert!(scheduler.is_idle());
}

#[test]
fn waiters_read_a_queued_tree_again_once_another_worker_has_it() {
    let mut scheduler = Scheduler::<()>::new(Policy::leased(true));
    let tree = tree("t");
    let now = Timestamp::default();
    let _ = scheduler.handle(&tree, Event::Seen(Sighting::Runnable), now);
    assert_eq!(scheduler.advise_waiter(&tree), Advice::Queued { check: true });
    let _ = scheduler.handle(&tree, Event::Seen(Sighting::NothingToDo), now);
    assert_eq!(scheduler.advise_waiter(&tree), Advice::Read);
    assert_eq!(scheduler.next_turn(), Some(Turn { tree, check_first: true }));
}

#[test]
fn a_sleeping_tree_holds_two_words_of_state() {
    assert_eq!(size_of::<State<[usize; 4]>>(), 16);
}
