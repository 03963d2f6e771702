//! The timers that sessions set.

use crate::harness::*;

fn timer(seconds: u64, note: &str) -> Action {
    Action::SetTimer(Timer::after(secs(seconds), note).with_name(note))
}

#[tokio::test(start_paused = true)]
async fn a_timer_holds_the_answer_and_no_slot_and_then_arrives_once() {
    let w = World::limited(|limits| limits.max_running = 1).await;
    let mut p = w.root("p").await;
    p.act(timer(1800, "look at CI")).await.unwrap();
    p.answer("early").await;
    w.root("other").await.answer("done").await;
    pass(1790).await;
    w.assert_no_new_run().await;
    let view = w.view("p").await;
    assert_eq!((view.status, view.timers[0].at), (Status::Waiting, START.after(secs(1800))));
    assert!(view.reason.unwrap().ends_with("look at CI"));

    pass(10).await;
    let mut p = w.run("p").await;
    assert_eq!(p.woken_by(), ["look at CI"]);
    p.answer("green").await;
    assert_eq!(w.output("p").await, "green");
    let kinds: Vec<_> = w.inbox("p").await.iter().map(|it| it.envelope.kind()).collect();
    assert_eq!(kinds, [EnvelopeKind::Task, EnvelopeKind::Timer]);
}

#[tokio::test(start_paused = true)]
async fn a_timer_wakes_a_parent_that_waits_and_leaves_its_wait() {
    let w = World::new().await;
    let (mut p, [mut a]) = w.family(["a"]).await;
    p.act(timer(5, "check on a")).await.unwrap();
    p.wait(Until::All).await;
    pass(5).await;
    let mut p = w.run("p").await;
    assert_eq!(p.woken_by(), ["check on a"]);
    p.answer("not yet").await;
    a.answer("found").await;
    assert_eq!(w.run("p").await.woken_by(), ["a completed: found"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_timer_never_comes_nor_does_that_of_a_cancelled_session() {
    let w = World::new().await;
    let (mut p, [mut a]) = w.family(["a"]).await;
    a.act(timer(5, "the child's")).await.unwrap();
    a.answer("early").await;
    p.act(timer(5, "own")).await.unwrap();
    let cancel = || Action::CancelTimer("own".into());
    assert_eq!(p.act(cancel()).await, Ok(Effect::Cancelled));
    assert_eq!(p.act(cancel()).await, Ok(Effect::AlreadyEnded));
    p.act(Action::Cancel("a".into())).await.unwrap();
    pass(60).await;
    assert_eq!(p.safe_point().await, ["a cancelled"]);
    p.answer("done").await;
    assert_eq!(w.output("p").await, "done");
    assert_eq!(w.inbox("p.a").await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn timers_are_bounded_in_number_distance_and_size() {
    let w = World::new().await;
    let mut p = w.root("p").await;
    let mut refusal = async |action| p.act(action).await.err().map(|error| error.kind());
    assert_eq!(refusal(timer(367 * 86_400, "far")).await, Some(ErrorKind::Limit));
    let long = Action::SetTimer(Timer::after(secs(1), "x".repeat(4097)));
    assert_eq!(refusal(long).await, Some(ErrorKind::Invalid));
    for number in 0..100 {
        assert_eq!(refusal(timer(366 * 86_400, &number.to_string())).await, None);
    }
    assert_eq!(refusal(timer(1, "0")).await, Some(ErrorKind::Conflict));
    assert_eq!(refusal(timer(1, "one more")).await, Some(ErrorKind::Limit));
}

#[tokio::test(start_paused = true)]
async fn a_paused_session_needs_a_person_although_it_has_a_timer() {
    let w = World::new().await;
    let mut p = w.root("p").await;
    p.act(timer(86_400, "tomorrow")).await.unwrap();
    p.exit(Err(RunError::pause("no key"))).await;
    assert_eq!(soon(w.at("p").settled()).await, Ok(None));
}
