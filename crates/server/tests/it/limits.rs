//! A job's own limits. Each turn of the script spends 11 tokens.

use std::time::Duration;

use homing_runtime::{Homing, Limits};
use homing_storage::MemoryStore;
use serde_json::{Value, json};

use crate::script::Script;
use crate::support::{Worker, column, server};

const RESUME: &str = "/v1/sessions/a/resume";

fn job(task: &str, limits: Value) -> Value {
    let mut job = limits;
    job["id"] = "a".into();
    job["task"] = task.into();
    job
}

async fn capped() -> Worker {
    let mut limits = Limits::default();
    limits.max_tokens = 1000;
    limits.max_cost_usd = Some(2.5);
    limits.timeout = Some(Duration::from_secs(3600));
    let homing = Homing::builder(Script).limits(limits).open(MemoryStore::new()).await.unwrap();
    Worker::serving(homing, server(), json!({})).await
}

#[tokio::test]
async fn a_job_pauses_at_its_limit_on_any_worker_until_that_is_raised() {
    let store = MemoryStore::new();
    let first = Worker::on(store.clone()).await;
    let limits = json!({"max_tokens": 5, "max_cost_usd": 0.25, "timeout_seconds": null});
    let (status, paused) = first.post("/v1/jobs", job("spawn 1 work", limits.clone())).await;
    assert_eq!((status, &paused["blocked"], &paused["limits"]), (202, &json!(true), &limits));
    first.stop().await;

    let second = Worker::on(store).await;
    second.post(RESUME, json!({})).await;
    assert_eq!(second.settled("a").await["blocked"], true);
    assert_eq!(second.post(RESUME, json!({"max_tokens": 500})).await.0, 200);
    assert_eq!(second.settled("a").await["status"], "completed");
    assert_eq!(
        column(&second.get("/v1/jobs").await["jobs"], "limits"),
        [json!({"max_tokens": 500, "max_cost_usd": 0.25, "timeout_seconds": null})]
    );
}

#[tokio::test]
async fn a_job_ends_at_its_timeout() {
    let worker = Worker::start().await;
    let (_, ended) = worker.post("/v1/jobs", job("hang", json!({"timeout_seconds": 1}))).await;
    assert_eq!(ended["status"], "timed_out");
    assert_eq!(ended["limits"]["timeout_seconds"], 1);
}

#[tokio::test]
async fn a_limit_above_the_servers_or_of_nothing_is_refused_and_changes_nothing() {
    let worker = capped().await;
    let refused = [
        (json!({"max_tokens": 1001}), "limit", "at most 1000"),
        (json!({"max_cost_usd": 2.51}), "limit", "at most 2.5"),
        (json!({"timeout_seconds": 3601}), "limit", "timeout_seconds is 3601"),
        (json!({"max_tokens": 0}), "invalid", "max_tokens"),
        (json!({"max_cost_usd": -1}), "invalid", "max_cost_usd"),
        (json!({"timeout_seconds": 0}), "invalid", "timeout"),
    ];
    let check = |problem: Value, code: &str, words: &str| {
        let detail = problem["detail"].as_str().unwrap();
        assert!(problem["code"] == code && detail.contains(words), "{problem}");
    };
    for (limits, code, words) in &refused {
        for background in [true, false] {
            let mut job = job("hello", limits.clone());
            job["background"] = background.into();
            check(worker.post("/v1/jobs", job).await.1, code, words);
        }
    }
    assert_eq!(worker.get("/v1/jobs").await["jobs"], json!([]));

    let highest = json!({"max_tokens": 1000, "max_cost_usd": 2.5, "timeout_seconds": 3600});
    assert_eq!(worker.post("/v1/jobs", job("hello", highest.clone())).await.0, 200);
    for (limits, code, words) in refused {
        check(worker.post(RESUME, limits).await.1, code, words);
    }
    assert_eq!(worker.get("/v1/jobs/a").await["limits"], highest);
}

#[tokio::test]
async fn resuming_cannot_stretch_a_job_past_the_servers_timeout() {
    let worker = capped().await;
    worker.run("a", "approval shell").await;
    crate::support::eventually(async || worker.get("/v1/jobs/a").await["elapsed_ms"] != 0).await;
    assert_eq!(worker.post(RESUME, json!({"timeout_seconds": 3600})).await.1["code"], "limit");
    assert_eq!(worker.post(RESUME, json!({"timeout_seconds": 1800})).await.0, 200);
}

#[tokio::test]
async fn a_repeat_needs_the_limits_that_the_job_was_submitted_with() {
    let worker = Worker::start().await;
    let submit = async |limits| worker.post("/v1/jobs", job("hello", limits)).await;
    submit(json!({"max_tokens": 100})).await;
    worker.post(RESUME, json!({"max_tokens": 200})).await;
    assert_eq!(submit(json!({"max_tokens": 100})).await.1["limits"]["max_tokens"], 200);
    for other in [json!({}), json!({"max_tokens": 50}), json!({"max_tokens": 200})] {
        let (status, problem) = submit(other).await;
        assert!(status == 409 && problem.to_string().contains("other limits"), "{problem}");
    }
    assert_eq!(worker.get("/v1/jobs/a").await["limits"]["max_tokens"], 200);
}

#[tokio::test]
async fn a_resume_with_limits_takes_effect_once_for_its_key() {
    let worker = Worker::start().await;
    worker.run("a", "hello").await;
    let resume = async |key, body| worker.post_once(key, RESUME, body).await.0;
    assert_eq!(resume("plain", json!({})).await, 200);
    assert_eq!(resume("first", json!({"max_tokens": 100})).await, 200);
    assert_eq!(resume("second", json!({"max_tokens": 200})).await, 200);
    assert_eq!(resume("first", json!({"max_tokens": 100})).await, 200);
    for (key, other) in [
        ("plain", json!({"max_tokens": 300})),
        ("first", json!({})),
        ("first", json!({"max_tokens": 300})),
        ("first", json!({"max_tokens": 100, "retry_failed": true})),
    ] {
        assert_eq!(resume(key, other).await, 409);
    }
    assert_eq!(worker.get("/v1/jobs/a").await["limits"]["max_tokens"], 200);
}
