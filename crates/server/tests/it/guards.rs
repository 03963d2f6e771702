use std::os::unix::fs::PermissionsExt;

use homing_server::{ServeError, Server, Token};
use homing_storage::MemoryStore;
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{TOKEN, Worker, eventually, server};

#[tokio::test]
async fn every_documented_route_needs_the_token() {
    let worker = Worker::start().await;
    let document = worker.http.get(worker.url("/v1/openapi.json")).send().await.unwrap();
    let document: serde_json::Value = document.json().await.unwrap();
    let mut routes = vec![(Method::GET, "/metrics".to_owned())];
    for (path, item) in document["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().keys().map(|m| m.to_uppercase().parse().unwrap());
        routes.extend(methods.map(|method| (method, path.replace("{id}", "a"))));
    }
    assert!(routes.len() > 20);
    for (method, path) in routes {
        let bare = || worker.http.request(method.clone(), worker.url(&path));
        assert_eq!(worker.send(bare()).await.0, 401, "{path}");
        assert_eq!(worker.send(bare().bearer_auth(&TOKEN[1..])).await.0, 401, "{path}");
    }
    assert_eq!(worker.http.get(worker.url("/healthz")).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn other_names_and_origins_are_refused_even_with_the_token() {
    let server = server().allow_hosts(vec!["homing.test".to_owned()]);
    let worker = Worker::with(MemoryStore::new(), server, json!({})).await;
    let own = worker.url("");
    for (header, value, status) in [
        ("host", "localhost:1", 200),
        ("host", "[::1]:1", 200),
        ("host", "HOMING.test", 200),
        ("host", "localhost.other.test", 403),
        ("origin", &own, 200),
        ("origin", "https://homing.test", 200),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "https://other.test", 403),
        ("origin", "null", 403),
    ] {
        let request = worker.request(Method::GET, "/v1/agents").header(header, value);
        assert_eq!(worker.send(request).await.0, status, "{header}: {value}");
    }
}

#[tokio::test]
async fn every_mistake_is_a_problem_that_names_it_and_starts_nothing() {
    let worker = Worker::start().await;
    let tool =
        |name, kind| json!([{"name": name, "description": "", "parameters": {"type": kind}}]);
    let mine = tool("mine", "object")[0].clone();
    let with_schema = |schema: serde_json::Value| {
        let tool = json!({"name": "mine", "description": "", "parameters": schema});
        json!({"task": "a", "external_tools": [tool]})
    };
    for (body, named) in [
        (json!({}), "task"),
        (json!(["hello"]), "object"),
        (json!({"task": " "}), "empty"),
        (json!({"task": "a", "allow": ["shell"]}), "allow"),
        (json!({"task": "a", "labels": {"grant": {}}}), "labels"),
        (json!({"task": "a", "id": "A/b"}), "A/b"),
        (json!({"task": "a", "agent": "nobody"}), "nobody"),
        (json!({"task": "a", "external_tools": tool("shell", "object")}), "another tool"),
        (json!({"task": "a", "external_tools": tool("mine", "string")}), "parameters"),
        (json!({"task": "a", "external_tools": tool("my tool", "object")}), "needs a name"),
        (json!({"task": "a", "external_tools": [mine, mine]}), "another tool"),
        (json!({"task": "a", "external_tools": vec![&mine; 129]}), "at most 128"),
        (with_schema(json!({"type": "object", "required": "n"})), "valid JSON Schema"),
        (with_schema(json!({"type": "object", "$ref": "#/$defs/none"})), "valid JSON Schema"),
    ] {
        let (status, problem) = worker.post("/v1/jobs", body).await;
        assert!(status == 400 && problem["detail"].as_str().unwrap().contains(named), "{problem}");
    }
    let post = || worker.request(Method::POST, "/v1/jobs");
    for (request, status) in [
        (post().header("content-type", "application/json").body("{\"task\":"), 400),
        (post().body("task=a"), 415),
        (post().header("idempotency-key", "k".repeat(257)), 400),
        (worker.request(Method::GET, "/v1/jobs?limit=0"), 400),
        (worker.request(Method::GET, "/v1/jobs?cursor=x"), 400),
        (worker.request(Method::GET, "/v1/outcomes?cursor=x"), 400),
        (worker.request(Method::GET, "/v1/jobs/%ff"), 400),
        (worker.request(Method::GET, "/v1/jobs/unused"), 404),
        (worker.request(Method::GET, "/v2"), 404),
        (worker.request(Method::PUT, "/v1/jobs"), 405),
        (worker.request(Method::POST, "/healthz"), 405),
    ] {
        let (got, problem) = worker.send(request).await;
        assert_eq!(got, status, "{problem}");
    }
    assert_eq!(worker.get("/v1/jobs").await["jobs"], json!([]));
}

async fn first_line(stream: &mut TcpStream, request: &str) -> String {
    let head = format!("{request}\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut line = [0; 12];
    stream.read_exact(&mut line).await.unwrap();
    String::from_utf8_lossy(&line).into_owned()
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_before_it_is_sent() {
    let worker = Worker::start().await;
    let mut stream = TcpStream::connect(worker.address).await.unwrap();
    let request = "POST /v1/jobs HTTP/1.1\r\nContent-Length: 11000000";
    assert_eq!(first_line(&mut stream, request).await, "HTTP/1.1 413");
}

#[tokio::test]
async fn a_connection_past_the_limit_is_told_so_until_another_closes() {
    // The worker's own client keeps one open.
    let worker = Worker::with(MemoryStore::new(), server().max_connections(2), json!({})).await;
    let connect = async || {
        let mut stream = TcpStream::connect(worker.address).await.unwrap();
        (first_line(&mut stream, "GET /healthz HTTP/1.1").await, stream)
    };
    let second = connect().await;
    assert_eq!((&*second.0, &*connect().await.0), ("HTTP/1.1 200", "HTTP/1.1 503"));
    drop(second);
    eventually(async || connect().await.0 == "HTTP/1.1 200").await;
}

#[test]
fn a_generated_token_is_private_lasts_and_guards_loopback_only() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tokens/one");
    let token = Token::kept_in(&file).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(Token::kept_in(&file).unwrap().reveal(), token.reveal());
    let refused = Server::new(token).bind(([0, 0, 0, 0], 0).into());
    assert!(matches!(refused, Err(ServeError::Exposed(_))));
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    assert!(Token::kept_in(&file).unwrap_err().to_string().contains("other users"));
    assert!(matches!(Token::given("short"), Err(ServeError::WeakToken)));
}

#[tokio::test]
async fn metrics_count_requests_by_route_and_show_unfinished_work() {
    let worker = Worker::start().await;
    worker.launch("a", "hang").await;
    worker.get("/v1/jobs/a").await;
    let text = worker.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
    for line in [
        r#"homing_http_requests_total{method="GET",route="/v1/jobs/{id}",status="200"} 1"#,
        "homing_trees_unfinished 1",
        "homing_job_places_taken 1",
    ] {
        assert!(text.lines().any(|got| got == line), "no {line} in {text}");
    }
}

#[tokio::test]
async fn every_route_refuses_a_query_that_it_does_not_take() {
    let worker = Worker::start().await;
    let document = worker.http.get(worker.url("/v1/openapi.json")).send().await.unwrap();
    let document: serde_json::Value = document.json().await.unwrap();
    let mut tried = 0;
    for (path, operations) in document["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let url = format!("{}?request=2", path.replace("{id}", "a"));
            let request = worker.request(method.to_uppercase().parse().unwrap(), &url);
            let (status, problem) = worker.send(request).await;
            assert_eq!(status, 400, "{method} {path}: {problem}");
            assert!(problem["detail"].as_str().unwrap().contains("query"), "{path}: {problem}");
            tried += 1;
        }
    }
    assert!(tried >= 20, "{tried}");
    worker.get("/v1/agents?").await;
}
