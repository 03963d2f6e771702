//! Several runtimes on one store: ids, mail, scopes and taking over.

use crate::harness::*;

async fn guest(store: &impl SessionStore) -> World {
    World::with(store, |builder| builder.adopt(false)).await
}

/// Has a guest leave a message for `p`, and die once it is stored.
async fn post_and_die(store: &FileStore, text: &str) {
    let guest = guest(store).await;
    assert!(tokio::time::timeout(secs(1), guest.at("p").send(text)).await.is_err());
    guest.shutdown().await;
}

/// A runtime whose file watch tells it nothing.
async fn deaf(store: &FileStore) -> (Tap, World) {
    let tap = Tap::new(store);
    tap.fail(Point::Hint);
    let w = World::on(&tap.store()).await;
    (tap, w)
}

#[tokio::test(start_paused = true)]
async fn an_id_in_use_gives_the_same_tree_for_the_same_work_and_is_refused_for_other_work() {
    let (_folder, store) = files().await;
    let (w, other) = (World::on(&store).await, guest(&store).await);
    let first = w.start("p", "work").await.unwrap();
    let (_p, cursor) = (w.run("p").await, w.snapshot("p").await.cursor());
    for handle in [&w, &other] {
        for task in [Task::new("other work"), Task::new("work").with_agent("other")] {
            assert_eq!(handle.start("p", task).await.unwrap_err().kind(), ErrorKind::Conflict);
        }
        let again = handle.start("p", "work").await.unwrap();
        assert_eq!((again.is_new(), again.incarnation()), (false, first.incarnation()));
        handle.assert_no_new_run().await;
    }
    assert!(first.is_new());
    assert_eq!(w.snapshot("p").await.cursor(), cursor);
}

#[tokio::test(start_paused = true)]
async fn bad_ids_empty_tasks_and_unknown_sessions_are_refused_and_store_nothing() {
    let w = World::new().await;
    for (id, task) in [("../up", "work"), ("a.b", "work"), ("p", " \n")] {
        assert_eq!(w.start(id, task).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
    assert_eq!(w.submit(named("p").external()).await.unwrap_err().kind(), ErrorKind::Invalid);
    let nobody = w.at("nobody");
    for error in [nobody.send("hi").await.err(), nobody.outcome().await.err()] {
        assert_eq!(error.unwrap().to_string(), "there is no session `nobody`");
    }
    assert_eq!(w.observer().list(None, 9).await.unwrap().trees, []);
}

#[tokio::test(start_paused = true)]
async fn waiting_for_a_mistyped_child_does_not_make_a_guest_run_the_tree() {
    let store = MemoryStore::new();
    let first = World::on(&store).await;
    let _p = first.root("p").await;
    first.shutdown().await;
    let guest = guest(&store).await;
    assert_eq!(guest.at("p.typo").outcome().await.unwrap_err().kind(), ErrorKind::NotFound);
    guest.at("p").send("hello").await.unwrap();
    guest.assert_no_new_run().await;
}

#[tokio::test(start_paused = true)]
async fn a_tree_made_anew_has_a_new_incarnation_and_refuses_references_to_the_old() {
    let (_folder, store) = files().await;
    let w = World::on(&store).await;
    let old = w.start("p", "work").await.unwrap();
    assert_eq!(w.delete("p", secs(0)).await, Ok(false));
    w.run("p").await.answer("done").await;
    let cursor = w.snapshot("p").await.cursor();
    assert_eq!(w.delete("p", secs(10)).await, Ok(false));
    pass(10).await;
    assert_eq!(w.delete("p", secs(10)).await, Ok(true));

    let new = w.start("p", "work").await.unwrap();
    assert_ne!(new.incarnation(), old.incarnation());
    let afar = guest(&store).await.at("p").in_incarnation(&old.incarnation().unwrap()).unwrap();
    for error in [
        old.send("hi").await.err(),
        old.outcome().await.err(),
        old.snapshot().await.err(),
        afar.cancel().await.err(),
        w.observer().events("p", Some(&cursor)).await.err(),
    ] {
        assert_eq!(error.unwrap().kind(), ErrorKind::Stale);
    }
    assert_eq!(w.run("p").await.safe_point().await, [""; 0]);
}

// The file watch runs on a thread of its own, so this needs the real clock.
#[tokio::test]
async fn commands_from_a_second_handle_reach_the_owner_and_return_their_results() {
    let (_folder, store) = files().await;
    let (w, other) = (World::on(&store).await, guest(&store).await);
    let mut p = w.root("p").await;
    for _ in 0..2 {
        assert_eq!(other.at("p").with_key("k").send("hello").await.unwrap().seq, Some(2));
    }
    let refused = other.at("p").decide(None, Decision::Approve).await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(p.safe_point().await, ["hello"]);
    soon(other.at("p").cancel()).await.unwrap();
    assert!(p.is_gone());
}

#[test]
fn mail_whose_result_is_committed_is_only_removed() {
    let (folder, store) = until_crash(files());
    until_crash(async {
        let (tap, w) = deaf(&store).await;
        tap.hold(Point::Release);
        w.root("p").await.exit(Err(RunError::pause("later"))).await;
        post_and_die(&store, "once").await;
        tap.hold(Point::RemoveMail);
        tap.open(Point::Release);
        soon(tap.held(Point::RemoveMail)).await;
        assert_eq!(w.pending("p").await.len(), 1);
    });
    let mail = || std::fs::read_dir(folder.path().join("mail/p")).map_or(0, Iterator::count);
    assert_eq!(mail(), 1);
    until_crash(async {
        let w = World::on(&store).await;
        soon(w.idle()).await;
        assert_eq!((w.pending("p").await.len(), mail()), (1, 0));
    });
}

#[tokio::test(start_paused = true)]
async fn an_owner_looks_for_mail_after_it_has_let_go_and_takes_the_tree_again() {
    let (_folder, store) = files().await;
    let (tap, w) = deaf(&store).await;
    tap.hold(Point::Release);
    w.root("p").await.answer("done").await;
    soon(tap.held(Point::Release)).await;
    post_and_die(&store, "one more").await;
    tap.open(Point::Release);
    assert_eq!(w.run("p").await.woken_by(), ["one more"]);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_never_drops_mail_that_was_stored() {
    let (_folder, store) = files().await;
    let (tap, w) = deaf(&store).await;
    w.root("p").await.answer("done").await;
    tap.hold(Point::Delete);
    let (deleted, ()) = tokio::join!(w.delete("p", secs(0)), async {
        soon(tap.held(Point::Delete)).await;
        post_and_die(&store, "one more").await;
        tap.open(Point::Delete);
    });
    assert_eq!(deleted, Ok(false));
    assert_eq!(w.run("p").await.woken_by(), ["one more"]);
}

#[tokio::test(start_paused = true)]
async fn a_guest_commits_commands_but_runs_only_what_it_awaits() {
    let store = MemoryStore::new();
    let w = World::on(&store).await;
    let _runs = (w.root("p").await, w.root("q").await);
    w.shutdown().await;

    let tap = Tap::new(&store);
    let w = guest(&tap.store()).await;
    w.at("p").send("hello").await.unwrap();
    soon(w.idle()).await;
    w.assert_no_new_run().await;
    assert_eq!(tap.count(Point::Take), 1, "it took the tree again for its own hint");
    let (output, ()) = tokio::join!(w.output("p"), async {
        let mut p = w.run("p").await;
        assert_eq!(p.history, ["task of p", "hello"]);
        p.answer("done").await;
    });
    assert_eq!(output, "done");
    w.assert_no_new_run().await;
}

#[tokio::test(start_paused = true)]
async fn a_runtime_neither_runs_nor_stays_for_trees_of_another_scope() {
    let store = MemoryStore::new();
    let x = World::with(&store, |b| b.scope("x")).await;
    let y = World::with(&store, |b| b.scope("y")).await;
    let _p = x.root("p").await;
    y.at("p").send("while owned").await.unwrap();
    soon(y.idle()).await;
    x.shutdown().await;
    y.at("p").send("while not").await.unwrap();
    assert_eq!(y.start("p", named("p")).await.unwrap_err().kind(), ErrorKind::Conflict);
    soon(y.idle()).await;
    y.assert_no_new_run().await;
    let x = World::with(&store, |b| b.scope("x")).await;
    assert_eq!(x.run("p").await.history, ["task of p", "while owned", "while not"]);
}

#[test]
fn a_second_runtime_follows_the_owner_and_takes_over_when_it_dies() {
    for adopt in [true, false] {
        let (owner, (_folder, store)) = (process(), until_crash(files()));
        let _alive = owner.block_on(async {
            let w = World::on(&store).await;
            w.root("p").await.turn(|step| step.append("so far".into())).await;
            w
        });
        until_crash(async {
            let w = World::with(&store, |b| b.adopt(adopt)).await;
            let root = w.at("p");
            let _waiter = (!adopt).then(|| tokio::spawn(async move { root.outcome().await }));
            pass(5).await;
            w.assert_no_new_run().await;
            owner.shutdown_background();
            let mut p = w.run("p").await;
            assert_eq!(p.news(), ["task of p", "so far"]);
            p.answer("done").await;
            assert_eq!(w.output("p").await, "done");
        });
    }
}

#[tokio::test(start_paused = true)]
async fn a_runtime_keeps_a_deadline_that_another_left_and_forgets_one_that_another_lifted() {
    let store = MemoryStore::new();
    let (w, other) = (World::on(&store).await, guest(&store).await);
    other.root("p").await.exit(Err(RunError::sleep("nap", secs(40)))).await;
    quiet().await;
    other.shutdown().await;
    let p = w.run("p").await;
    assert_eq!(w.now(), START.after(secs(40)));
    p.exit(Err(RunError::sleep("nap", secs(4000)))).await;
    quiet().await;
    let other = guest(&store).await;
    other.at("p").cancel().await.unwrap();
    assert_eq!(other.delete("p", secs(0)).await, Ok(true));
    soon(w.idle()).await;
}

#[tokio::test(start_paused = true)]
async fn a_fault_here_does_not_hide_an_outcome_that_another_runtime_reaches() {
    for scope in ["", "other"] {
        let store = MemoryStore::new();
        let (owner, tap) = (World::on(&store).await, Tap::new(&store));
        let w = World::with(&tap.store(), |b| b.scope(scope)).await;
        let (_p, [mut c]) = owner.family(["c"]).await;
        tap.fail(Point::Take);
        w.at("p").send("hello").await.unwrap_err();
        tap.open(Point::Take);
        c.answer("done").await;
        assert_eq!(w.output("p.c").await, "done");
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_look_at_a_tree_does_not_put_off_a_deadline_set_meanwhile() {
    let store = MemoryStore::new();
    let first = World::on(&store).await;
    let mut p = first.root("p").await;
    p.spawn([named("c").external()]).await;
    p.wait(Wait::new(Until::All).with_timeout(secs(4000))).await;
    first.shutdown().await;

    let tap = Tap::new(&store);
    tap.hold_one(Point::HasMail);
    let w = World::on(&tap.store()).await;
    soon(tap.held(Point::HasMail)).await;
    w.at("p").send("hello").await.unwrap();
    w.run("p").await.exit(Err(RunError::sleep("nap", secs(10)))).await;
    quiet().await;
    tap.open(Point::HasMail);
    w.run("p").await;
    assert_eq!(w.now(), START.after(secs(10)));
}
