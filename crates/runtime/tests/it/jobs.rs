//! Outside callers, on a paused clock.

use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::harness::*;

fn jobs(world: &World, config: serde_json::Value) -> Jobs {
    Jobs::new(world.homing.clone(), serde_json::from_value(config).unwrap())
}

async fn plain() -> (World, Jobs) {
    let world = World::new().await;
    let jobs = jobs(&world, json!({}));
    (world, jobs)
}

/// A caller that stays for its job.
fn attach(jobs: &Jobs, id: &str) -> JoinHandle<Result<Job>> {
    let (jobs, task) = (jobs.clone(), named(id));
    tokio::spawn(async move { jobs.run(task).await })
}

async fn finish(world: &World, jobs: &Jobs, id: &str) {
    jobs.submit(named(id)).await.unwrap();
    world.run(id).await.answer(id).await;
}

async fn unknown(jobs: &Jobs, id: &str) -> bool {
    jobs.get(id).await.is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// Has the job `a` answer, and holds it in its cleanup.
async fn in_cleanup(world: &World, jobs: &Jobs) -> Session {
    jobs.submit(named("a")).await.unwrap();
    world.begin_cleanup(&mut world.run("a").await).await;
    assert_eq!(jobs.get("a").await.unwrap().status, Status::Finalizing);
    jobs.session("a").await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_submitted_job_is_visible_at_once_and_ends_with_nobody_waiting() {
    let (world, jobs) = plain().await;
    jobs.submit(named("a")).await.unwrap();
    assert_eq!(jobs.get("a").await.unwrap().status, Status::Running);
    assert_eq!(jobs.list(None, 10).await.unwrap().jobs[0].task, "task of a");
    world.run("a").await.answer("done").await;
    pass(3600).await;
    assert_eq!(jobs.get("a").await.unwrap().output.as_deref(), Some("done"));
    assert!(unknown(&jobs, "never-used").await);
    assert_eq!(jobs.places_taken(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_quick_job_answers_inline_and_polling_gives_the_same() {
    let (world, jobs) = plain().await;
    let caller = attach(&jobs, "a");
    let mut run = world.run("a").await;
    pass(44).await;
    run.answer("done").await;
    let job = caller.await.unwrap().unwrap();
    assert_eq!((job.id.as_str(), &*job.agent, job.status), ("a", "worker", Status::Completed));
    assert_eq!((job.output.as_deref(), job.turns, job.elapsed_ms), (Some("done"), 1, 44_000));
    for _ in 0..3 {
        pass(100).await;
        assert_eq!(jobs.get("a").await.unwrap(), job);
    }
    assert_eq!(logs(""), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_job_is_handed_back_at_the_deadline_and_logs_one_line() {
    let ((world, jobs), began) = (plain().await, Instant::now());
    let job = jobs.run(named("a")).await.unwrap();
    assert_eq!((began.elapsed(), job.id.as_str(), job.status), (secs(45), "a", Status::Running));
    pass(15).await;
    assert_eq!(jobs.get("a").await.unwrap().elapsed_ms, 60_000);
    world.run("a").await.answer("done").await;
    assert_eq!(jobs.wait("a", secs(1)).await.unwrap().output.as_deref(), Some("done"));
    quiet().await;
    assert_eq!((logs("").len(), logs("INFO").len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_leaves_before_the_deadline_cancels_its_job() {
    let (world, jobs) = plain().await;
    tokio::time::timeout(secs(44), jobs.run(named("a"))).await.unwrap_err();
    // One that leaves before the job is even durable.
    tokio::time::timeout(secs(0), jobs.run(named("b"))).await.unwrap_err();
    quiet().await;
    for id in ["a", "b"] {
        let job = jobs.get(id).await.unwrap();
        assert_eq!(job.status, Status::Cancelled);
        assert!(job.error.unwrap().contains("its caller left"));
    }
    assert!(world.run("a").await.is_gone());
    assert_eq!(jobs.places_taken(), 0);
}

#[tokio::test(start_paused = true)]
async fn no_callers_leaving_cancels_a_background_job() {
    let (_world, jobs) = plain().await;
    tokio::time::timeout(secs(0), jobs.submit(named("a"))).await.unwrap_err();
    quiet().await;
    tokio::time::timeout(secs(1), jobs.wait("a", secs(9))).await.unwrap_err();
    tokio::time::timeout(secs(1), jobs.run(named("a"))).await.unwrap_err();
    pass(3600).await;
    assert_eq!(jobs.get("a").await.unwrap().status, Status::Running);
}

#[tokio::test(start_paused = true)]
async fn with_every_place_taken_a_caller_waits_exactly_the_timeout_and_is_refused() {
    let world = World::new().await;
    let jobs = jobs(&world, json!({"max_concurrent_jobs": 1}));
    jobs.submit(named("a")).await.unwrap();
    quiet().await;
    let began = Instant::now();
    let refusal = jobs.run(named("b")).await.unwrap_err();
    assert_eq!((began.elapsed(), refusal.is_retryable()), (secs(30), true));
    assert_eq!((logs("").len(), logs("WARN").len()), (1, 1));
    assert!(unknown(&jobs, "b").await);

    let (caller, began) = (attach(&jobs, "b"), Instant::now());
    pass(29).await;
    world.run("a").await.answer("done").await;
    assert_eq!(caller.await.unwrap().unwrap().status, Status::Running);
    assert_eq!(began.elapsed(), secs(45), "the wait for a place counts toward the deadline");
    assert_eq!(jobs.run(named("a")).await.unwrap().status, Status::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_finished_job_is_unknown_at_the_end_of_its_window_and_nothing_else_is_deleted() {
    let world = World::new().await;
    let jobs = jobs(&world, json!({"retain_completed": "1000s"}));
    jobs.submit(named("unfinished")).await.unwrap();
    world.root("not-a-job").await.answer("kept").await;
    finish(&world, &jobs, "a").await;
    finish(&world, &jobs, "again").await;
    pass(999).await;
    assert_eq!(jobs.get("a").await.unwrap().status, Status::Completed);
    pass(1).await;
    assert!(unknown(&jobs, "a").await);
    assert_eq!(jobs.list(None, 10).await.unwrap().jobs.len(), 2);
    let anew = jobs.submit(Task::new("other work").with_name("again")).await.unwrap();
    assert_eq!(anew.status, Status::Running);
    pass(10_000).await;
    let mut stored = world.observer().list(None, 10).await.unwrap().trees;
    stored.sort_by_key(|tree| tree.root.clone());
    let stored: Vec<&str> = stored.iter().map(|tree| tree.root.as_str()).collect();
    assert_eq!(stored, ["again", "not-a-job", "unfinished"]);
}

#[tokio::test(start_paused = true)]
async fn delivery_is_acknowledged_after_cleanup_and_a_failed_one_keeps_the_output() {
    let (world, jobs) = plain().await;
    let session = in_cleanup(&world, &jobs).await;
    assert!(session.acknowledge(false).await.unwrap_err().is_retryable());
    world.script.hold_hooks(false);
    assert_eq!(jobs.wait("a", secs(1)).await.unwrap().delivered, None);
    session.acknowledge(false).await.unwrap();
    assert_eq!(session.acknowledge(true).await.unwrap_err().kind(), ErrorKind::Conflict);
    let job = jobs.get("a").await.unwrap();
    assert_eq!((job.delivered, job.output.as_deref()), (Some(false), Some("done")));
    assert_eq!(world.script.hooks(), ["close a server"]);
}

#[tokio::test(start_paused = true)]
async fn a_successful_delivery_is_refused_during_cleanup_and_recorded_after_it() {
    let (world, jobs) = plain().await;
    let session = in_cleanup(&world, &jobs).await;
    assert!(session.acknowledge(true).await.unwrap_err().is_retryable());
    world.script.hold_hooks(false);
    assert_eq!(jobs.wait("a", secs(1)).await.unwrap().delivered, None);
    session.acknowledge(true).await.unwrap();
    let job = jobs.get("a").await.unwrap();
    assert_eq!((job.status, job.delivered), (Status::Completed, Some(true)));
    assert_eq!(world.script.hooks(), ["close a server"]);
}

#[tokio::test(start_paused = true)]
async fn whatever_races_during_cleanup_returns_at_once_and_causes_one_cleanup() {
    let (world, jobs) = plain().await;
    world.script.close_with(Cleanup::default().with_failure("it would not close"));
    let (session, began) = (in_cleanup(&world, &jobs).await, Instant::now());
    let (one, two, nack) = tokio::join!(
        session.request_cancel("one"),
        session.request_cancel("two"),
        session.acknowledge(false)
    );
    assert_eq!((one, two, began.elapsed()), (Ok(()), Ok(()), secs(0)));
    assert!(nack.unwrap_err().is_retryable());
    world.script.hold_hooks(false);
    assert_eq!(categories(&world.outcome("a").await), ["cancelled", "cleanup"]);
    assert_eq!(world.script.hooks(), ["close a server"]);
}

#[tokio::test(start_paused = true)]
async fn a_blocked_job_answers_at_once_and_gives_up_its_place() {
    let (world, jobs) = plain().await;
    let caller = attach(&jobs, "a");
    world.run("a").await.exit(Err(RunError::pause("the key was refused"))).await;
    let job = caller.await.unwrap().unwrap();
    assert_eq!((job.status, job.blocked, job.elapsed_ms), (Status::Paused, true, 0));
    assert_eq!(jobs.places_taken(), 0);
}

/// Collects until nothing more is given, and returns the outputs.
async fn drain(jobs: &Jobs, cursor: &mut Option<String>, limit: usize) -> Vec<String> {
    let mut outputs = Vec::new();
    loop {
        let page = jobs.collect(cursor.as_deref(), limit).await.unwrap();
        *cursor = Some(page.cursor);
        if page.outcomes.is_empty() {
            return outputs;
        }
        outputs.extend(page.outcomes.into_iter().map(|outcome| outcome.output.unwrap()));
    }
}

#[tokio::test(start_paused = true)]
async fn an_outcome_that_comes_into_view_after_a_later_one_is_still_collected_once() {
    let store = MemoryStore::new();
    let tap = Tap::new(&store);
    let world = World::on(&tap.store()).await;
    let (jobs, mut cursor) = (jobs(&world, json!({})), None);
    let mut slow = world.root("slow").await;
    tap.hold_one(Point::Append);
    let answering = tokio::spawn(async move { slow.commit(Some("-"), |s| s.answer("slow")).await });
    tap.held(Point::Append).await;
    pass(20).await;
    finish(&world, &jobs, "quick").await;
    assert_eq!(drain(&jobs, &mut cursor, 10).await, ["quick"]);
    tap.open(Point::Append);
    answering.await.unwrap();
    pass(3600).await;
    assert_eq!(drain(&jobs, &mut cursor, 1).await, ["slow"]);
    assert!(cursor.unwrap().len() < 30, "an old cursor names no outcome");
}

#[tokio::test(start_paused = true)]
async fn every_outcome_is_collected_once_whatever_the_timing_and_page_size() {
    let mut random = fastrand::Rng::with_seed(7);
    let ((world, jobs), mut cursor) = (plain().await, None);
    let (mut given, mut collected) = (Vec::new(), Vec::new());
    for round in 0..12 {
        for _ in 0..if round == 0 { 140 } else { random.usize(..8) } {
            let text = format!("job-{}", given.len());
            if round > 0 && random.bool() {
                world.at("job-0").send("again").await.unwrap();
                world.run("job-0").await.answer(&text).await;
            } else {
                finish(&world, &jobs, &text).await;
            }
            given.push(text);
        }
        let page = jobs.collect(cursor.as_deref(), if round == 0 { 200 } else { 3 }).await.unwrap();
        assert!(round > 0 || (page.outcomes.len() == 140 && !page.more));
        collected.extend(page.outcomes.into_iter().map(|outcome| outcome.output.unwrap()));
        cursor = Some(page.cursor);
        pass(random.u64(..50)).await;
    }
    collected.extend(drain(&jobs, &mut cursor, 50).await);
    given.sort();
    collected.sort();
    assert_eq!(collected, given);
}
