//! Slots, write paths, and the line of trees.

use crate::harness::*;

fn writer(name: &str, path: &str) -> Task {
    named(name).with_option("writes", path)
}

#[tokio::test(start_paused = true)]
async fn with_every_slot_taken_a_spawn_says_that_it_is_queued_and_runs_when_one_frees() {
    let w = World::limited(|l| l.max_running = 2).await;
    let mut p = w.root("p").await;
    let effects = p.spawn([named("a"), named("b")]).await;
    use Effect::Spawned;
    assert!(matches!(effects[..], [Spawned { queued: false, .. }, Spawned { queued: true, .. }]));
    let mut a = w.run("p.a").await;
    w.assert_no_new_run().await;
    assert_eq!(w.status("p.b").await, Status::Queued);
    a.answer("done").await;
    w.run("p.b").await;
}

#[tokio::test(start_paused = true)]
async fn three_levels_finish_with_one_slot_and_one_write_path() {
    let w = World::limited(|l| (l.max_running, l.max_writers) = (1, 1)).await;
    w.start("p", writer("p", "src")).await.unwrap();
    for (parent, child) in [("p", "c"), ("p.c", "g")] {
        let mut run = w.run(parent).await;
        run.turn(move |step| step.spawn("worker", writer(child, "src")).wait(Until::All)).await;
    }
    for id in ["p.c.g", "p.c", "p"] {
        w.run(id).await.answer("done").await;
    }
    assert_eq!(w.output("p").await, "done");
}

#[tokio::test(start_paused = true)]
async fn overlapping_write_paths_take_turns_across_trees_and_hold_up_nobody_else() {
    let w = World::new().await;
    w.start("other", writer("other", "src")).await.unwrap();
    let mut holder = w.run("other").await;
    let mut p = w.root("p").await;
    p.spawn([writer("inside", "./src/a"), writer("beside", "src2"), named("plain")]).await;
    let _running = (w.run("p.beside").await, w.run("p.plain").await);
    w.assert_no_new_run().await;
    holder.answer("done").await;
    w.run("p.inside").await;
}

#[tokio::test(start_paused = true)]
async fn at_most_max_writers_sessions_with_write_paths_run_at_once() {
    let w = World::limited(|l| l.max_writers = 2).await;
    let mut p = w.root("p").await;
    p.spawn(["a", "b", "c"].map(|name| writer(name, name))).await;
    let (a, _b) = (w.run("p.a").await, w.run("p.b").await);
    w.assert_no_new_run().await;
    a.panic().await;
    w.run("p.c").await;
}

#[tokio::test(start_paused = true)]
async fn wide_trees_take_slots_in_turn() {
    let w = World::limited(|l| l.max_running = 1).await;
    for id in ["x", "y"] {
        w.start(id, "work").await.unwrap();
    }
    let mut order = String::new();
    for _ in 0..10 {
        let mut run = w.any_run().await;
        order.push_str(&run.id[..1]);
        if run.id.len() == 1 {
            run.spawn((0..20).map(|_| Task::new("work"))).await;
        }
        run.turn(|step| step.wait(Until::All).answer("done")).await;
    }
    assert_eq!(order, "xyxyxyxyxy");
}

#[tokio::test(start_paused = true)]
async fn trees_past_max_trees_wait_in_the_store_and_run_in_order() {
    let tap = Tap::new(&MemoryStore::new());
    let w = World::with(&tap.store(), |b| b.max_trees(1)).await;
    for id in ["c", "a", "b"] {
        w.start(id, "work").await.unwrap();
    }
    let waiter = w.at("b");
    let waiter = tokio::spawn(async move { waiter.outcome().await });
    pass(100).await;
    assert_eq!(tap.count(Point::Take), 3, "a tree in line was taken again");
    assert!(!w.snapshot("a").await.is_owned().await.unwrap());
    for id in ["c", "a", "b"] {
        let mut run = w.run(id).await;
        w.assert_no_new_run().await;
        run.answer(id).await;
    }
    assert_eq!(soon(waiter).await.unwrap().unwrap().output.unwrap(), "b");
}

#[tokio::test(start_paused = true)]
async fn a_paused_tree_that_is_kept_for_its_resources_leaves_its_place_to_others() {
    let w = World::with(&MemoryStore::new(), |b| b.max_trees(1)).await;
    let mut kept = w.root("kept").await;
    kept.record(|step| step.open_resource("server")).await;
    kept.exit(Err(RunError::pause("later"))).await;
    let mut other = w.root("other").await;
    assert!(w.snapshot("kept").await.is_owned().await.unwrap());

    w.at("kept").resume().await.unwrap();
    w.assert_no_new_run().await;
    other.answer("first").await;
    w.run("kept").await.answer("second").await;
    assert_eq!(w.output("kept").await, "second");
}

#[tokio::test(start_paused = true)]
async fn an_outcome_does_not_wait_for_its_trees_place_in_the_line() {
    let store = MemoryStore::new();
    let w = World::with(&store, |b| b.max_trees(1)).await;
    let (p, [mut c]) = w.family(["c"]).await;
    c.answer("done").await;
    p.exit(Err(RunError::pause("later"))).await;
    w.idle().await;
    let _hog = w.root("hog").await;
    w.at("p").resume().await.unwrap();
    quiet().await;
    assert_eq!(w.output("p.c").await, "done");

    w.at("p").cancel().await.unwrap();
    assert_eq!(w.outcome("p").await.status, Status::Cancelled);

    w.start("taken", "work").await.unwrap();
    let other = World::on(&store).await;
    other.run("taken").await.answer("elsewhere").await;
    assert_eq!(w.output("taken").await, "elsewhere");
}

#[tokio::test(start_paused = true)]
async fn a_process_is_idle_once_it_has_no_run_and_no_deadline() {
    let w = World::new().await;
    soon(w.idle()).await;
    w.root("p").await.exit(Err(RunError::sleep("nap", secs(100)))).await;
    assert!(tokio::time::timeout(secs(200), w.idle()).await.is_err());
    w.run("p").await.exit(Err(RunError::pause("bad key"))).await;
    soon(w.idle()).await;
    assert!(!w.snapshot("p").await.is_owned().await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_process_that_has_shut_down_is_idle_and_refuses_its_callers() {
    let w = World::new().await;
    w.root("p").await.exit(Err(RunError::sleep("nap", secs(1000)))).await;
    let _running = w.root("q").await;
    let (p, q) = (w.at("p"), w.at("q"));
    let stop = async {
        quiet().await;
        w.shutdown().await;
    };
    let (p, q, ..) = soon(async { tokio::join!(p.outcome(), q.outcome(), w.idle(), stop) }).await;
    for error in [p.unwrap_err(), q.unwrap_err(), w.start("r", "work").await.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::ShuttingDown);
    }
}
