//! Commands from outside the tree.

use homing_domain::RefusalKind::*;
use homing_domain::*;

use crate::support::*;

#[test]
fn a_command_with_an_id_runs_once_and_a_final_refusal_stands() {
    let mut w = World::new();
    let send = |text: &str| Op::Send(text.into());
    let first = w.command(Some("k"), ROOT, send("hello"));
    w.admit(ROOT);
    assert_eq!((w.command(Some("k"), ROOT, send("hello")), w.did()), (first, String::new()));
    refused(w.command(Some("k"), ROOT, send("other")), Conflict, "already used");
    for did in ["command_done", ""] {
        let op = Op::Decide { request: None, decision: Decision::Approve };
        refused(w.command(Some("no"), ROOT, op), NotFound, "no call");
        assert_eq!(w.did(), did);
    }
}

#[test]
fn a_retryable_refusal_leaves_the_id_free() {
    let mut w = World::new();
    refused(w.command(Some("k"), ROOT, Op::Acknowledge(false)), Busy, "no outcome yet");
    w.answer(ROOT);
    w.command(Some("k"), ROOT, Op::Acknowledge(false)).unwrap();
    w.command(None, ROOT, Op::Acknowledge(false)).unwrap();
    assert_eq!((w.did(), w.tree.delivered), (String::new(), Some(false)));
    refused(w.command(None, ROOT, Op::Acknowledge(true)), Conflict, "otherwise");
    w.send(ROOT).unwrap();
    assert_eq!(w.tree.delivered, None);
}

#[test]
fn a_command_for_another_incarnation_or_session_is_refused() {
    let mut w = World::new();
    let mut label = |incarnation, session: &str, value| {
        let (session, op) = (session.parse().unwrap(), Op::Label("x".into(), value));
        let command = Command { id: None, incarnation: Some(incarnation), session, op, by: None };
        w.commit(|d| d.command(command)).map(|_| w.tree.labels.len())
    };
    refused(label(uuid::Uuid::max(), "t", json(1)), Stale, "made anew");
    refused(label(uuid::Uuid::nil(), "t.x", json(1)), NotFound, "no session `t.x`");
    assert_eq!(
        [json(1), json(())].map(|value| label(uuid::Uuid::nil(), "t", value)),
        [Ok(1), Ok(0)]
    );
}

#[test]
fn ids_and_texts_are_bounded() {
    let check = |id: usize, op| {
        let (id, session) = (Some("k".repeat(id)), "t".parse().unwrap());
        Command { id, incarnation: None, session, op, by: None }.check()
    };
    let ids = [0, 1, 256, 257].map(|id| check(id, Op::Acknowledge(true)).is_ok());
    assert_eq!(ids, [false, true, true, false]);
    let ops: [fn(String) -> Op; 3] = [
        Op::Send,
        |text| Op::Decide { request: None, decision: Decision::Deny(text) },
        |text| Op::Complete { child: "t.a".parse().unwrap(), assignment: 1, result: Ok(text) },
    ];
    for op in ops {
        assert_eq!(check(1, op("x".repeat(8 << 20))), Ok(()));
        refused(check(1, op("x".repeat((8 << 20) + 1))), Invalid, "limit of 8 MiB");
    }
}

#[test]
fn each_decision_reaches_its_own_call_and_the_last_lifts_the_pause() {
    let mut w = World::new();
    w.call(ROOT, &["x", "y", "z"]);
    let kinds =
        [("x", RequestKind::Approval), ("y", RequestKind::Approval), ("z", RequestKind::Result)];
    w.step(ROOT, |d, run| {
        for (call, kind) in kinds {
            d.request(run, call.into(), kind, "sh".into(), json(1)).unwrap();
        }
    });
    w.command(None, ROOT, Op::Resume { retry_failed: true }).unwrap();
    let mut decide = |request, decision| {
        w.command(None, ROOT, Op::Decide { request, decision }).map(|_| w.status(ROOT))
    };
    refused(decide(None, Decision::Approve), Invalid, "one of 1, 2");
    refused(decide(Some(3), Decision::Approve), Conflict, "request 3 waits for a result");
    refused(decide(Some(4), Decision::Approve), NotFound, "no request 4");
    let decisions = [Decision::Approve, Decision::Deny("no".into()), Decision::Result("42".into())];
    assert_eq!(decide(None, decisions[2].clone()), Ok(Status::Paused));
    assert_eq!(decide(Some(2), decisions[1].clone()), Ok(Status::Paused));
    refused(decide(Some(2), Decision::Approve), Conflict, "it was decided");
    assert_eq!(decide(None, decisions[0].clone()), Ok(Status::Queued));
    let made = w[ROOT].calls.iter().map(|call| call.request.clone().unwrap().decision.unwrap());
    assert!(made.eq(decisions));
}

#[test]
fn from_format_2_a_started_call_that_makes_a_request_is_kept_and_can_start_again() {
    for (format, kept) in [(1, 0), (2, 1)] {
        let mut w = World::new();
        w.call(ROOT, &["x"]);
        w.step(ROOT, |d, run| {
            d.require_format(run, format).unwrap();
            d.start_call(run, "x".into()).unwrap();
            d.request(run, "x".into(), RequestKind::Approval, "sh".into(), json(1)).unwrap();
        });
        assert_eq!(w[ROOT].calls.iter().filter(|call| !call.started).count(), kept);
    }
}

#[test]
fn only_failed_sessions_are_retried_and_only_when_asked() {
    let (mut w, [a, b]) = World::family();
    w.fail(a);
    w.answer(b);
    w.command(None, ROOT, Op::Resume { retry_failed: false }).unwrap();
    assert_eq!(w.did(), "");
    w.fail(ROOT);
    w.command(None, ROOT, Op::Resume { retry_failed: true }).unwrap();
    assert_eq!(w.did(), "assigned delivered assigned delivered reserved reserved");
    assert!(w.last_mail(a).contains("try again") && w.status(b) == Status::Completed);
}

fn retry(w: &mut World, key: Key) -> Result<Receipt, Refusal> {
    w.command(None, key, Op::Resume { retry_failed: true })
}

#[test]
fn a_retry_under_an_ended_ancestor_is_refused_with_the_step_that_works() {
    let timed_out = |w: &mut World| w.pass(secs(60));
    let endings: [(fn(&mut World), &str); 3] = [
        (|w| w.fail(ROOT), "`t` has ended as failed; retry `t` instead"),
        (|w| w.cancel(ROOT), "`t` has ended as cancelled; continue `t` with a message"),
        (timed_out, "`t` has ended as timed_out; continue `t` with a message"),
    ];
    for (end, reason) in endings {
        let mut w = World::with(|l| l.timeout = Some(secs(60)));
        let child = w.spawn(ROOT, task("child"));
        let grandchild = w.spawn(child, task("grandchild"));
        w.fail(grandchild);
        w.fail(child);
        end(&mut w);
        w.exit(ROOT, Exit::Returned);
        for target in [child, grandchild] {
            refused(retry(&mut w, target), Conflict, reason);
            assert_eq!(w.did(), "");
        }
        if w.status(ROOT) != Status::Failed {
            w.send(ROOT).unwrap();
        }
        retry(&mut w, ROOT).unwrap();
        assert_eq!([w.status(child), w.status(grandchild)], [Status::Queued; 2]);
    }
}

#[test]
fn a_retry_succeeds_if_anything_goes_on_or_nothing_had_failed() {
    let (mut w, [cancelled, failed]) = World::family();
    retry(&mut w, ROOT).unwrap();
    assert_eq!(w.did(), "");

    let stranded = w.spawn(cancelled, task("stranded"));
    w.fail(stranded);
    w.cancel(cancelled);
    w.exit(cancelled, Exit::Returned);
    w.fail(failed);
    retry(&mut w, ROOT).unwrap();
    assert_eq!([w.status(stranded), w.status(failed)], [Status::Failed, Status::Queued]);
    refused(retry(&mut w, ROOT), Conflict, "`t.c0.stranded` cannot be retried");
    w.exit(ROOT, Exit::Pause("no key".into()));
    retry(&mut w, ROOT).unwrap();
    assert_eq!(w.did(), "reserved");
}

#[test]
fn a_retry_of_a_stopped_session_says_how_to_continue_it() {
    let mut w = World::new();
    w.cancel(ROOT);
    refused(retry(&mut w, ROOT), Busy, "being stopped");
    w.exit(ROOT, Exit::Returned);
    refused(retry(&mut w, ROOT), Conflict, "continue it with a message");
    assert_eq!(w.did(), "");
    w.command(None, ROOT, Op::Resume { retry_failed: false }).unwrap();
}

#[test]
fn an_external_child_reports_each_assignment_once_to_its_own_parent() {
    let (mut w, [a]) = World::family();
    let x = w.spawn(ROOT, task_of("x", |a| (a.external, a.timeout) = (true, Some(secs(9)))));
    assert!(w.status(x) == Status::Waiting && w[x].deadline.is_some());
    let report = |w: &mut World, to, child: Key, assignment, result: Result<&str, &str>| {
        let (child, result) = (w[child].id.clone(), result.map(Into::into).map_err(Into::into));
        w.command(None, to, Op::Complete { child, assignment, result })
    };
    refused(report(&mut w, a, x, 1, Ok("found")), Invalid, "not an external child");
    refused(report(&mut w, ROOT, a, 1, Ok("found")), Invalid, "not an external child");
    refused(report(&mut w, ROOT, x, 2, Ok("found")), Stale, "not in progress");
    for _ in 0..2 {
        assert_eq!(report(&mut w, ROOT, x, 1, Ok("found")).unwrap().seq, Some(2));
        w.admit(ROOT);
    }
    refused(report(&mut w, ROOT, x, 1, Err("found")), Conflict, "different result");
    assert_eq!((w.heard(ROOT), w.output(x).unwrap().as_str()), (vec![x], "found"));
    w.send(x).unwrap();
    assert!(w[x].deadline.is_some());
    report(&mut w, ROOT, x, 2, Err("gone")).unwrap();
    assert_eq!(w.causes(x), "error: gone");
    w.send(x).unwrap();
    w.cancel(x);
    refused(report(&mut w, ROOT, x, 3, Ok("late")), Stale, "not in progress");
}
