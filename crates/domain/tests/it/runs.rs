//! Turns, limits, retries and recovery.

use homing_domain::Status::*;
use homing_domain::*;

use crate::support::*;

#[test]
fn open_calls_come_before_anything_else_and_get_one_result() {
    let mut w = World::new();
    let twice = vec!["x".into(), "x".into()];
    refused(w.step(ROOT, |d, run| d.reply(run, json(1), twice)), RefusalKind::Invalid, "same id");
    w.call(ROOT, &["x", "y"]);
    w.result(ROOT, "x");
    w.step(ROOT, |d, run| {
        let early = [d.safe_point(run), d.reply(run, json(1), vec![]), d.append(run, json(1))];
        early.into_iter().for_each(|result| refused(result, RefusalKind::Invalid, "`y` needs"));
        refused(d.finish_call(run, "x".into(), json(1)), RefusalKind::Invalid, "no call");
    });
    assert_eq!((w[ROOT].turns, w[ROOT].tree_turn, w.tree.turns), (1, 1, 1));
}

#[test]
fn a_superseded_run_changes_nothing() {
    let mut w = World::new();
    let old = RunId { session: ROOT, number: 1 };
    w.commit(|d| d.recover(true));
    w.start(ROOT);
    w.commit(|d| {
        refused(d.answer(old, "late".into(), None), RefusalKind::Stale, "over");
        d.run_exited(old, Exit::Returned);
        assert_eq!((d.start_run(ROOT), d.tree()[ROOT].runs), (None, 2));
    });
    assert_eq!(w.did(), "");
}

#[test]
fn a_runner_that_returns_early_fails_or_panics_fails_its_session() {
    let exits = [
        (Exit::Returned, "error: the runner returned without"),
        (Exit::Failed("no".into()), "error: no"),
        (Exit::Panicked("no".into()), "panic: the run panicked"),
    ];
    for (exit, cause) in exits {
        let mut w = World::new();
        w.exit(ROOT, exit);
        assert!(w.status(ROOT) == Failed && w.causes(ROOT).starts_with(cause));
    }
}

#[test]
fn recovery_never_repeats_a_started_call_and_hands_on_the_others() {
    let (mut w, [a]) = World::family();
    w.call(ROOT, &["begun", "planned"]);
    w.step(ROOT, |d, run| d.start_call(run, "begun".into())).unwrap();
    w.wait(ROOT, &[a], Until::All);
    w.answer(a);
    w.commit(|d| d.recover(true));
    assert_eq!(w.did(), "call_lost run_ended reserved");
    w.start(ROOT);
    assert_eq!((w.did().as_str(), w[ROOT].run().unwrap().closed), ("run_started", true));
    w.result(ROOT, "planned");
    assert_eq!(w.did(), "returned run_ended reserved");
}

#[test]
fn recovery_ends_a_run_whose_wait_and_results_are_recorded() {
    let (mut w, [a]) = World::family();
    w.call(ROOT, &["begun"]);
    w.step(ROOT, |d, run| d.start_call(run, "begun".into())).unwrap();
    w.wait(ROOT, &[a], Until::All);
    w.commit(|d| d.recover(true));
    assert_eq!([w.status(ROOT), w.status(a)], [Waiting, Queued]);
}

#[test]
fn only_crashes_in_a_row_count_toward_running_alone_and_failing() {
    let progress: [fn(&mut World); 3] = [
        |w| w.result(ROOT, "x"),
        |w| {
            (w.result(ROOT, "x"), w.commit(|d| d.recover(true)), w.start(ROOT), w.call(ROOT, &[])).0
        },
        |w| (w.exit(ROOT, Exit::Sleep(secs(0), "later".into())), w.pass(secs(0)), w.start(ROOT)).0,
    ];
    for progress in progress {
        let mut w = World::with(|l| l.max_recoveries = 2);
        w.call(ROOT, &["x"]);
        let restart = |w: &mut World, crashed| {
            w.commit(|d| d.recover(crashed));
            w.start(ROOT);
            w[ROOT].must_run_alone(&w.limits)
        };
        assert_eq!([true, false, true].map(|c| restart(&mut w, c)), [false, false, true]);
        progress(&mut w);
        assert_eq!([true, true].map(|c| restart(&mut w, c)), [false, true]);
        w.commit(|d| d.recover(true));
        assert!(w.causes(ROOT).starts_with("max_recoveries: the process died 3 times"));
    }
}

/// A turn whose one call has side effects, and is still running.
fn begin_shell(w: &mut World, key: Key) {
    w.call(key, &["shell"]);
    w.step(key, |d, run| d.start_call(run, "shell".into())).unwrap();
}

#[test]
fn a_call_that_kills_the_process_each_time_fails_its_session_whatever_is_read_in_between() {
    let mut w = World::with(|l| l.max_recoveries = 3);
    for alone in [false, true, true] {
        begin_shell(&mut w, ROOT);
        w.commit(|d| d.recover(true));
        w.start(ROOT);
        w.call(ROOT, &["read"]);
        w.result(ROOT, "read");
        assert_eq!(w[ROOT].must_run_alone(&w.limits), alone);
    }
    begin_shell(&mut w, ROOT);
    w.commit(|d| d.recover(true));
    assert!(w.causes(ROOT).starts_with("max_recoveries: the process died 4 times"));

    w.command(None, ROOT, Op::Resume { retry_failed: true }).unwrap();
    assert_eq!(w[ROOT].crashes_in_a_row(), 0);
}

#[test]
fn a_session_that_gets_on_between_kills_never_fails() {
    let mut w = World::with(|l| l.max_recoveries = 1);
    let restart = |w: &mut World, crashed| {
        w.commit(|d| d.recover(crashed));
        w.start(ROOT);
    };
    for _ in 0..3 {
        begin_shell(&mut w, ROOT);
        restart(&mut w, true);
        // Neither a kill outside a call, nor an orderly stop inside one, adds to that crash.
        w.call(ROOT, &[]);
        restart(&mut w, true);
        begin_shell(&mut w, ROOT);
        restart(&mut w, false);
        begin_shell(&mut w, ROOT);
        w.result(ROOT, "shell");
        assert!(!w[ROOT].must_run_alone(&w.limits));
    }
}

#[test]
fn a_bystander_of_a_deadly_call_runs_alone_until_its_own_call_returns() {
    let mut w = World::with(|l| l.max_recoveries = 2);
    let deadly = w.spawn(ROOT, task("deadly"));
    for _ in 0..2 {
        begin_shell(&mut w, ROOT);
        begin_shell(&mut w, deadly);
        w.commit(|d| d.recover(true));
        w.start(ROOT);
        w.start(deadly);
    }
    begin_shell(&mut w, ROOT);
    begin_shell(&mut w, deadly);
    assert!(w[ROOT].must_run_alone(&w.limits) && w[deadly].must_run_alone(&w.limits));
    w.result(ROOT, "shell");
    w.commit(|d| d.recover(true));
    assert_eq!([w.status(ROOT), w.status(deadly)], [Queued, Failed]);
}

#[test]
fn retries_sleep_through_mail_and_pause_once_they_run_out() {
    let mut w = World::with(|l| l.max_retries = 2);
    let retry = || Exit::Retry(secs(5), "busy".into());
    for _ in 0..2 {
        for exit in [retry(), Exit::Sleep(secs(5), "later".into()), retry()] {
            w.exit(ROOT, exit);
            w.send(ROOT).unwrap();
            w.pass(secs(4));
            assert_eq!((w.status(ROOT), w.tree.agenda.has_work()), (Waiting, false));
            w.pass(secs(1));
            assert!(w.tree.agenda.has_work());
            w.start(ROOT);
        }
        w.exit(ROOT, retry());
        w.send(ROOT).unwrap();
        let reason = "it gave up after 3 tries; resume to try again: busy".into();
        assert_eq!(w[ROOT].state, State::Paused(Pause::Trouble(reason)));
        w.command(None, ROOT, Op::Resume { retry_failed: false }).unwrap();
        w.start(ROOT);
    }
}

#[test]
fn a_retry_timer_leaves_a_later_wait_timeout_alone() {
    let (mut w, [_]) = World::family();
    w.call(ROOT, &["x"]);
    w.step(ROOT, |d, run| d.wait(run, None, Until::All, Some(secs(10)))).unwrap();
    w.exit(ROOT, Exit::Retry(secs(1), "busy".into()));
    w.pass(secs(1));
    assert_eq!(w.did(), "reserved");
}

#[test]
fn too_many_turns_fail_the_session() {
    for (own, process) in [(None, 2), (Some(2), 3), (Some(3), 2)] {
        let mut w = World::with(|l| l.max_turns = process);
        let a = w.spawn(ROOT, task_of("a", |a| a.max_turns = own));
        for status in [Running, Failed] {
            w.call(a, &[]);
            w.admit(a);
            assert_eq!(w.status(a), status);
        }
        assert!(w.causes(a).starts_with("max_turns: it used its 2 turns"));
    }
}

#[test]
fn spending_pauses_the_tree_until_the_limit_is_raised() {
    let budgets: [(fn(&mut Limits), &str); 2] =
        [(|l| l.max_tokens = 30, "30 tokens"), (|l| l.max_cost_usd = Some(1.0), "$1.00")];
    for (budget, words) in budgets {
        let mut w = World::with(budget);
        let a = w.step(ROOT, |d, run| d.spawn(run, task("a"))).unwrap();
        for status in [Running, Paused] {
            w.step(ROOT, |d, run| d.spend(run, Usage::new(10, 5).with_cost_usd(0.5))).unwrap();
            w.admit(ROOT);
            assert_eq!(w.status(ROOT), status);
        }
        assert_eq!(w.commit(|d| d.start_run(a)), None);
        assert!(matches!(&w[a].state, State::Paused(Pause::Trouble(why)) if why.contains(words)));
        w.limits = Limits::default();
        w.command(None, ROOT, Op::Resume { retry_failed: false }).unwrap();
        // Sessions that have run before go first.
        assert_eq!(w.tree.agenda.queued().collect::<Vec<_>>(), [ROOT, a]);
        w.cancel(ROOT);
        w.send(ROOT).unwrap();
        let tokens = [w.tree.spent, w.tree.usage, w[ROOT].usage].map(|usage| usage.total_tokens());
        assert_eq!(tokens, [0, 30, 30]);
    }
}

#[test]
fn a_summary_replaces_all_but_the_kept_entries() {
    let mut w = World::new();
    let history = |w: &World| -> Vec<String> {
        let item = |entry| match entry {
            TranscriptEntry::Event(at) | TranscriptEntry::Summary { at, .. } => {
                w.journal[at as usize].item().unwrap().parse().unwrap()
            }
            TranscriptEntry::Envelope(_) => "task".into(),
        };
        w[ROOT].history().into_iter().map(item).collect()
    };
    w.step(ROOT, |d, run| d.append(run, json("a")).and(d.append(run, json("b")))).unwrap();
    assert_eq!(history(&w), ["task", "a", "b"]);
    w.step(ROOT, |d, run| d.compact(run, json("s1"), 2).and(d.append(run, json("c")))).unwrap();
    assert_eq!(history(&w), ["s1", "a", "b", "c"]);
    w.step(ROOT, |d, run| d.compact(run, json("s2"), 2)).unwrap();
    assert_eq!(history(&w), ["s2", "b", "c"]);
}

#[test]
fn a_long_answer_is_quoted_from_its_own_reply() {
    for (len, own, quoted) in [(64, true, true), (63, true, false), (64, false, false)] {
        let (mut w, [a]) = World::family();
        let text = format!("\"{}", "x".repeat(len - 1));
        w.step(a, |d, run| {
            let speaker = if own { run } else { RunId { session: ROOT, number: 1 } };
            d.reply(speaker, json(vec!["first", &text]), vec![]).unwrap();
            d.answer(run, text.clone(), None).unwrap();
        });
        let output = w[a].ending().unwrap().output.unwrap();
        assert_eq!(
            (output.span.is_some(), output.len as usize, w.text(output)),
            (quoted, len, text)
        );
    }
}
