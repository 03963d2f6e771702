//! Retries, pauses, timers and limits.

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn a_refused_request_is_a_failed_outcome_with_its_cause() {
    let w = World::new().await;
    let (mut p, [c]) = w.family(["c"]).await;
    p.wait(Until::All).await;
    c.exit(Err(RunError::fail("400: prompt too long"))).await;
    assert_eq!(w.run("p").await.woken_by(), ["c failed"]);
    let framed = w.inbox("p").await[1].envelope.framed();
    assert!(framed.contains("status=\"failed\">\nerror: 400: prompt too long"), "{framed}");
    w.at("p").retry_failed().await.unwrap();
    w.run("p.c").await.answer("mended").await;
    assert_eq!(w.output("p.c").await, "mended");
}

#[tokio::test(start_paused = true)]
async fn a_retry_holds_no_slot_ignores_mail_and_goes_on_at_its_time() {
    let w = World::limited(|l| l.max_running = 1).await;
    w.root("p").await.exit(Err(RunError::retry("rate limit", Some(secs(45))))).await;
    w.root("other").await.answer("done").await;
    w.at("p").send("hurry").await.unwrap();
    let view = w.view("p").await;
    let sleep = view.sleep.as_ref().unwrap();
    assert_eq!((sleep.until, sleep.reason.as_str()), (view.changed.after(secs(45)), "rate limit"));
    assert!(view.status == Status::Waiting && view.reason.unwrap().ends_with("rate limit"));
    assert_eq!(w.run("p").await.history, ["task of p", "hurry"]);
    assert_eq!(w.now(), START.after(secs(45)));
}

#[tokio::test(start_paused = true)]
async fn retries_back_off_and_then_pause_and_a_reply_starts_the_count_again() {
    let w = World::limited(|l| l.max_retries = 3).await;
    let mut p = w.root("p").await;
    for round in 0..2 {
        p.turn(|step| step).await;
        for longest in [1, 2, 4] {
            let since = w.now();
            p.exit(Err(RunError::retry("outage", None))).await;
            p = w.run("p").await;
            let slept = w.now().since(since);
            assert!(slept >= secs(longest) * 3 / 4 && slept <= secs(longest), "{round}: {slept:?}");
        }
    }
    p.exit(Err(RunError::retry("outage", None))).await;
    assert_eq!(w.at("p").settled().await, Ok(None));
    assert!(w.view("p").await.reason.unwrap().starts_with("it gave up after 4 tries"));
}

#[tokio::test(start_paused = true)]
async fn a_paused_session_ignores_mail_while_its_children_go_on() {
    let w = World::new().await;
    let (p, [mut c]) = w.family(["c"]).await;
    p.exit(Err(RunError::pause("bad key"))).await;
    assert!(tokio::time::timeout(secs(100), w.at("p").settled()).await.is_err());
    c.answer("found").await;
    assert_eq!(soon(w.at("p").settled()).await, Ok(None));
    w.assert_no_new_run().await;
    w.at("p").resume().await.unwrap();
    assert_eq!(w.run("p").await.woken_by(), ["c completed: found"]);
}

#[test]
fn every_kind_of_timer_keeps_its_time_across_a_crash() {
    let (_folder, store) = until_crash(files());
    until_crash(async {
        let w = World::on(&store).await;
        w.root("overdue").await.exit(Err(RunError::sleep("nap", secs(50)))).await;
        w.root("retry").await.exit(Err(RunError::retry("outage", Some(secs(110))))).await;
        let mut waiter = w.root("waiter").await;
        waiter.spawn([named("c").external()]).await;
        waiter.wait(Wait::new(Until::All).with_timeout(secs(120))).await;
        w.start("slow", named("slow").with_option("timeout", 130)).await.unwrap();
        w.run("slow").await.exit(Err(RunError::pause("bad key"))).await;
        quiet().await;
    });
    until_crash(async {
        let w = World::with(&store, |b| b.start_time(START.after(secs(100)))).await;
        for (id, at) in [("overdue", 100), ("retry", 110), ("waiter", 120)] {
            let mut run = w.run(id).await;
            assert_eq!(w.now(), START.after(secs(at)), "{id}");
            run.turn(|step| step.fail("enough", None)).await;
        }
        assert_eq!(w.outcome("slow").await.status, Status::TimedOut);
        assert_eq!(w.view("slow").await.changed, START.after(secs(130)));
    });
}

#[tokio::test(start_paused = true)]
async fn a_timeout_counts_from_the_first_run_and_stops_a_runner_that_hangs() {
    let w = World::limited(|l| l.max_running = 1).await;
    let mut p = w.root("p").await;
    p.spawn([named("c").with_option("timeout", 30)]).await;
    pass(100).await;
    p.wait(Until::All).await;
    let c = w.run("p.c").await;
    assert_eq!(w.run("p").await.woken_by(), ["c timed_out"]);
    assert_eq!(w.now(), START.after(secs(130)));
    assert!(c.is_gone());
}

/// Every agent spends 100 tokens a turn, and spawns five copies of itself.
struct Copier;

#[async_trait::async_trait]
impl Runner for Copier {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        envelope.into()
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        while run.safe_point().await? {
            let first = run.turns() == 0;
            let mut step = run.step("-".into());
            for _ in 0..if first { 5 } else { 0 } {
                step.spawn("copy", "copy yourself");
            }
            if first {
                step.wait(Until::All)
            } else {
                step.answer("done")
            };
            step.spend(Usage::new(90, 10).with_cost_usd(0.25)).commit().await?;
        }
        Ok(())
    }
}

/// Runs the copiers in processes that each crash after three commits, or else in one.
fn copy(limits: &Limits, store: &FileStore, crashing: bool) -> (Option<Outcome>, Snapshot) {
    let life = async || {
        let tap = Tap::new(store);
        tap.hold_after(Point::Append, if crashing { 3 } else { 9999 });
        let homing = Homing::builder(Copier).limits(limits.clone()).open(tap.store()).await;
        let settle = async {
            let root = homing.unwrap().start("p", "copy yourself").await.unwrap();
            (root.settled().await.unwrap(), root.snapshot().await.unwrap())
        };
        tokio::select! {
            settled = settle => Some(settled),
            () = tap.held(Point::Append) => None,
        }
    };
    (0..200).find_map(|_| until_crash(life())).unwrap()
}

#[test]
fn depth_and_session_caps_hold_also_across_crashes_and_the_agent_is_told_why() {
    for crashing in [false, true] {
        for (limits, sessions, reason) in [
            (limits(|l| l.max_depth = 2), 31, "max_depth is 2"),
            (limits(|l| l.max_sessions = 12), 12, "12 sessions (max_sessions)"),
        ] {
            let (_folder, store) = until_crash(files());
            let (outcome, mut tree) = copy(&limits, &store, crashing);
            assert_eq!(outcome.unwrap().status, Status::Completed);
            assert_eq!(tree.sessions().count(), sessions);
            let last = tree.sessions().last().unwrap().id;
            let inbox = until_crash(tree.inbox(last, 2..3)).unwrap();
            assert!(inbox.envelopes[0].envelope.text().contains(reason), "{inbox:?}");
        }
    }
}

#[test]
fn spent_tokens_or_dollars_pause_the_tree_across_crashes_until_the_limit_is_raised() {
    for (mut limits, key) in [
        (limits(|l| l.max_tokens = 400), "max_tokens"),
        (limits(|l| l.max_cost_usd = Some(1.0)), "max_cost_usd"),
    ] {
        (limits.max_running, limits.max_depth) = (1, 1);
        let (_folder, store) = until_crash(files());
        let (outcome, tree) = copy(&limits, &store, true);
        assert_eq!((outcome, tree.usage().total_tokens()), (None, 400));
        assert!(tree.sessions().any(|s| s.reason.is_some_and(|reason| reason.contains(key))));
        for (limits, finishes) in [(limits, false), (self::limits(|l| l.max_depth = 1), true)] {
            until_crash(async {
                let homing = Homing::builder(Copier).limits(limits).open(store.clone()).await;
                let root = homing.unwrap().session("p").unwrap();
                root.resume().await.unwrap();
                assert_eq!(root.settled().await.unwrap().is_some(), finishes);
                assert_eq!(root.snapshot().await.unwrap().turns() > 4, finishes);
            });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn counts_restart_only_when_a_user_gives_the_root_a_new_assignment() {
    let w = World::limited(|l| l.max_sessions = 2).await;
    let (mut p, [mut c]) = w.family(["c"]).await;
    c.answer("done").await;
    p.safe_point().await;
    p.answer("done").await;
    for (to, allowed) in [("p.c", false), ("p", true)] {
        w.at(to).send("go on").await.unwrap();
        if to == "p.c" {
            w.run("p.c").await.answer("done").await;
        }
        let mut p = w.run("p").await;
        assert_eq!(p.act(Action::Spawn(named("d"))).await.is_ok(), allowed);
        p.safe_point().await;
        p.answer("done").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_parent_and_child_that_answer_every_message_stop_at_max_turns() {
    let w = World::limited(|l| l.max_turns = 6).await;
    let (mut p, [mut c]) = w.family(["c"]).await;
    p.answer("waiting").await;
    for _ in 0..4 {
        c.turn(|step| step.act(message("parent", "thanks")).answer("done")).await;
        w.run("p").await.turn(|step| step.act(message("c", "thanks")).answer("done")).await;
        c = w.run("p.c").await;
    }
    c.turn(|step| step.act(message("parent", "thanks")).answer("done")).await;
    assert_eq!(categories(&w.outcome("p").await), ["max_turns"]);
    w.assert_no_new_run().await;
}
