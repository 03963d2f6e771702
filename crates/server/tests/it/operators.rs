//! Named tokens, and the metrics of the work.

use homing_server::{ServeError, Token};
use homing_storage::MemoryStore;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{TOKEN, Worker, server};

const OPS: &str = "a-token-for-the-operators";
const BOARD: &str = "a-token-for-the-dashboard";

#[tokio::test]
async fn a_read_only_token_changes_nothing_and_others_are_recorded_by_name() {
    let server = server().add_token("ops", Token::given(OPS).unwrap(), false);
    let server = server.add_token("board", Token::given(BOARD).unwrap(), true);
    let worker = Worker::with(MemoryStore::new(), server, json!({})).await;
    let call = async |token, method, path: &str| {
        worker.send(worker.http.request(method, worker.url(path)).bearer_auth(token)).await
    };
    worker.run("a", "approval rm").await;
    worker.run("b", "approval rm").await;
    assert_eq!(call(BOARD, Method::GET, "/v1/jobs/a").await.0, 200);
    let (status, refusal) = call(BOARD, Method::POST, "/v1/sessions/a/approve").await;
    assert_eq!((status, &refusal["code"]), (403, &json!("read_only")));

    assert_eq!(call(OPS, Method::POST, "/v1/sessions/a/approve").await.0, 200);
    assert_eq!(call(TOKEN, Method::POST, "/v1/sessions/b/cancel").await.0, 200);
    let who = async |id: &str, kind: &str| -> Value {
        let page = worker.get(&format!("/v1/sessions/{id}/events")).await;
        let mut events = page["events"].as_array().unwrap().iter();
        events.find(|event| event["type"] == kind).unwrap()["data"]["by"].clone()
    };
    assert_eq!(who("a", "resolved").await, "ops");
    assert_eq!(who("b", "stopping").await, "default");
}

#[tokio::test]
async fn two_names_cannot_share_a_secret() {
    let server = server().add_token("board", Token::given(TOKEN).unwrap(), true);
    assert!(matches!(server.bind(([127, 0, 0, 1], 0).into()), Err(ServeError::SameToken(..))));
}

#[tokio::test]
async fn the_metrics_count_outcomes_tokens_and_waiting_calls() {
    let worker = Worker::start().await;
    worker.run("a", "spawn 2 hello").await;
    worker.run("b", "fail").await;
    worker.run("c", "approval rm").await;
    let scraped = worker.request(Method::GET, "/metrics").send().await.unwrap();
    let scraped = scraped.text().await.unwrap();
    for line in [
        r#"homing_outcomes_total{session="root",status="completed"} 1"#,
        r#"homing_outcomes_total{session="root",status="failed"} 1"#,
        r#"homing_outcomes_total{session="child",status="completed"} 2"#,
        r#"homing_tokens_total{model="unknown",type="input"} 50"#,
        "homing_approvals_waiting 1",
    ] {
        assert!(scraped.lines().any(|it| it == line), "{line} is not in {scraped}");
    }
}
