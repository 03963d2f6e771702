use serde_json::json;

use crate::support::{Worker, column};

#[tokio::test]
async fn a_tree_its_transcripts_and_its_inboxes_are_read_in_pages() {
    let worker = Worker::start().await;
    worker.run("a", "spawn 40 hello").await;
    assert_eq!(column(&worker.get("/v1/sessions/a/tree").await["sessions"], "id").len(), 41);
    let child = worker.get("/v1/sessions/a.worker-2/tree").await;
    assert_eq!(column(&child["sessions"], "id"), ["a.worker-2"]);
    let child = worker.get("/v1/sessions/a.worker-2").await;
    assert_eq!((&child["task"], &child["outcome"]["output"]), (&json!("hello"), &json!("hello")));
    for (route, items, total) in [("transcript", "entries", 43), ("inbox", "envelopes", 41)] {
        let whole = worker.get(&format!("/v1/sessions/a/{route}")).await;
        let first = worker.get(&format!("/v1/sessions/a/{route}?limit=17")).await;
        let rest = worker.get(&format!("/v1/sessions/a/{route}?offset={}", first["next"])).await;
        let joined = [&first, &rest].map(|page| page[items].as_array().unwrap().clone()).concat();
        assert_eq!(
            (joined.len(), &rest["total"], &rest["next"]),
            (total, &json!(total), &json!(null))
        );
        assert_eq!(json!(joined), whole[items]);
    }
    assert_eq!(column(&worker.get("/v1/agents").await["agents"], "name"), ["worker"]);
}

#[tokio::test]
async fn a_message_sent_twice_with_one_key_is_delivered_once() {
    let worker = Worker::start().await;
    worker.run("a", "hello").await;
    let send =
        async |text| worker.post_once("k", "/v1/sessions/a/send", json!({"text": text})).await;
    assert_eq!(send("again").await, (200, json!({"session": "a", "seq": 2})));
    assert_eq!(send("again").await, (200, json!({"session": "a", "seq": 2})));
    assert_eq!(send("other").await.0, 409);
    let job = worker.settled("a").await;
    assert_eq!((&job["output"], &job["assignment"]), (&json!("again"), &json!(2)));
}

#[tokio::test]
async fn parked_calls_show_at_the_root_and_each_decision_reaches_its_own() {
    let worker = Worker::start().await;
    let job = worker.run("a", "spawn 2 approval shell").await;
    assert_eq!((&job["blocked"], column(&job["requests"], "tool").len()), (&json!(true), 2));
    assert_eq!(worker.get("/v1/approvals").await["requests"], job["requests"]);
    let second = worker.get("/v1/sessions/a.worker-2/approvals").await;
    assert_eq!(second["requests"], json!([job["requests"][1]]));
    worker.get("/v1/sessions/a/tree").await;
    assert_eq!(worker.post("/v1/sessions/a/approve", json!({})).await.0, 400);
    let approve = json!({"request": job["requests"][0]["id"]});
    for _ in 0..2 {
        assert_eq!(worker.post_once("k", "/v1/sessions/a/approve", approve.clone()).await.0, 200);
    }
    for (request, status) in [(&approve["request"], 409), (&json!(9), 404)] {
        assert_eq!(worker.post("/v1/sessions/a/deny", json!({"request": request})).await.0, status);
    }
    worker.post("/v1/sessions/a/deny", json!({"reason": "no"})).await;
    let events = worker.get("/v1/sessions/a.worker-2/events").await;
    let data = |kind: &str| {
        &events["events"].as_array().unwrap().iter().find(|e| e["type"] == kind).unwrap()["data"]
    };
    let (asked, decided) = (data("requested"), data("resolved"));
    assert_eq!([&asked["request"], &decided["request"]], [&job["requests"][1]["id"]; 2]);
    assert_eq!([&decided["decision"], &decided["text"]], ["deny", "no"]);
    assert_eq!(worker.settled("a").await["status"], "completed");
    for (child, output) in [(1, r#""approve""#), (2, r#"{"deny":"no"}"#)] {
        let child = worker.get(&format!("/v1/sessions/a.worker-{child}")).await;
        assert_eq!(child["outcome"]["output"], output);
    }
}

#[tokio::test]
async fn an_external_tool_waits_for_its_result_across_a_restart() {
    let store = std::sync::Arc::new(homing_storage::MemoryStore::new());
    let first = Worker::on(store.clone()).await;
    let tools = json!([{"name": "lookup", "description": "", "parameters": {"type": "object"}}]);
    let job = json!({"id": "a", "task": "external", "external_tools": tools});
    let (status, job) = first.post("/v1/jobs", job).await;
    assert_eq!((status, &job["requests"][0]["tool"]), (202, &json!("lookup")));
    first.stop().await;
    let second = Worker::on(store).await;
    assert_eq!(second.post("/v1/sessions/a/approve", json!({})).await.0, 409);
    second.post("/v1/sessions/a/result", json!({"request": 1, "result": [7]})).await;
    assert_eq!(second.settled("a").await["output"], r#"{"result":"[7]"}"#);
}

#[tokio::test]
async fn a_failed_job_is_tried_again_on_request() {
    let worker = Worker::start().await;
    assert_eq!(worker.run("a", "fail").await["error"], "it broke");
    worker.get("/v1/sessions/a").await;
    worker.post("/v1/sessions/a/resume", json!({"retry_failed": true})).await;
    assert_eq!(worker.settled("a").await["status"], "completed");
}

#[tokio::test]
async fn a_retry_that_cannot_happen_is_refused_with_the_next_step() {
    let worker = Worker::start().await;
    // The script answers with its last message, so the root completes after its child has failed.
    worker.run("a", "spawn 1 fail").await;
    worker.post("/v1/sessions/a/send", json!({"text": "hang"})).await;
    worker.post("/v1/sessions/a/cancel", json!({})).await;
    assert_eq!(worker.settled("a").await["status"], "cancelled");
    for id in ["a", "a.worker-1"] {
        let path = format!("/v1/sessions/{id}/resume");
        let (status, problem) = worker.post(&path, json!({"retry_failed": true})).await;
        let detail = problem["detail"].as_str().unwrap();
        assert!(status == 409 && detail.contains("`a` has ended as cancelled"), "{problem}");
    }
}

#[tokio::test]
async fn side_effects_are_stored_only_where_they_are_declared() {
    let worker = Worker::start().await;
    let plain = json!({"name": "look", "description": "", "parameters": {"type": "object"}});
    let acting = json!({
        "name": "pay", "description": "", "parameters": {"type": "object"}, "side_effects": true,
    });
    let tools = json!([plain, acting]);
    worker.post("/v1/jobs", json!({"id": "a", "task": "hello", "external_tools": tools})).await;
    let tree = worker.homing.observer().snapshot("a").await.unwrap();
    assert_eq!(tree.assignment("a").unwrap().label("external_tools").unwrap(), Some(tools));
}
