use std::sync::Arc;

use homing_runtime::Homing;
use homing_storage::{FileStore, MemoryStore};
use reqwest::Method;
use serde_json::json;

use crate::script::Script;
use crate::support::{Worker, column, eventually, server};

#[tokio::test]
async fn a_quick_job_is_answered_inline_and_reads_the_same_later() {
    let worker = Worker::start().await;
    let (status, job) = worker.post("/v1/jobs", json!({"task": "spawn 3 hello"})).await;
    assert_eq!(
        (status, &job["status"], &job["output"]),
        (200, &json!("completed"), &json!("hello"))
    );
    assert_eq!((&job["sessions"], &job["usage"]["input_tokens"]), (&json!(4), &json!(50)));
    assert_eq!(worker.get(&format!("/v1/jobs/{}", job["id"].as_str().unwrap())).await, job);
}

#[tokio::test]
async fn a_slow_job_is_handed_back_and_a_full_server_says_to_try_again() {
    let config =
        json!({"reply_deadline": "1ms", "admission_timeout": "1ms", "max_concurrent_jobs": 1});
    let worker = Worker::with(MemoryStore::new(), server(), config).await;
    let (status, job) = worker.post("/v1/jobs", json!({"task": "hang"})).await;
    assert_eq!((status, &job["status"]), (202, &json!("running")));
    let (status, problem) = worker.post("/v1/jobs", json!({"task": "hello"})).await;
    assert_eq!((status, &problem["retryable"]), (429, &json!(true)));
}

#[tokio::test]
async fn hanging_up_on_an_attached_job_cancels_it() {
    let worker = Worker::start().await;
    let exists = async || worker.send(worker.request(Method::GET, "/v1/jobs/a")).await.0 == 200;
    tokio::select! {
        job = worker.run("a", "hang") => panic!("{job}"),
        () = eventually(exists) => {}
    }
    let job = worker.settled("a").await;
    assert_eq!(job["status"], "cancelled");
    assert!(job["error"].as_str().unwrap().contains("caller left"));
}

#[tokio::test]
async fn a_key_starts_one_job_across_a_restart_and_refuses_other_work() {
    let folder = tempfile::tempdir().unwrap();
    let first = Worker::on(FileStore::open(folder.path()).await.unwrap()).await;
    let job = first.post_once("k", "/v1/jobs", json!({"task": "hello"})).await;
    first.stop().await;
    let second = Worker::on(FileStore::open(folder.path()).await.unwrap()).await;
    assert_eq!(second.post_once("k", "/v1/jobs", json!({"task": "hello"})).await, job);
    let tools = json!([{"name": "t", "description": "", "parameters": {"type": "object"}}]);
    for other in [
        json!({"task": "bye"}),
        json!({"task": "hello", "model": "a/b"}),
        json!({"task": "hello", "external_tools": tools}),
    ] {
        assert_eq!(second.post_once("k", "/v1/jobs", other).await.0, 409);
    }
    assert_eq!(column(&second.get("/v1/jobs").await["jobs"], "task"), ["hello"]);
}

#[tokio::test]
async fn jobs_and_outcomes_are_paged() {
    let worker = Worker::start().await;
    for id in ["a", "b", "c"] {
        worker.run(id, id).await;
    }
    for (route, items, id, cursor) in
        [("jobs", "jobs", "id", "next"), ("outcomes", "outcomes", "session", "cursor")]
    {
        let first = worker.get(&format!("/v1/{route}?limit=2")).await;
        let cursor = first[cursor].as_str().unwrap();
        let second = worker.get(&format!("/v1/{route}?cursor={cursor}")).await;
        let mut ids = [column(&first[items], id), column(&second[items], id)].concat();
        ids.sort_by_key(ToString::to_string);
        assert_eq!(ids, ["a", "b", "c"]);
    }
}

#[tokio::test]
async fn delivery_is_acknowledged_once_there_is_an_outcome() {
    let worker = Worker::start().await;
    worker.launch("slow", "hang").await;
    let no = json!({"delivered": false});
    assert_eq!(worker.post("/v1/jobs/slow/acknowledge", no.clone()).await.0, 429);
    worker.run("done", "hello").await;
    let job = worker.post("/v1/jobs/done/acknowledge", no).await.1;
    assert_eq!((&job["delivered"], &job["output"]), (&json!(false), &json!("hello")));
}

#[tokio::test]
async fn another_workspaces_tree_is_unknown_on_every_route() {
    let store = Arc::new(MemoryStore::new());
    let other = Homing::builder(Script).scope("elsewhere").open(store.clone()).await.unwrap();
    other.start("parked", "approval shell").await.unwrap().settled().await.unwrap();
    other.start("done", "hello").await.unwrap().outcome().await.unwrap();
    let worker = Worker::on(store).await;
    for route in ["", "/tree", "/transcript", "/inbox", "/events", "/stream", "/approvals"] {
        let request = worker.request(Method::GET, &format!("/v1/sessions/parked{route}"));
        assert_eq!(worker.send(request).await.0, 404, "{route}");
    }
    for route in ["approve", "deny", "cancel", "resume"] {
        assert_eq!(worker.post(&format!("/v1/sessions/parked/{route}"), json!({})).await.0, 404);
    }
    for (route, items) in [("jobs", "jobs"), ("outcomes", "outcomes"), ("approvals", "requests")] {
        assert_eq!(worker.get(&format!("/v1/{route}")).await[items], json!([]));
    }
    let (status, problem) = worker.post("/v1/jobs", json!({"id": "done", "task": "hello"})).await;
    assert_eq!(status, 409);
    assert!(!problem.to_string().contains("elsewhere"));
}

#[tokio::test]
async fn any_worker_answers_for_a_tree_that_another_runs() {
    let store = Arc::new(MemoryStore::new());
    let (one, two) = (Worker::on(store.clone()).await, Worker::on(store).await);
    one.launch("a", "hang").await;
    assert_eq!(two.get("/v1/jobs/a").await["status"], "running");
    assert_eq!(two.post("/v1/sessions/a/cancel", json!({"reason": "enough"})).await.0, 200);
    assert_eq!(two.settled("a").await["error"], "enough");
}

#[tokio::test]
async fn draining_hands_an_attached_job_back_and_the_next_server_has_it() {
    let store = Arc::new(MemoryStore::new());
    let first = Worker::on(store.clone()).await;
    let request = first.request(Method::POST, "/v1/jobs").json(&json!({"id": "a", "task": "hang"}));
    let attached = tokio::spawn(request.send());
    eventually(async || first.send(first.request(Method::GET, "/v1/jobs/a")).await.0 == 200).await;
    first.stop().await;
    assert_eq!(attached.await.unwrap().unwrap().status(), 202);
    let second = Worker::on(store).await;
    eventually(async || second.get("/v1/sessions/a").await["session"]["runs"] == 2).await;
}

#[tokio::test]
async fn approvals_are_paged_past_a_thousand_and_their_cursor_gives_later_ones() {
    let worker = Worker::start().await;
    for number in 0..21 {
        worker.run(&format!("t{number}"), "spawn 50 approval shell").await;
    }
    let after = |page: &serde_json::Value| {
        format!("/v1/approvals?cursor={}", page["cursor"].as_str().unwrap())
    };
    let first = worker.get("/v1/approvals").await;
    let second = worker.get(&after(&first)).await;
    assert_eq!((&first["more"], &second["more"]), (&json!(true), &json!(false)));
    let sessions = [&first, &second].map(|page| column(&page["requests"], "session"));
    assert_eq!(sessions.each_ref().map(Vec::len), [1000, 50]);
    assert!(sessions[1].iter().all(|session| !sessions[0].contains(session)));

    worker.run("later", "approval shell").await;
    assert_eq!(column(&worker.get(&after(&second)).await["requests"], "session"), ["later"]);
    let short = worker.get("/v1/approvals?limit=2").await;
    assert_eq!(column(&short["requests"], "session"), sessions[0][..2]);
}

#[tokio::test]
async fn a_job_that_waits_for_approval_is_found_behind_any_number_of_newer_ones() {
    let worker = Worker::start().await;
    worker.run("waits", "approval shell").await;
    for number in 0..60 {
        worker.run(&format!("newer-{number}"), "hello").await;
    }
    let needing = async || column(&worker.get("/v1/jobs?needs_person=true").await["jobs"], "id");
    assert!(!column(&worker.get("/v1/jobs").await["jobs"], "id").contains(&json!("waits")));
    assert_eq!(needing().await, ["waits"]);
    worker.post("/v1/sessions/waits/approve", json!({})).await;
    assert_eq!(needing().await, [""; 0]);
}
