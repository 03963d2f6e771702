//! A backend that does work for a tree, and waits for news with no connection for each job.

use serde_json::json;

use crate::support::{Worker, column, eventually};

#[tokio::test]
async fn an_external_child_is_completed_once() {
    let worker = Worker::start().await;
    worker.launch("a", "delegate").await;
    eventually(async || worker.get("/v1/jobs/a").await["status"] == "waiting").await;
    let complete = async |id, body| worker.post(&format!("/v1/sessions/{id}/complete"), body).await;
    assert_eq!(complete("a", json!({"output": "x"})).await.0, 400);
    assert_eq!(complete("a.far", json!({})).await.0, 400);
    assert_eq!(complete("a.near", json!({"output": "x"})).await.0, 404);

    let first = complete("a.far", json!({"output": {"rows": 3}})).await;
    assert_eq!(first.0, 200);
    assert_eq!(complete("a.far", json!({"output": {"rows": 3}})).await, first);
    assert_eq!(complete("a.far", json!({"error": "it broke"})).await.0, 409);
    assert_eq!(worker.settled("a").await["output"], r#"{"rows":3}"#);
}

#[tokio::test]
async fn only_the_first_claim_of_a_call_succeeds() {
    let worker = Worker::start().await;
    let tools = json!([{"name": "pay", "description": "Pays", "parameters": {"type": "object"}}]);
    worker.post("/v1/jobs", json!({"id": "a", "task": "external", "external_tools": tools})).await;
    let waiting = async || worker.get("/v1/approvals").await["requests"][0].clone();
    assert!(waiting().await["claimed"].is_null());

    let claim =
        async |key| worker.post_once(key, "/v1/sessions/a/claim", json!({"request": 1})).await;
    assert_eq!(claim("first").await.0, 200);
    assert_eq!(claim("first").await.0, 200);
    let (status, refusal) = claim("after a crash").await;
    assert_eq!(status, 409);
    assert!(refusal["detail"].as_str().unwrap().contains("may have taken effect"));
    assert!(waiting().await["claimed"].is_u64());

    assert_eq!(worker.post("/v1/sessions/a/result", json!({"result": "paid"})).await.0, 200);
    assert_eq!(worker.settled("a").await["status"], "completed");
    worker.run("b", "approval rm").await;
    assert_eq!(worker.post("/v1/sessions/b/claim", json!({})).await.0, 409);
}

#[tokio::test]
async fn a_page_of_outcomes_or_approvals_waits_until_it_has_one() {
    let worker = Worker::start().await;
    worker.run("old", "hello").await;
    let cursor = worker.get("/v1/outcomes").await["cursor"].as_str().unwrap().to_owned();
    let path = format!("/v1/outcomes?cursor={cursor}&wait_seconds=40");
    let work = async {
        worker.run("asks", "approval rm").await;
        worker.run("new", "hello").await;
    };
    let (outcomes, approvals, ()) =
        tokio::join!(worker.get(&path), worker.get("/v1/approvals?wait_seconds=40"), work);
    assert_eq!(column(&outcomes["outcomes"], "session"), ["new"]);
    assert_eq!(column(&approvals["requests"], "session"), ["asks"]);

    let path =
        format!("/v1/outcomes?cursor={}&wait_seconds=1", outcomes["cursor"].as_str().unwrap());
    assert_eq!(worker.get(&path).await["outcomes"], json!([]));
}
