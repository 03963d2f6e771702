//! Crashes, shutdowns and a store that fails.

use std::sync::{Arc, Mutex};

use crate::harness::*;

/// A tree of three levels. Every session opens a resource and makes a call with a side effect.
#[derive(Clone, Default)]
struct Worker(Arc<Mutex<Vec<String>>>);

#[async_trait::async_trait]
impl Runner for Worker {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        match (envelope.call(), envelope.outcome()) {
            (Some(call), _) => format!("result {call}"),
            (_, Some(outcome)) => format!("{} {}", outcome.session.name(), outcome.status),
            _ => envelope.text().to_owned(),
        }
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        loop {
            for Call { id, .. } in run.open_calls().to_vec() {
                if id == "write" {
                    run.record().open_resource("shell").start_call(&id).commit().await?;
                    self.0.lock().unwrap().push(run.session().to_string());
                }
                run.record().result(&id, format!("result {id}")).commit().await?;
            }
            if !run.safe_point().await? {
                return Ok(());
            }
            let (first, leaf) = (run.turns() == 0, run.session().depth() == 2);
            let mut step = run.step("turn".into());
            match (first, leaf) {
                (true, true) => step.call("write").call("read"),
                (true, false) => {
                    step.call("write").call("read").spawn("w", "work").spawn("w", "work");
                    step.wait(Until::All)
                }
                (false, _) => step.answer("done"),
            };
            step.commit().await?;
        }
    }
}

impl Worker {
    async fn work(&self, store: impl SessionStore) -> Session {
        let homing = Homing::builder(self.clone()).open(store).await.unwrap();
        let root = homing.start("p", "work").await.unwrap();
        assert_eq!(soon(root.outcome()).await.unwrap().status, Status::Completed);
        root
    }

    async fn check(&self, root: Session) {
        let mut tree = root.snapshot().await.unwrap();
        assert_eq!(tree.sessions().count(), 7);
        for session in tree.sessions().collect::<Vec<_>>() {
            let line = |entry| match entry {
                Entry::Envelope(envelope) => self.admit(envelope),
                Entry::Item(item) => item.as_str().unwrap().to_owned(),
                other => panic!("{other:?}"),
            };
            let entries = tree.transcript(&session.id, 0..99).await.unwrap();
            let mut lines: Vec<String> = entries.into_iter().map(line).collect();
            assert_eq!(lines.pop().unwrap(), "turn");
            assert_eq!(lines[..4], ["work", "turn", "result write", "result read"]);
            lines[4..].sort();
            let children = if session.id.depth() < 2 { 2 } else { 0 };
            assert_eq!(lines[4..], ["w-1 completed", "w-2 completed"][..children]);
            let effects = self.0.lock().unwrap();
            assert!(effects.iter().filter(|id| *id == session.id.as_str()).count() <= 1);
        }
    }
}

#[test]
fn killed_before_or_after_any_commit_a_tree_ends_with_each_outcome_and_result_once() {
    for point in [Point::Append, Point::Appended] {
        for commits in 0.. {
            let ((_folder, store), worker) = (until_crash(files()), Worker::default());
            let finished = until_crash(async {
                let tap = Tap::new(&store);
                tap.hold_after(point, commits);
                tokio::select! {
                    _ = worker.work(tap.store()) => true,
                    () = tap.held(point) => false,
                }
            });
            until_crash(async { worker.check(worker.work(store.clone()).await).await });
            if finished {
                assert!(commits > 10);
                break;
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn many_trees_shared_by_two_small_runtimes_on_threads_all_finish_whole() {
    let (store, worker) = (MemoryStore::new(), Worker::default());
    let mut tasks = tokio::task::JoinSet::new();
    for _ in 0..2 {
        let builder = Homing::builder(worker.clone()).limits(limits(|l| l.max_running = 3));
        let homing = builder.max_trees(2).open(store.clone()).await.unwrap();
        for n in 0..60 {
            let (homing, worker) = (homing.clone(), worker.clone());
            tasks.spawn(async move {
                let root = homing.start(&format!("t{n}"), "work").await.unwrap();
                root.outcome().await.unwrap();
                worker.check(root).await;
                homing
            });
        }
    }
    let handles = soon(tasks.join_all()).await;
    for homing in handles {
        soon(homing.idle()).await;
    }
    assert_eq!(worker.0.lock().unwrap().len(), 60 * 7);
}

#[test]
fn a_run_whose_answer_or_wait_is_recorded_takes_no_further_turn_after_a_crash() {
    let (_folder, store) = until_crash(files());
    until_crash(async {
        let w = World::on(&store).await;
        let (mut p, [mut a, mut b]) = w.family(["a", "b"]).await;
        p.turn(|step| step.call("slow").wait(Until::All)).await;
        a.turn(|step| step.call("x").start_call("x").answer("recorded")).await;
        b.turn(|step| step.call("x").start_call("x").spawn("w", named("g")).wait(Until::All)).await;
    });
    until_crash(async {
        let w = World::on(&store).await;
        assert_eq!(w.output("p.a").await, "recorded");
        let (mut p, _g) = (w.run("p").await, w.run("p.b.g").await);
        p.finish_slow_call().await;
        assert!(p.over);
        w.assert_no_new_run().await;
        assert!(w.transcript("p.b").await[2].starts_with("lost x: Outcome unknown"));
    });
}

#[test]
fn a_session_that_keeps_killing_the_process_runs_alone_and_fails_alone() {
    let (_folder, store) = until_crash(files());
    let open = || World::with(&store, |b| b.limits(limits(|l| l.max_recoveries = 3)));
    until_crash(async {
        let w = open().await;
        let (mut p, _children) = w.family(["poison", "healthy"]).await;
        p.wait(Until::All).await;
    });
    until_crash(async {
        let w = open().await;
        let _both = (w.run("p.poison").await, w.run("p.healthy").await);
    });
    until_crash(async {
        let w = open().await;
        let _poison = w.run("p.poison").await;
        w.assert_no_new_run().await;
    });
    until_crash(async {
        let w = open().await;
        let mut healthy = w.run("p.healthy").await;
        w.assert_no_new_run().await;
        healthy.answer("done").await;
        w.run("p.poison").await;
    });
    until_crash(async {
        let w = open().await;
        assert_eq!(categories(&w.outcome("p.poison").await), ["max_recoveries"]);
        assert_eq!(w.run("p").await.woken_by(), ["healthy completed: done", "poison failed"]);
    });
}

#[test]
fn a_session_interrupted_twice_keeps_other_trees_waiting_until_it_commits_a_reply() {
    let (_folder, store) = until_crash(files());
    for _ in 0..2 {
        until_crash(async { World::on(&store).await.root("p").await });
    }
    until_crash(async {
        let w = World::on(&store).await;
        let mut p = w.run("p").await;
        w.start("other", "work").await.unwrap();
        p.safe_point().await;
        w.assert_no_new_run().await;
        p.turn(|step| step).await;
        w.run("other").await;
    });
}

#[test]
fn an_orderly_shutdown_is_not_counted_as_a_crash() {
    let (_folder, store) = until_crash(files());
    for life in 1..=3 {
        until_crash(async {
            let w = World::with(&store, |b| b.limits(limits(|l| l.max_recoveries = 0))).await;
            let p = w.root("p").await;
            assert_eq!(w.view("p").await.runs, life);
            if life == 2 {
                drop(w);
                quiet().await;
            } else {
                w.shutdown().await;
            }
            assert!(p.is_gone());
        });
    }
}

#[test]
fn resources_are_swept_before_recovery_and_a_cleanup_cut_short_is_repeated() {
    let (_folder, store) = until_crash(files());
    until_crash(async {
        let w = World::on(&store).await;
        let (_p, [mut c]) = w.family(["c"]).await;
        w.script.hold_hooks(true);
        c.turn(|step| step.open_resource("server").answer("done")).await;
    });
    until_crash(async {
        let w = World::on(&store).await;
        w.script.hold_hooks(true);
        w.assert_no_new_run().await;
        w.script.hold_hooks(false);
        assert_eq!(w.output("p.c").await, "done");
        assert_eq!(w.script.hooks(), ["sweep", "close p.c server"]);
    });
}

#[tokio::test(start_paused = true)]
async fn shutdown_sweeps_before_it_gives_the_tree_up_and_outlasts_a_sweep_that_hangs() {
    let w = World::new().await;
    w.root("p").await.record(|step| step.open_resource("server")).await;
    w.script.hold_hooks(true);
    assert!(tokio::time::timeout(secs(30), w.shutdown()).await.is_err());
    assert_eq!(w.script.hooks(), ["sweep"]);
    assert!(w.snapshot("p").await.is_owned().await.unwrap());
    soon(w.shutdown()).await;
    assert!(!w.snapshot("p").await.is_owned().await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn nothing_is_acknowledged_launched_or_shown_before_its_commit() {
    let tap = Tap::new(&MemoryStore::new());
    let w = World::on(&tap.store()).await;
    let (mut p, [mut c]) = w.family(["c"]).await;
    p.wait(Until::All).await;
    tap.hold(Point::Append);
    let (root, child) = (w.at("p"), w.at("p.c"));
    let mut outcome = Box::pin(child.outcome());
    tokio::select! {
        biased;
        _ = &mut outcome => panic!("the outcome was shown"),
        () = c.answer("done") => panic!("the step returned"),
        _ = root.send("hello") => panic!("the message was acknowledged"),
        _ = w.start("other", "work") => panic!("the start was acknowledged"),
        () = pass(3) => w.assert_no_new_run().await,
    }
    tap.open(Point::Append);
    assert_eq!(soon(outcome).await.unwrap().status, Status::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_is_reported_and_work_goes_on_uncounted_once_there_is_room() {
    let tap = Tap::new(&MemoryStore::new());
    let w = World::with(&tap.store(), |b| b.limits(limits(|l| l.max_recoveries = 0))).await;
    let p = w.root("p").await;
    w.at("p").send("kept").await.unwrap();
    tap.fail(Point::Append);
    let error = w.at("p").send("refused").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("the tap"));
    assert!(tokio::time::timeout(secs(100), w.at("p").outcome()).await.is_err());
    assert!(p.is_gone() && tap.count(Point::Take) < 30);
    assert_eq!(logs("once the store works again").len(), 1);
    tap.open(Point::Append);
    let mut p = w.run("p").await;
    assert_eq!(p.history, ["task of p", "kept"]);
    p.answer("done").await;
    assert_eq!(w.output("p").await, "done");
}

#[tokio::test(start_paused = true)]
async fn runs_that_keep_being_lost_to_the_store_back_off_until_an_ownership_ends_well() {
    let tap = Tap::new(&MemoryStore::new());
    let w = World::on(&tap.store()).await;
    // The store takes each run's start and refuses its reply, so every try pays for a model call.
    let lose = async |mut run: Puppet| {
        tap.fail(Point::Append);
        assert!(!matches!(run.commit(Some("-"), |step| step).await, Some(Ok(_))));
        tap.open(Point::Append);
        let since = w.now();
        let next = tokio::time::timeout(secs(3600), w.script.next(|_| true)).await.unwrap();
        (next, w.now().since(since).as_millis())
    };
    let (mut p, mut waited) = (w.root("p").await, Vec::new());
    for _ in 0..14 {
        let (next, millis) = lose(p).await;
        waited.push(millis);
        p = next;
    }
    assert_eq!(waited, Vec::from_iter((0..14).map(|n| (100 << n).min(300_000))));

    p.exit(Err(RunError::sleep("nap", secs(10)))).await;
    let (mut p, millis) = lose(w.run("p").await).await;
    assert_eq!(millis, 100);
    p.answer("done").await;
    assert_eq!(w.output("p").await, "done");
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_owner_stops_that_tree_loudly_and_no_other() {
    let tap = Tap::new(&MemoryStore::new());
    let w = World::on(&tap.store()).await;
    let p = w.root("p").await;
    tap.panic(Point::Append);
    w.at("p").send("hello").await.unwrap_err();
    tap.open(Point::Append);
    assert_eq!(soon(w.at("p").outcome()).await.unwrap_err().kind(), ErrorKind::Damaged);
    w.root("other").await.answer("done").await;
    soon(w.idle()).await;
    assert!(p.is_gone() && logs("tree `p` is stopped").len() == 1);
}

#[tokio::test(start_paused = true)]
async fn zeroed_bytes_in_a_journal_are_a_clear_error_and_other_trees_go_on() {
    let (folder, store) = files().await;
    let w = World::on(&store).await;
    for id in ["bad", "good"] {
        w.root(id).await.turn(|step| step).await;
    }
    w.shutdown().await;
    let path = folder.path().join("trees/bad.jsonl");
    let mut bytes = std::fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 16].fill(0);
    std::fs::write(&path, &bytes).unwrap();

    let w = World::on(&store).await;
    w.run("good").await.answer("done").await;
    let bad = w.at("bad");
    let errors = [bad.outcome().await.err(), bad.snapshot().await.err(), bad.send("x").await.err()];
    for error in errors.map(Option::unwrap) {
        assert_eq!(error.kind(), ErrorKind::Damaged);
        assert!(error.to_string().contains("bad.jsonl is damaged at byte"), "{error}");
    }
    soon(w.idle()).await;
    assert_eq!(std::fs::read(&path).unwrap(), bytes);
}

#[tokio::test(start_paused = true)]
async fn a_hundred_turns_on_a_long_transcript_grow_the_store_by_the_new_content_only() {
    let (folder, store) = files().await;
    let size = || std::fs::metadata(folder.path().join("trees/p.jsonl")).unwrap().len();
    let w = World::on(&store).await;
    w.start("p", "x".repeat(800_000)).await.unwrap();
    let (mut p, before) = (w.run("p").await, size());
    for _ in 0..5 {
        for _ in 0..20 {
            p.turn(|step| step.append("y".repeat(1000))).await;
            p.safe_point().await;
        }
        p.exit(Err(RunError::sleep("next", secs(0)))).await;
        p = w.run("p").await;
    }
    assert_eq!(p.history.len(), 201);
    assert!(before < 802_000 && size() - before < 100 * 2000, "{before} {}", size());
}

#[tokio::test(start_paused = true)]
async fn awkward_text_comes_back_unchanged_after_a_restart() {
    use serde_json::value::RawValue;

    const RAW: &str = r#"{"lone":"\ud800","nul":"\u0000"}"#;

    /// Stores JSON that no `String` can hold, and answers with what it reads back.
    struct Raw;

    #[async_trait::async_trait]
    impl Runner for Raw {
        type Item = Box<RawValue>;

        fn admit(&self, envelope: Envelope) -> Self::Item {
            serde_json::value::to_raw_value(envelope.text()).unwrap()
        }

        async fn run(&self, run: &mut Run<Self::Item>) -> Result<(), RunError> {
            let task: String = serde_json::from_str(run.history()[0].get())?;
            let answer = task + run.history().get(1).map_or("", |item| item.get());
            let mut step = run.step(RawValue::from_string(RAW.into())?);
            Ok(step.detail(&answer, 1).answer(answer).commit().await.map(drop)?)
        }
    }

    let (folder, _) = files().await;
    let text = format!("a\0\u{2028}\r\n\\ud800\"{}", String::from_utf8_lossy(b"\xff\xc0"));
    for expected in [text.clone(), text.clone() + RAW] {
        let homing = Homing::open(&folder, Raw).await.unwrap();
        let root = homing.start("p", text.as_str()).await.unwrap();
        if !root.is_new() {
            root.send("again").await.unwrap();
        }
        assert_eq!(root.outcome().await.unwrap().output, Some(expected));
        homing.shutdown().await;
    }
}
