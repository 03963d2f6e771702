//! Safe points, fences, waits and successors.

use homing_domain::Status::*;
use homing_domain::*;

use crate::support::*;

const POLICIES: [Until; 3] = [Until::All, Until::Any, Until::FirstError];

#[test]
fn an_open_run_admits_an_outcome_and_needs_no_successor() {
    let (mut w, [a]) = World::family();
    w.answer(a);
    assert_eq!(w.did(), "answered closed run_ended published delivered");
    w.admit(ROOT);
    w.answer(ROOT);
    assert_eq!((w.heard(ROOT), w[ROOT].runs, w.tree.is_finished()), (vec![a], 1, true));
}

#[test]
fn outcomes_after_the_last_safe_point_get_one_successor() {
    let (mut w, [a, b]) = World::family();
    w.answer(a);
    w.answer(ROOT);
    assert_eq!(w.did(), "answered closed run_ended reserved");
    w.answer(b);
    w.start(ROOT);
    assert_eq!((w.heard(ROOT), w[ROOT].answer), (vec![a, b], None));
}

#[test]
fn an_unrelated_outcome_wakes_a_waiting_parent_and_leaves_the_wait() {
    for until in POLICIES {
        let (mut w, [a, b, c]) = World::family();
        assert_eq!(w.wait(ROOT, &[a], until), Waited::Armed(1));
        let wait = w[ROOT].wait.clone();
        w.fail(b);
        assert!(ActivationRouter::owes_successor(&Session {
            state: State::Idle,
            ..w[ROOT].clone()
        }));
        w.start(ROOT);
        w.answer(c);
        w.admit(ROOT);
        assert_eq!((w.heard(ROOT), w.fences(ROOT)), (vec![b], vec![Some(2)]));
        assert_eq!(w[ROOT].wait, wait);
    }
}

#[test]
fn a_late_sibling_is_fenced_too_and_one_successor_gets_both_in_order() {
    for until in POLICIES {
        let (mut w, [a, b]) = World::family();
        w.call(ROOT, &["slow"]);
        assert_eq!(w.wait(ROOT, &[a, b], until), Waited::Armed(2));
        w.fail(b);
        assert_eq!(w[ROOT].wait.is_some(), until == Until::All);
        w.answer(a);
        w.send(ROOT).unwrap();
        assert_eq!(w.fences(ROOT), [Some(1), Some(1), None]);
        w.result(ROOT, "slow");
        assert_eq!(w.did(), "returned run_ended reserved");
        w.start(ROOT);
        assert_eq!((w.heard(ROOT), w[ROOT].run().unwrap().closed), (vec![b, a], false));
    }
}

#[test]
fn admitting_all_leaves_a_fenced_outcome_in_the_inbox() {
    let (mut w, [a, b]) = World::family();
    w.wait(ROOT, &[a, b], Until::All);
    w.send(ROOT).unwrap();
    w.start(ROOT);
    w.answer(a);
    w.send(ROOT).unwrap();
    assert_eq!(w.fences(ROOT), [Some(2), None]);
    w.step(ROOT, |d, run| d.admit_all(run)).unwrap();
    assert_eq!(w.fences(ROOT), [Some(2)]);
}

#[test]
fn a_success_releases_only_a_wait_for_any() {
    for until in POLICIES {
        let (mut w, [a, b]) = World::family();
        w.wait(ROOT, &[a, b], until);
        w.answer(a);
        assert_eq!(w.status(ROOT), if until == Until::Any { Queued } else { Waiting });
        w.answer(b);
        assert_eq!(w.status(ROOT), Queued);
    }
}

#[test]
fn a_wait_with_no_names_covers_outcomes_that_are_not_yet_admitted() {
    let (mut w, [a, b, c]) = World::family();
    w.answer(a);
    assert_eq!(w.step(ROOT, |d, run| d.wait(run, None, Until::Any, None)), Ok(Waited::Holds));
    assert_eq!(w.did(), "");
    assert_eq!(w.step(ROOT, |d, run| d.wait(run, None, Until::All, None)), Ok(Waited::Armed(2)));
    w.answer(b);
    assert_eq!(w.status(ROOT), Waiting);
    w.answer(c);
    assert_eq!(w.did(), "answered closed run_ended published delivered wait_released reserved");
}

#[test]
fn mail_that_wakes_a_waiting_parent_brings_the_held_outcomes_with_it() {
    let (mut w, [a, b, c]) = World::family();
    w.wait(ROOT, &[a, b, c], Until::All);
    w.answer(a);
    w.step(b, |d, run| d.send(run, Recipient::Parent, "news".into())).unwrap();
    w.start(ROOT);
    assert_eq!(w.heard(ROOT), [a]);
    w.answer(ROOT);
    w.answer(b);
    assert_eq!(w.status(ROOT), Waiting);
    w.send(ROOT).unwrap();
    assert_eq!(w.status(ROOT), Queued);
}

#[test]
fn waking_is_judged_against_the_wait_that_replaced_the_old_one() {
    let (mut w, [a, b, c]) = World::family();
    w.wait(ROOT, &[a, b], Until::All);
    w.send(ROOT).unwrap();
    w.start(ROOT);
    w.answer(a);
    w.wait(ROOT, &[c], Until::All);
    assert_eq!(w.status(ROOT), Queued);
}

#[test]
fn a_wait_that_holds_arms_nothing_and_ends_the_run_only_for_a_fenced_outcome() {
    let (mut w, [a, b, c]) = World::family();
    w.answer(c);
    w.wait(ROOT, &[a, b], Until::All);
    w.start(ROOT);
    w.answer(a);
    for on in [&[][..], &[c]] {
        assert_eq!((w.wait(ROOT, on, Until::All), w.did()), (Waited::Holds, String::new()));
    }
    assert_eq!(w.wait(ROOT, &[a], Until::All), Waited::Holds);
    assert_eq!(w.did(), "wait_released closed run_ended reserved");
}

#[test]
fn a_wait_times_out_with_a_notice_and_cancels_nobody() {
    let (mut w, [a, _]) = World::family();
    w.step(ROOT, |d, run| d.wait(run, None, Until::All, Some(secs(10)))).unwrap();
    w.pass(secs(9));
    assert_eq!(w.did(), "");
    w.pass(secs(1));
    assert_eq!(w.did(), "wait_released delivered reserved");
    assert!(w.last_mail(ROOT).contains("2 still working (c0, c1)"));
    assert_eq!((w.status(a), w.tree.agenda.next_timer()), (Running, None));
}

#[test]
fn a_safe_point_admits_up_to_its_budget_and_an_answer_leaves_nothing_behind() {
    // Each of these outcomes weighs its three shown bytes and a frame of 128.
    for (budget, admitted) in [(1, 1), (261, 1), (262, 2)] {
        let (mut w, children) = World::family::<3>();
        (w.limits.max_admit_bytes, w.limits.max_outcome_bytes) = (budget, 3);
        children.into_iter().for_each(|child| w.answer(child));
        w.admit(ROOT);
        assert_eq!(w.heard(ROOT), children[..admitted]);
        while w[ROOT].run().is_some() {
            w.answer(ROOT);
            w.step(ROOT, |d, run| drop(d.safe_point(run)));
        }
        assert_eq!((w.heard(ROOT), w[ROOT].runs), (children.to_vec(), 1));
    }
}

#[test]
fn a_message_weighs_its_whole_text() {
    let mut w = World::with(|l| (l.max_admit_bytes, l.max_outcome_bytes) = (263, 1));
    (0..2).for_each(|_| drop(w.send(ROOT)));
    w.admit(ROOT);
    assert_eq!(w[ROOT].inbox.len(), 1);
}

#[test]
fn a_full_inbox_refuses_messages_but_never_outcomes() {
    let (mut w, [a, b]) = World::family();
    w.limits.max_pending = 2;
    w.answer(a);
    assert_eq!(w.send(ROOT).unwrap().seq, Some(3));
    w.step(b, |d, run| d.send(run, Recipient::Parent, "news".into())).unwrap();
    refused(w.send(ROOT), RefusalKind::Busy, "max_pending");
    w.answer(b);
    w.admit(ROOT);
    (0..2).for_each(|_| assert!(w.send(ROOT).is_ok()));
    assert!(w.send(ROOT).is_err());
}

#[test]
fn only_the_parents_message_answers_a_question() {
    let (mut w, [a]) = World::family();
    let g = w.spawn(a, task("g"));
    refused(w.step(ROOT, |d, run| d.ask(run, "why?".into())), RefusalKind::NotFound, "no parent");
    w.step(a, |d, run| d.ask(run, "why?".into())).unwrap();
    assert_eq!((w.last_mail(ROOT), w.status(a)), ("why?".into(), Waiting));
    assert_eq!(w.step(g, |d, run| d.send(run, Recipient::Parent, "news".into())), Ok(a));
    assert_eq!(w.did(), "delivered reserved");
    w.step(ROOT, |d, run| d.send(run, Recipient::Child("c0"), "because".into())).unwrap();
    assert_eq!(w.did(), "delivered wait_released");
    w.start(a);
    w.wait(a, &[g], Until::All);
    w.step(ROOT, |d, run| d.send(run, Recipient::Child("c0"), "hurry".into())).unwrap();
    assert_eq!(w.did(), "delivered reserved");
}

#[test]
fn a_question_that_nobody_can_answer_is_released_shallowest_first() {
    let (mut w, [a]) = World::family();
    let g = w.spawn(a, task("g"));
    for (asker, parent) in [(g, a), (a, ROOT)] {
        w.step(asker, |d, run| d.ask(run, "why?".into())).unwrap();
        w.admit(parent);
    }
    w.wait(ROOT, &[a], Until::All);
    assert_eq!([w.status(a), w.status(g)], [Queued, Waiting]);
    assert!(w.last_mail(a).contains("did not reply"));
}

#[test]
fn a_question_stays_open_while_anything_else_may_bring_the_reply() {
    let ways: [(fn(&mut World, Key), bool); 4] = [
        (|w, b| w.exit(b, Exit::Pause("key".into())), true),
        (|w, b| w.exit(b, Exit::Sleep(secs(1), "later".into())), false),
        (|w, b| (w.open(b), w.answer(b)).0, false),
        (|w, b| (w.spawn(b, task_of("x", |a| a.external = true)), w.answer(b)).1, false),
    ];
    for (way, needs_person) in ways {
        let (mut w, [a, b]) = World::family();
        w.step(a, |d, run| d.ask(run, "why?".into())).unwrap();
        w.admit(ROOT);
        way(&mut w, b);
        assert!(!w.tree.agenda.needs_person());
        w.wait(ROOT, &[a, b], Until::All);
        assert_eq!((w.status(a), w.tree.agenda.needs_person()), (Waiting, needs_person));
    }
}

#[test]
fn a_tree_needs_a_person_only_for_a_pause() {
    let mut w = World::new();
    w.answer(ROOT);
    assert!(!w.tree.agenda.needs_person());
}

#[test]
fn a_notice_reaches_only_a_run_that_may_still_act() {
    let (mut w, [a]) = World::family();
    w.step(a, |d, run| d.notify(run, "refused".into()));
    assert_eq!(w.last_mail(a), "refused");
    w.cancel(a);
    w.step(a, |d, run| d.notify(run, "refused".into()));
    assert_eq!(w.did(), "");
}

#[test]
fn a_wait_on_a_follow_up_is_not_released_by_the_outcome_admitted_before_it() {
    let (mut w, [a]) = World::family();
    w.answer(a);
    w.admit(ROOT);
    w.send(a).unwrap();
    assert_eq!(w.wait(ROOT, &[a], Until::Any), Waited::Armed(1));
    assert_eq!(w[ROOT].state, State::Idle);
    w.start(a);
    w.answer(a);
    w.start(ROOT);
    assert_eq!(w.heard(ROOT), [a, a]);
}
