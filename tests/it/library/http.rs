//! A program's own runner behind the server.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use homing::http::Server;
use homing::{Envelope, Homing, MemoryStore, Run, RunError, Runner, async_trait};
use homing_testkit::json;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Calls, calling, open, refund_call, support};
use crate::service::client;

const TOKEN: &str = "a-token-of-sixteen-or-more";
const ANY_PORT: ([u8; 4], u16) = ([127, 0, 0, 1], 0);

struct Shout;

#[async_trait]
impl Runner for Shout {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        envelope.framed()
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        while run.safe_point().await? {
            let loud = run.history().last().unwrap().to_uppercase();
            run.step(loud.clone()).answer(loud).commit().await?;
        }
        Ok(())
    }
}

fn request(address: SocketAddr, method: Method, path: &str) -> RequestBuilder {
    client().request(method, format!("http://{address}{path}"))
}

async fn json_of(request: RequestBuilder) -> Value {
    let response = request.bearer_auth(TOKEN).send().await.unwrap();
    let status = response.status();
    let text = response.text().await.unwrap();
    assert!(status.is_success(), "{status} {text}");
    serde_json::from_str(&text).unwrap()
}

#[tokio::test]
async fn a_runner_of_ones_own_is_served_behind_the_guards_until_it_is_stopped() {
    let homing = Homing::builder(Shout).open(MemoryStore::new()).await.unwrap();
    let server = Server::bind(ANY_PORT, TOKEN).await.unwrap();
    let address = server.address();
    let server = server.list_agent("shout", "Shouts").allow_host("agents.test");
    let (stop, stopped) = oneshot::channel::<()>();
    let serving = tokio::spawn(server.serve(homing.clone(), async { _ = stopped.await }));
    let get = |path| request(address, Method::GET, path);
    let post = |path| request(address, Method::POST, path);

    let job = json_of(post("/v1/jobs").json(&json!({"id": "t", "task": "hello"}))).await;
    assert_eq!(job["output"], "HELLO", "{job}");
    assert!(json_of(get("/v1/agents")).await.to_string().contains("Shouts"));
    assert!(json_of(get("/v1/sessions/t/transcript")).await.to_string().contains("HELLO"));
    assert!(get("/").send().await.unwrap().text().await.unwrap().contains("<html"));
    let call = json!({
        "jsonrpc": "2.0", "id": 1, "method": "tools/call",
        "params": {"name": "run_agent", "arguments": {"task": "by mcp"}},
    });
    let mcp =
        post("/mcp").bearer_auth(TOKEN).header("accept", "application/json, text/event-stream");
    let said = mcp.json(&call).send().await.unwrap().text().await.unwrap();
    assert!(said.contains("BY MCP"), "{said}");

    assert_eq!(get("/v1/jobs").send().await.unwrap().status(), 401);
    for (host, status) in [("agents.test", 200), ("other.test", 403)] {
        let named = get("/v1/jobs").bearer_auth(TOKEN).header("host", host);
        assert_eq!(named.send().await.unwrap().status(), status);
    }

    stop.send(()).unwrap();
    serving.await.unwrap();
    assert_eq!(super::answer(&homing, "after").await, "AFTER");
}

#[tokio::test]
async fn a_functions_call_is_approved_over_http_and_the_job_is_kept_no_longer_than_asked() {
    let mock = calling(refund_call());
    let calls = Calls::default();
    let homing = open(&mock, support(calls.refund_tool().with_approval())).await;
    let server = Server::bind(ANY_PORT, TOKEN).await.unwrap();
    let address = server.address();
    let server = server.retain_completed(Duration::from_millis(1));
    tokio::spawn(server.serve(homing.clone(), std::future::pending()));
    let post = |path| request(address, Method::POST, path);

    let job = json_of(post("/v1/jobs").json(&json!({"id": "t", "task": "t"}))).await;
    assert_eq!(job["requests"][0]["tool"], "refund", "{job}");
    let approval = post("/v1/sessions/t/approve").bearer_auth(TOKEN).json(&json!({}));
    assert!(approval.send().await.unwrap().status().is_success());

    while homing.observer().snapshot("t").await.is_ok() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(calls.keys().len(), 1);
}

#[tokio::test]
async fn a_weak_token_and_a_taken_address_are_refused() {
    assert_eq!(Server::bind(ANY_PORT, "short").await.unwrap_err().kind(), ErrorKind::InvalidInput);
    let first = Server::bind(ANY_PORT, TOKEN).await.unwrap();
    let error = Server::bind(first.address(), TOKEN).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
    assert!(error.to_string().contains(&first.address().to_string()));
}
