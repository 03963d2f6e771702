//! Limits that are stored with a tree, or derived from its labels.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::harness::*;

fn tokens(most: u64) -> TreeLimits {
    TreeLimits::new().with_max_tokens(most)
}

/// Spends 100 tokens and a dollar, and says whether the run may take another turn.
async fn spend(run: &mut Puppet) -> bool {
    run.turn(|step| step.spend(Usage::new(60, 40).with_cost_usd(1.0))).await;
    run.safe_point().await;
    !run.over
}

async fn dollar_cap(run: &mut Puppet) -> Option<f64> {
    run.with(|run| Box::pin(async { run.assignment().max_cost_usd() })).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_stored_cap_holds_in_the_next_process_and_can_be_raised() {
    let store = MemoryStore::new();
    let first = World::on(&store).await;
    first.start("p", named("p").with_limits(tokens(150))).await.unwrap();
    assert!(spend(&mut first.run("p").await).await);
    first.shutdown().await;

    // The process's own cap is lower, and counts for nothing.
    let w = World::with(&store, |builder| builder.limits(limits(|l| l.max_tokens = 1))).await;
    assert!(!w.start("p", named("p").with_limits(tokens(999))).await.unwrap().is_new());
    assert!(!spend(&mut w.run("p").await).await);
    let snapshot = w.snapshot("p").await;
    assert_eq!(snapshot.limits(), tokens(150));
    assert_eq!(snapshot.spent_budget(), Some(Budget::Tokens));
    assert!(snapshot.root().reason.unwrap().contains("max_tokens that is stored with it"));

    w.at("p").set_limits(TreeLimits::new().with_max_cost_usd(3.0)).await.unwrap();
    assert_eq!(w.snapshot("p").await.limits(), tokens(150).with_max_cost_usd(3.0));
    w.at("p").set_limits(tokens(1000)).await.unwrap();
    w.at("p").resume().await.unwrap();
    let mut p = w.run("p").await;
    assert_eq!(w.snapshot("p").await.spent_budget(), None);
    assert_eq!(dollar_cap(&mut p).await, Some(3.0));
    assert!(!spend(&mut p).await);
    assert_eq!(w.snapshot("p").await.spent_budget(), Some(Budget::Cost));
}

#[tokio::test(start_paused = true)]
async fn a_reader_with_other_limits_tells_a_budget_from_other_pauses() {
    let store = MemoryStore::new();
    let w = World::with(&store, |builder| builder.limits(limits(|l| l.max_tokens = 1))).await;
    spend(&mut w.root("spent").await).await;
    w.root("other").await.exit(Err(RunError::pause("raise max_tokens and resume"))).await;
    quiet().await;
    let reader = Observer::new(&store);
    assert_eq!(reader.snapshot("spent").await.unwrap().spent_budget(), Some(Budget::Tokens));
    assert_eq!(reader.snapshot("other").await.unwrap().spent_budget(), None);
}

#[tokio::test(start_paused = true)]
async fn limits_sent_by_mail_arrive_exactly_and_reach_a_live_run() {
    let store = MemoryStore::new();
    let owner = World::on(&store).await;
    let mut p = owner.root("p").await;
    let other = World::with(&store, |builder| builder.adopt(false)).await;
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..50 {
        let given = tokens(u64::MAX).with_max_cost_usd(random.f64() * 1e-9);
        let given = given.with_timeout(Duration::MAX);
        other.at("p").set_limits(given).await.unwrap();
        assert_eq!(other.snapshot("p").await.limits(), given);
        p.record(|step| step).await;
        let seen = p.with(|run| Box::pin(async { run.assignment().limits() })).await;
        assert_eq!(seen, Some(given));
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_timeout_counts_from_now_and_stays_within_the_agents_own() {
    let w = World::limited(|l| l.timeout = Some(secs(5))).await;
    let timeout = |seconds| TreeLimits::new().with_timeout(secs(seconds));
    w.start("kept", named("p").with_limits(timeout(20))).await.unwrap();
    w.start("longer", named("p").with_limits(timeout(20))).await.unwrap();
    w.start("shorter", named("p").with_limits(timeout(99))).await.unwrap();
    let bound = named("p").with_option("timeout", 30).with_limits(timeout(20));
    w.start("bound", bound).await.unwrap();
    pass(10).await;
    for (id, seconds) in [("longer", 40), ("shorter", 2), ("bound", 40)] {
        w.at(id).set_limits(timeout(seconds)).await.unwrap();
    }
    for (id, ends) in [("shorter", 12), ("kept", 20), ("bound", 30), ("longer", 50)] {
        assert_eq!(categories(&w.outcome(id).await), ["timed_out"]);
        assert_eq!(w.view(id).await.changed.since(START).as_secs(), ends, "{id}");
    }
    w.at("kept").set_limits(timeout(1)).await.unwrap();
    assert_eq!(w.count("kept", "deadline_set").await, 1);
}

#[tokio::test(start_paused = true)]
async fn bad_limits_and_limits_for_a_child_are_refused() {
    let w = World::new().await;
    let mut p = w.root("p").await;
    let costs = [0.0, -1.0, f64::NAN, f64::INFINITY];
    let costs = costs.map(|usd| TreeLimits::new().with_max_cost_usd(usd));
    for bad in costs.into_iter().chain([tokens(0), TreeLimits::new().with_timeout(secs(0))]) {
        let started = w.start("q", named("q").with_limits(bad)).await;
        assert_eq!(started.unwrap_err().kind(), ErrorKind::Invalid);
        assert_eq!(w.at("p").set_limits(bad).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
    let spawned = p.act(Action::Spawn(named("c").with_limits(tokens(5)))).await;
    assert!(spawned.unwrap_err().to_string().contains("give them to the root"));
    w.at("p").set_limits(TreeLimits::new()).await.unwrap();
    assert_eq!(w.count("p", "format").await, 0);
    assert_eq!(w.at("q").snapshot().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test(start_paused = true)]
async fn derived_limits_bound_one_tree_and_follow_its_labels() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let hook = move |labels: Labels<'_>, limits: &mut Limits| {
        counted.fetch_add(1, Ordering::Relaxed);
        if let Some(jobs) = labels.get("jobs").unwrap() {
            limits.max_running = jobs;
            limits.max_sessions = 4;
            limits.max_cost_usd = Some(7.0);
        }
    };
    let process = limits(|l| l.max_sessions = 1);
    let w = World::with(&MemoryStore::new(), |b| b.limits(process).derive_limits(hook)).await;
    w.start("p", named("p").with_label("jobs", 2)).await.unwrap();
    let mut p = w.run("p").await;
    assert_eq!(dollar_cap(&mut p).await, Some(7.0));
    let calls_at_start = calls.load(Ordering::Relaxed);
    let effects = p.spawn(["a", "b", "c"].map(named)).await;
    let queued = |effect: &Effect| matches!(effect, Effect::Spawned { queued: true, .. });
    assert_eq!(effects.iter().map(queued).collect::<Vec<_>>(), [false, true, true]);
    let mut a = w.run("p.a").await;
    w.assert_no_new_run().await;
    a.answer("done").await;
    let _b = w.run("p.b").await;
    w.assert_no_new_run().await;
    assert_eq!(calls.load(Ordering::Relaxed), calls_at_start);

    assert_eq!(dollar_cap(&mut w.root("plain").await).await, None);
    w.at("p").set_label("jobs", 3).await.unwrap();
    w.run("p.c").await;
    assert_eq!(w.count("p", "format").await, 0);
    w.at("p").set_limits(TreeLimits::new().with_max_cost_usd(9.0)).await.unwrap();
    p.record(|step| step).await;
    assert_eq!(dollar_cap(&mut p).await, Some(9.0));
}
