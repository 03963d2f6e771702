//! Creating trees and naming children.

use homing_domain::RefusalKind::*;
use homing_domain::*;

use crate::support::*;

#[test]
fn a_tree_is_created_once_and_only_for_the_same_work() {
    let mut w = World::empty();
    let (incarnation, labels) = (uuid::Uuid::max(), [("team".into(), json("a"))].into());
    let origin = Origin { incarnation, scope: "here".into(), labels, ..Origin::default() };
    assert!(!w.tree.is_finished());
    assert_eq!(w.commit(|d| d.create(origin.clone(), task("t"))), Ok(true));
    assert_eq!((w.tree.incarnation, w.tree.labels.len()), (incarnation, 1));
    w.commit(|d| {
        assert_eq!(d.create(origin.clone(), task("t")), Ok(false));
        refused(d.create(Origin::default(), task("t")), Conflict, "in use for here");
        refused(d.create(origin.clone(), task_of("t", |a| a.name.clear())), Conflict, "different");
        refused(d.create(origin, NewSession { task: " ".into(), ..task("t") }), Invalid, "empty");
    });
    assert_eq!((w.did(), w.tree.is_finished()), (String::new(), false));
}

#[test]
fn children_are_named_numbered_or_slugged_and_found_by_any_of_those() {
    let mut w = World::new();
    let names = ["worker-2", " ", "", "Read Me"];
    let keys = names.map(|name| w.spawn(ROOT, task(name)));
    assert_eq!(keys.map(|key| w[key].id.name()), ["worker-2", "worker-3", "worker-4", "read-me"]);
    assert_eq!(keys.map(|key| w[key].label.as_deref()), [None, None, None, Some("Read Me")]);
    for name in ["Read Me", " read-me ", "t.read-me"] {
        assert_eq!(w.tree.child(ROOT, name).unwrap().key, keys[3]);
    }
    refused(w.tree.child(ROOT, "x"), NotFound, "worker-2, worker-3, worker-4, read-me");
    refused(w.tree.child(keys[0], "x"), NotFound, "are: none");
    refused(w.step(ROOT, |d, run| d.spawn(run, task("read me"))), Conflict, "already a child");
    refused(w.step(ROOT, |d, run| d.spawn(run, task("Parent"))), Invalid, "addresses its parent");
}

#[test]
fn a_definition_is_stored_once() {
    let mut w = World::new();
    for (n, (agent, new)) in
        [("x", true), ("y", true), ("x", false), ("worker", false)].into_iter().enumerate()
    {
        let child = task_of(&n.to_string(), |a| a.name = agent.into());
        let key = w.step(ROOT, |d, run| d.spawn(run, child)).unwrap();
        assert_eq!((w[key].agent.name.as_str(), w.did().starts_with("defined")), (agent, new));
    }
}

#[test]
fn depth_and_session_caps_refuse_one_spawn_until_the_counts_restart() {
    let mut w = World::with(|l| (l.max_depth, l.max_sessions) = (1, 3));
    for round in 0..2 {
        let [a, b] = ["a", "b"].map(|name| w.spawn(ROOT, task(&format!("{name}{round}"))));
        refused(w.step(a, |d, run| d.spawn(run, task("g"))), Limit, "max_depth is 1");
        refused(w.step(ROOT, |d, run| d.spawn(run, task("c"))), Limit, "its 3 sessions");
        [a, b, ROOT].into_iter().for_each(|key| w.fail(key));
        w.send(ROOT).unwrap();
        w.start(ROOT);
    }
}

#[test]
fn a_parent_that_has_run_goes_before_children_that_have_not() {
    let mut w = World::new();
    let [a, b] = ["a", "b"].map(|name| w.step(ROOT, |d, run| d.spawn(run, task(name))).unwrap());
    w.exit(ROOT, Exit::Suspended);
    assert_eq!(w.tree.agenda.queued().collect::<Vec<_>>(), [ROOT, a, b]);
}
