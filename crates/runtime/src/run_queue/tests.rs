#![allow(clippy::unwrap_used)]

use std::cell::Cell;
use std::collections::VecDeque;
use std::path::PathBuf;

use homing_domain::{Agent, Limits, NewSession, Origin, RunId, Timestamp, Tree};

use super::*;

fn session(write_paths: Vec<PathBuf>) -> NewSession {
    let agent = Agent { name: "a".into(), write_paths, ..Agent::default() };
    NewSession { name: None, title: None, agent, task: "work".into() }
}

/// Runs a root's children to their end, with `choose` picking which live run ends next. `check` is
/// shown the live and the reserved sessions before each start, and when none can start. Returns how
/// often the queue looked at a run.
fn run_children(
    paths: Vec<Vec<PathBuf>>,
    mut choose: impl FnMut(usize) -> usize,
    mut check: impl FnMut(&Tree, &VecDeque<(RunId, Slot)>, Option<Key>),
) -> usize {
    let mut limits = Limits::default();
    limits.max_sessions = u32::MAX;
    let slots = Slots::new(&limits);
    let mut ticket = slots.ticket();
    let mut tree = Tree::new("t".parse().unwrap());
    let mut decider = Decider::new(&mut tree, &limits, Timestamp::default());
    decider.create(Origin::default(), session(Vec::new())).unwrap();
    decider.settle();
    let root = decider.start_run(Key::ROOT).unwrap();
    for paths in paths {
        decider.spawn(root, session(paths)).unwrap();
    }
    decider.settle();

    let mut queue = RunQueue::default();
    let mut live = VecDeque::new();
    let looks = Cell::new(0);
    let is_busy = |_| {
        looks.set(looks.get() + 1);
        false
    };
    loop {
        ticket.begin();
        while let Next::Start(key, slot) = queue.next(&decider, &slots, &mut ticket, is_busy) {
            check(decider.tree(), &live, Some(key));
            live.push_back((decider.start_run(key).unwrap(), slot));
        }
        check(decider.tree(), &live, None);
        if live.is_empty() {
            assert!(decider.tree()[Key::ROOT].live.is_empty(), "a child was never started");
            return looks.get();
        }
        let (run, _slot) = live.remove(choose(live.len())).unwrap();
        decider.answer(run, "done".into(), None).unwrap();
        decider.settle();
    }
}

#[test]
fn each_queued_writer_is_looked_at_a_few_times_however_many_there_are() {
    type Shape = fn(usize) -> Vec<String>;
    let shapes: [(&str, Shape); 6] = [
        ("one path", |_| vec!["out".into()]),
        ("a path each", |n| vec![format!("out/{n}")]),
        ("a path each, and a shared one", |n| vec![format!("out/{n}"), "lock".into()]),
        ("some take the whole folder", |n| match n % 100 {
            0 => vec!["out".into()],
            _ => vec![format!("out/{n}")],
        }),
        ("runs of one path", |n| vec![format!("out/{}", n / 20)]),
        ("among others", |n| if n % 2 == 0 { vec!["out".into()] } else { Vec::new() }),
    ];
    for (name, shape) in shapes {
        let paths = (0..3000).map(|n| shape(n).iter().map(PathBuf::from).collect()).collect();
        let looks = run_children(paths, |_| 0, |_, _, _| {});
        assert!(looks <= 5 * 3000, "{name}: {looks} looks");
    }
}

#[test]
fn the_run_that_starts_is_always_the_first_that_could() {
    let places = ["", "a", "a/x", "a/y", "a/x/1", "b", "b/x", "c"];
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut some_paths = |_| {
            let count = random.usize(0..3);
            (0..count).map(|_| PathBuf::from(".").join(random.choice(places).unwrap())).collect()
        };
        let paths = (0..60).map(&mut some_paths).collect();
        let check = |tree: &Tree, live: &VecDeque<(RunId, Slot)>, started: Option<Key>| {
            let paths_of = |key: Key| &tree[key].agent.write_paths;
            let claims = live.iter().map(|(run, _)| paths_of(run.session));
            let claims: Vec<_> = claims.filter(|paths| !paths.is_empty()).collect();
            let is_taken = |path: &PathBuf| {
                let mut taken = claims.iter().copied().flatten();
                taken.any(|it| it.starts_with(path) || path.starts_with(it))
            };
            let could_start = |key: &Key| {
                let paths = paths_of(*key);
                let may_claim = claims.len() < 3 && !paths.iter().any(is_taken);
                live.len() < 16 && (paths.is_empty() || may_claim)
            };
            assert_eq!(started, tree.agenda.queued().find(could_start), "seed {seed}");
        };
        run_children(paths, |live| random.usize(..live), check);
    }
}
