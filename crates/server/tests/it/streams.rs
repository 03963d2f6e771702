use reqwest::{Method, Response};
use serde_json::{Value, json};

use crate::support::{Worker, column};

struct Stream {
    response: Response,
    buffer: String,
}

impl Stream {
    async fn open(worker: &Worker, path: &str, last: Option<&str>) -> Self {
        let request = worker.request(Method::GET, path).header("last-event-id", last.unwrap_or(""));
        let response = request.send().await.unwrap().error_for_status().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, buffer: String::new() }
    }

    /// The next message's name, id and data.
    async fn next(&mut self) -> Option<(String, String, Value)> {
        while !self.buffer.contains("\n\n") {
            self.buffer += str::from_utf8(&self.response.chunk().await.unwrap()?).unwrap();
        }
        let message: String = self.buffer.drain(..self.buffer.find("\n\n")? + 2).collect();
        let field = |name| message.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("");
        let data = field("data: ").parse().unwrap_or_default();
        Some((field("event: ").to_owned(), field("id: ").to_owned(), data))
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_again_and_again_has_no_gap_or_repeat() {
    let worker = Worker::start().await;
    worker.launch("a", "spawn 10 hello").await;
    let (mut seen, mut last) = (Vec::new(), None);
    'whole: loop {
        let mut stream = Stream::open(&worker, "/v1/sessions/a/stream", last.as_deref()).await;
        for _ in 0..7 {
            match stream.next().await.unwrap() {
                (name, ..) if name == "end" => break 'whole,
                (_, id, _) if id.is_empty() => {}
                (_, id, event) => {
                    seen.push(event);
                    last = Some(id);
                }
            }
        }
    }
    let first = worker.get("/v1/sessions/a/events?limit=9").await;
    let rest = format!("/v1/sessions/a/events?cursor={}", first["next"].as_str().unwrap());
    let rest = worker.get(&rest).await;
    assert_eq!(
        (json!(seen[..9]), json!(seen[9..])),
        (first["events"].clone(), rest["events"].clone())
    );
    assert_eq!(column(&json!(seen), "type").iter().filter(|kind| *kind == "published").count(), 11);
}

#[tokio::test]
async fn a_client_that_never_reads_holds_up_nobody() {
    let worker = Worker::start().await;
    worker.run("a", "hello").await;
    let _stalled = Stream::open(&worker, "/v1/sessions/a/stream?stay=true", None).await;
    for _ in 0..3 {
        worker.post("/v1/sessions/a/send", json!({"text": "x".repeat(1 << 20)})).await;
        assert_eq!(worker.settled("a").await["status"], "completed");
    }
}

#[tokio::test]
async fn a_stream_shows_live_progress_and_closes_at_shutdown() {
    let worker = Worker::start().await;
    worker.launch("a", "hang").await;
    let mut stream = Stream::open(&worker, "/v1/sessions/a/stream?progress=true", None).await;
    let report = loop {
        if let (name, _, report) = stream.next().await.unwrap()
            && name == "progress"
        {
            break report;
        }
    };
    assert_eq!(report, json!({"session": "a", "type": "tool", "text": "hanging"}));
    worker.stop().await;
    while let Some((name, ..)) = stream.next().await {
        assert_ne!(name, "end");
    }
}

#[tokio::test]
async fn the_workspaces_stream_begins_now_and_goes_on_after_a_cut() {
    let worker = Worker::start().await;
    worker.run("old", "hello").await;
    let mut stream = Stream::open(&worker, "/v1/stream", None).await;
    let (name, start, _) = stream.next().await.unwrap();
    assert_eq!(name, "ready");
    worker.run("a", "approval rm").await;
    let (_, after_request, request) = stream.next().await.unwrap();
    assert_eq!((&request["type"], &request["data"]["tool"]), (&json!("request"), &json!("rm")));
    drop(stream);

    worker.run("b", "hello").await;
    for (last, expected) in [(start, &["a", "b"][..]), (after_request, &["b"])] {
        let mut stream = Stream::open(&worker, "/v1/stream", Some(&last)).await;
        assert_eq!(stream.next().await.unwrap().0, "ready");
        for session in expected {
            assert_eq!(stream.next().await.unwrap().2["data"]["session"], *session);
        }
    }
}
