//! Cancels, cleanup, timeouts and follow-ups.

use homing_domain::Status::*;
use homing_domain::*;

use crate::support::*;

#[test]
fn a_cancel_covers_the_subtree_at_once_and_publishes_from_the_leaves_up() {
    let (mut w, [a, b]) = World::family();
    let g = w.spawn(a, task("g"));
    w.call(g, &["begun", "planned"]);
    w.step(g, |d, run| d.start_call(run, "begun".into())).unwrap();
    assert_eq!(w.step(ROOT, |d, run| d.cancel_child(run, "c0")), Ok(a));
    assert_eq!(w.tree.agenda.to_stop().collect::<Vec<_>>(), [a, g]);
    refused(w.step(a, |d, run| d.spawn(run, task("late"))), RefusalKind::Stale, "over");
    refused(w.send(g), RefusalKind::Busy, "being stopped");
    w.cancel(a);
    assert_eq!(w.did(), "");
    w.exit(a, Exit::Suspended);
    assert_eq!(w.last, [Event::RunEnded { session: a, run: 1, end: RunEnd::Stopped }]);
    assert_eq!((w.status(a), w.tree.agenda.to_stop().count()), (Finalizing, 1));
    w.exit(g, Exit::Returned);
    assert_eq!([a, g, b].map(|key| w.status(key)), [Cancelled, Cancelled, Running]);
    assert_eq!((w.heard(a), w[a].runs), (vec![g], 1));
    assert_eq!(w.causes(g), "cancelled: `t.c0` ended as cancelled");
    w.cancel(a);
    assert_eq!(w.did(), "");
}

#[test]
fn a_cancel_ends_a_session_in_any_state_of_rest() {
    let exits = [Exit::Suspended, Exit::Pause("key".into()), Exit::Sleep(secs(1), "later".into())];
    for exit in exits {
        let mut w = World::new();
        w.exit(ROOT, exit);
        w.cancel(ROOT);
        assert_eq!((w.status(ROOT), w.tree.agenda.clone()), (Cancelled, Agenda::default()));
    }
}

#[test]
fn a_cancel_drops_the_wait_and_the_answer_and_outranks_a_parked_call() {
    let (mut w, [_]) = World::family();
    w.call(ROOT, &["slow"]);
    w.step(ROOT, |d, run| d.wait(run, None, Until::All, Some(secs(1)))).unwrap();
    w.answer(ROOT);
    w.step(ROOT, |d, run| {
        d.request(run, "slow".into(), RequestKind::Approval, "sh".into(), json(1)).unwrap();
        let (session, op) = ("t".parse().unwrap(), Op::Cancel("enough".into()));
        d.command(Command { id: None, incarnation: None, session, op, by: None }).unwrap();
    });
    assert_eq!(w.did(), "requested stopping stopping");
    assert_eq!((w[ROOT].answer, w.tree.agenda.next_timer()), (None, None));
}

#[test]
fn an_outcome_follows_cleanup_and_carries_its_details() {
    let (mut w, [a]) = World::family();
    w.clean(a, true);
    assert_eq!((w.did(), w.tree.agenda.holds_resources()), (String::new(), false));
    for expected in ["opened", ""] {
        w.open(a);
        assert_eq!((w.did().as_str(), w.tree.agenda.holds_resources()), (expected, true));
    }
    for (name, value, did) in
        [("x", json(1), "detail_set"), ("x", json(()), "detail_set"), ("x", json(()), "")]
    {
        w.step(a, |d, run| d.detail(run, name.into(), value)).unwrap();
        assert_eq!(w.did(), did);
    }
    w.answer(a);
    assert_eq!((w.status(a), w.tree.agenda.to_clean().collect()), (Finalizing, vec![a]));
    w.commit(|d| d.cleaned(a, [("branch".into(), json("b"))].into(), false));
    assert!(
        matches!(&w.last[1], Event::Published { details, .. } if details.keys().eq(["branch"]))
    );
    assert_eq!((w.output(a).unwrap().as_str(), w.tree.agenda.holds_resources()), ("done", false));
}

#[test]
fn an_answer_given_in_time_does_not_time_out_during_cleanup() {
    let mut w = World::with(|l| l.timeout = Some(secs(1)));
    w.open(ROOT);
    w.answer(ROOT);
    w.pass(secs(2));
    w.clean(ROOT, false);
    assert_eq!(w.status(ROOT), Completed);
}

#[test]
fn a_failed_cleanup_replaces_an_answer_but_not_an_earlier_cause() {
    for (cancel, status, first) in [(false, Failed, "cleanup"), (true, Cancelled, "cancelled")] {
        let mut w = World::new();
        w.open(ROOT);
        w.answer(ROOT);
        if cancel {
            w.cancel(ROOT);
        }
        w.clean(ROOT, true);
        assert_eq!((w.status(ROOT), w.output(ROOT)), (status, None));
        assert!(w.causes(ROOT).starts_with(first) && w.causes(ROOT).contains("cleanup failed"));
    }
}

#[test]
fn mail_during_cleanup_starts_the_next_assignment_in_the_publishing_commit() {
    let (mut w, [a]) = World::family();
    let expected = [
        (a, "published delivered assigned reserved"),
        (ROOT, "published assigned counts_restarted reserved"),
    ];
    for (key, did) in expected {
        w.admit(key);
        w.open(key);
        w.answer(key);
        w.send(key).unwrap();
        w.clean(key, false);
        assert_eq!((w.did().as_str(), w[key].assignment), (did, 2));
        w.start(key);
        w.answer(key);
    }
}

#[test]
fn a_failure_may_keep_its_output_but_never_passes_on_a_verdict() {
    let (mut w, [a]) = World::family();
    w.step(a, |d, run| d.give_up(run, "é".repeat(3000), Some("half".into()))).unwrap();
    assert_eq!((w.status(a), w.output(a), w[a].answer), (Failed, Some("half".into()), None));
    assert_eq!(w.causes(a), format!("error: {}", "é".repeat(2048)));
}

#[test]
fn a_message_to_a_finished_session_reopens_its_completed_ancestors() {
    let (mut w, [a]) = World::family();
    let g = w.spawn(a, task("g"));
    for key in [g, a, ROOT] {
        w.admit(key);
        w.call(key, &[]);
        w.answer(key);
    }
    w.pass(secs(1));
    w.send(g).unwrap();
    assert_eq!(w.did(), "assigned assigned assigned delivered reserved");
    assert_eq!([ROOT, a, g].map(|key| w.status(key)), [Waiting, Waiting, Queued]);
    assert_eq!((w[a].turns, w[a].assigned, w[a].changed), (0, w.now, w.now));
    assert_eq!((w[a].answer, w.output(a).unwrap().as_str()), (None, "done"));
}

#[test]
fn a_message_is_refused_under_a_finalizing_or_failed_ancestor() {
    let (mut w, [a]) = World::family();
    w.answer(a);
    w.open(ROOT);
    w.fail(ROOT);
    refused(w.send(a), RefusalKind::Busy, "`t` is finalizing");
    w.clean(ROOT, false);
    refused(w.send(a), RefusalKind::Conflict, "`t` has ended as failed");
    w.send(ROOT).unwrap();
    assert_eq!(w.did(), "assigned counts_restarted delivered reserved");
    w.send(a).unwrap();
    assert_eq!(w.did(), "assigned delivered reserved");
}

#[test]
fn a_childs_time_counts_from_its_first_run_and_the_trees_from_each_assignment() {
    let mut w = World::empty();
    w.limits.timeout = Some(secs(100));
    w.commit(|d| d.create(Origin::default(), task_of("t", |a| a.timeout = Some(secs(500)))))
        .unwrap();
    assert_eq!(w[ROOT].deadline, Some(w.now.after(secs(100))));
    w.start(ROOT);
    let (slow, free) = (task_of("a", |a| a.timeout = Some(secs(10))), w.spawn(ROOT, task("b")));
    let a = w.step(ROOT, |d, run| d.spawn(run, slow)).unwrap();
    w.pass(secs(50));
    w.start(a);
    w.exit(a, Exit::Sleep(secs(9), "later".into()));
    w.pass(secs(9));
    w.start(a);
    w.pass(secs(1));
    w.exit(a, Exit::Suspended);
    assert_eq!((w.status(a), w[free].deadline), (TimedOut, None));
    w.send(a).unwrap();
    assert_eq!(w[a].deadline, None);
    w.pass(secs(40));
    w.commit(|d| d.recover(true));
    assert_eq!([w.status(ROOT), w.status(free)], [TimedOut, Cancelled]);
    w.send(ROOT).unwrap();
    assert_eq!(w[ROOT].deadline, Some(w.now.after(secs(100))));
}
