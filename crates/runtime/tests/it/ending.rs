//! Cleanup, cancels, timeouts and follow-ups.

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn during_cleanup_a_session_is_finalizing_and_its_outcome_is_not_visible() {
    let w = World::new().await;
    let (mut p, [mut c]) = w.family(["c"]).await;
    w.script.close_with(Cleanup::default().with_detail("branch", "fix"));
    w.begin_cleanup(&mut c).await;
    assert_eq!(w.status("p.c").await, Status::Finalizing);
    assert_eq!(w.snapshot("p").await.outcome("p.c").await, Ok(None));
    assert_eq!(p.safe_point().await, [""; 0]);
    w.script.hold_hooks(false);
    assert_eq!(w.outcome("p.c").await.details["branch"], "fix");
    assert_eq!(p.safe_point().await, ["c completed: done"]);
    p.answer("summary").await;
    w.idle().await;
    assert_eq!(w.count("p.c", "opened").await, 1);
    assert_eq!(w.script.hooks(), ["close p.c server"]);
}

#[tokio::test(start_paused = true)]
async fn failed_cleanup_fails_the_session_and_only_the_log_has_the_detail() {
    let w = World::new().await;
    w.script.close_with(Cleanup::default().with_failure("secret detail"));
    w.begin_cleanup(&mut w.root("p").await).await;
    w.script.hold_hooks(false);
    let outcome = w.outcome("p").await;
    assert_eq!((outcome.status, categories(&outcome)), (Status::Failed, vec!["cleanup"]));
    assert!(!format!("{:?}", w.events("p").await).contains("secret"));
    assert_eq!(logs("secret detail").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn cancels_during_a_failing_cleanup_clean_once_and_leave_both_causes() {
    let w = World::new().await;
    w.script.close_with(Cleanup::default().with_failure("stuck"));
    w.begin_cleanup(&mut w.root("p").await).await;
    for reason in ["first", "second"] {
        w.at("p").request_cancel(reason).await.unwrap();
    }
    w.script.hold_hooks(false);
    let outcome = w.outcome("p").await;
    assert_eq!((outcome.status, &outcome.output), (Status::Cancelled, &None));
    assert_eq!(categories(&outcome), ["cancelled", "cleanup"]);
    assert_eq!(outcome.causes[0].message, "first");
    assert_eq!(w.script.hooks(), ["close p server"]);
}

#[tokio::test(start_paused = true)]
async fn a_parents_failure_racing_cancels_during_a_childs_cleanup_waits_for_nothing_and_cleans_once()
 {
    let w = World::new().await;
    let (p, [mut c]) = w.family(["c"]).await;
    w.begin_cleanup(&mut c).await;
    let (root, child, began) = (w.at("p"), w.at("p.c"), w.now());
    let ((), one, two, nack) = tokio::join!(
        p.exit(Err(RunError::fail("broke"))),
        child.request_cancel("one"),
        child.request_cancel("two"),
        root.acknowledge(false)
    );
    assert_eq!((one, two, w.now()), (Ok(()), Ok(()), began));
    assert!(nack.unwrap_err().is_retryable());
    w.script.hold_hooks(false);
    assert_eq!(w.outcome("p").await.error().as_deref(), Some("broke"));
    assert_eq!(categories(&w.outcome("p.c").await), ["cancelled"]);
    assert_eq!(w.script.hooks(), ["close p.c server"]);
}

#[tokio::test(start_paused = true)]
async fn what_was_never_opened_is_never_cleaned() {
    let w = World::new().await;
    let (_p, [mut done, failed, _cancelled]) = w.family(["a", "b", "c"]).await;
    done.answer("done").await;
    failed.panic().await;
    w.at("p").cancel().await.unwrap();
    w.shutdown().await;
    assert_eq!(w.script.hooks(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_that_hangs_is_given_up_as_failed() {
    let w = World::new().await;
    w.begin_cleanup(&mut w.root("p").await).await;
    pass(599).await;
    assert_eq!(w.status("p").await, Status::Finalizing);
    assert_eq!(categories(&w.outcome("p").await), ["cleanup"]);
}

#[tokio::test(start_paused = true)]
async fn mail_during_a_successful_cleanup_starts_the_next_assignment() {
    let w = World::new().await;
    let (mut p, [mut c]) = w.family(["c"]).await;
    w.begin_cleanup(&mut c).await;
    p.act(message("c", "also this")).await.unwrap();
    w.assert_no_new_run().await;
    w.script.hold_hooks(false);
    let mut c = w.run("p.c").await;
    assert_eq!(c.woken_by(), ["p says: also this"]);
    c.answer("more").await;
    assert_eq!(p.safe_point().await, ["c completed: done", "c completed: more"]);
    assert_eq!(w.outcome("p.c").await.assignment, 2);
}

#[tokio::test(start_paused = true)]
async fn a_failed_session_publishes_after_its_descendants_and_keeps_its_mail_without_a_run() {
    let w = World::new().await;
    let (mut p, [mut c]) = w.family(["c"]).await;
    let [mut g] = w.children(&mut c, ["g"]).await;
    g.record(|step| step.open_resource("server")).await;
    p.act(message("c", "unread")).await.unwrap();
    w.script.hold_hooks(true);
    c.exit(Err(RunError::fail("broke"))).await;
    quiet().await;
    assert!(g.is_gone());
    assert_eq!(w.status("p.c").await, Status::Finalizing);
    w.script.hold_hooks(false);
    assert_eq!(w.outcome("p.c").await.error().as_deref(), Some("broke"));
    assert_eq!(w.transcript("p.c").await, ["task of c", "-", "p says: unread", "g cancelled"]);
    w.assert_no_new_run().await;
    assert_eq!(p.safe_point().await, ["c failed"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_returns_when_everything_has_stopped_and_answers_open_calls() {
    let w = World::new().await;
    let (p, [mut c]) = w.family(["c"]).await;
    c.turn(|step| step.call("x").call("y").open_resource("shell").start_call("x")).await;
    w.script.hold_hooks(true);
    let root = w.at("p");
    let mut cancel = Box::pin(root.cancel());
    assert!(tokio::time::timeout(secs(30), &mut cancel).await.is_err());
    w.script.hold_hooks(false);
    soon(cancel).await.unwrap();
    assert!(p.is_gone() && c.is_gone());
    let transcript = w.transcript("p.c").await;
    assert!(transcript[2].starts_with("lost x: Outcome unknown"), "{transcript:?}");
    assert!(transcript[3].starts_with("lost y: This call was not run"), "{transcript:?}");
}

#[tokio::test(start_paused = true)]
async fn the_first_result_of_an_assignment_stands() {
    let w = World::new().await;
    let mut p = w.root("p").await;
    p.with(|run| {
        Box::pin(async {
            run.step("-".into()).answer("first").commit().await.unwrap();
            run.record().fail("second", None).commit().await.unwrap_err();
            panic!("third");
        })
    })
    .await;
    w.at("p").cancel().await.unwrap();
    assert_eq!(w.output("p").await, "first");
    assert_eq!(w.count("p", "published").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_message_to_a_finished_grandchild_reopens_its_completed_ancestors_as_waiting() {
    let w = World::new().await;
    let (mut p, [mut c]) = w.family(["c"]).await;
    let [mut g] = w.children(&mut c, ["g"]).await;
    for run in [&mut g, &mut c, &mut p] {
        run.safe_point().await;
        run.answer("first").await;
    }
    w.at("p.c.g").send("go on").await.unwrap();
    let mut g = w.run("p.c.g").await;
    assert_eq!(g.history, ["task of g", "-", "go on"]);
    w.assert_no_new_run().await;
    assert_eq!([w.status("p").await, w.status("p.c").await], [Status::Waiting; 2]);
    g.answer("second").await;
    w.run("p.c").await.answer("second").await;
    w.run("p").await.answer("second").await;
    assert_eq!((w.output("p").await, w.outcome("p").await.assignment), ("second".into(), 2));
}

#[tokio::test(start_paused = true)]
async fn a_message_is_refused_under_a_failed_cancelled_or_timed_out_ancestor() {
    for status in [Status::Failed, Status::Cancelled, Status::TimedOut] {
        let w = World::limited(|l| l.timeout = Some(secs(10))).await;
        let (p, [mut c]) = w.family(["c"]).await;
        c.answer("done").await;
        match status {
            Status::Failed => p.panic().await,
            Status::Cancelled => w.at("p").cancel().await.unwrap(),
            _ => {}
        }
        assert_eq!(w.outcome("p").await.status, status);
        let refused = w.at("p.c").send("go on").await.unwrap_err();
        assert!(!refused.is_retryable() && refused.to_string().contains("continue that one first"));
        w.at("p").send("go on").await.unwrap();
        w.at("p.c").send("go on").await.unwrap();
        assert_eq!(w.run("p.c").await.woken_by(), ["go on"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_is_refused_as_retryable_while_an_ancestor_is_finalizing() {
    let w = World::new().await;
    let (mut p, [mut c]) = w.family(["c"]).await;
    c.answer("done").await;
    p.safe_point().await;
    w.begin_cleanup(&mut p).await;
    let child = w.at("p.c").with_key("k");
    assert_eq!(child.send("go on").await.unwrap_err().kind(), ErrorKind::Busy);
    w.script.hold_hooks(false);
    assert_eq!(w.output("p").await, "done");
    child.send("go on").await.unwrap();
    assert_eq!(w.run("p.c").await.woken_by(), ["go on"]);
}

/// Spawns children as fast as it can, at every level.
struct Breeder;

#[async_trait::async_trait]
impl Runner for Breeder {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        envelope.into()
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        while run.safe_point().await? {
            run.step("-".into()).open_resource("shell").spawn("worker", "breed").commit().await?;
        }
        Ok(())
    }
}

#[test]
fn no_spawn_or_run_follows_a_cancel_and_a_crash_in_the_middle_does_not_undo_it() {
    for later_commits in 0..3 {
        let (_folder, store) = until_crash(files());
        until_crash(async {
            let tap = Tap::new(&store);
            let homing = Homing::builder(Breeder).open(tap.store()).await.unwrap();
            let root = homing.start("p", "breed").await.unwrap();
            while root.snapshot().await.unwrap().sessions().count() < 10 {}
            root.request_cancel("enough").await.unwrap();
            tap.hold_after(Point::Append, later_commits);
            quiet().await;
        });
        until_crash(async {
            let w = World::on(&store).await;
            assert_eq!(w.outcome("p").await.error().as_deref(), Some("enough"));
            assert!(w.snapshot("p").await.sessions().all(|s| s.status == Status::Cancelled));
            let events = w.events("p").await;
            let mut later = events.iter().skip_while(|event| event.kind != "stopping");
            assert_eq!(later.find(|e| ["spawned", "reserved"].contains(&e.kind.as_str())), None);
            w.assert_no_new_run().await;
        });
    }
}
