use homing_storage::FileStore;
use serde_json::Value;

use crate::support::Worker;

/// As a load balancer asks: with no token, and by a name that the server does not know.
async fn probe(worker: &Worker, path: &str) -> (u16, Value) {
    let request = worker.http.get(worker.url(path)).header("host", "balancer.test");
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

#[tokio::test]
async fn a_server_whose_store_is_deleted_is_alive_but_not_ready_and_names_no_path() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("private-folder");
    let worker = Worker::on(FileStore::open(&store).await.unwrap()).await;
    assert_eq!(probe(&worker, "/readyz").await.0, 200);
    // It holds only debris.
    std::fs::remove_dir(store.join("aside")).unwrap();
    assert_eq!(probe(&worker, "/readyz").await.0, 200);

    std::fs::remove_dir_all(&store).unwrap();
    let (status, problem) = probe(&worker, "/readyz").await;
    assert!(status == 503 && problem["code"] == "unavailable", "{problem}");
    assert!(!problem.to_string().contains("private-folder"), "{problem}");
    assert_eq!(probe(&worker, "/healthz").await.0, 200);
}

#[tokio::test]
async fn a_server_that_drains_is_not_ready() {
    let worker = Worker::start().await;
    worker.jobs.drain();
    let (status, problem) = probe(&worker, "/readyz").await;
    assert!(status == 503 && problem["code"] == "shutting_down", "{problem}");
}
