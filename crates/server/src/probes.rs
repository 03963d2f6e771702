//! What a load balancer asks. These need no token, so they say nothing of the workspace or the store.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CACHE_CONTROL;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use homing_runtime::{ErrorKind, Jobs};
use serde_json::json;

use crate::problem::Problem;

pub(crate) fn routes(jobs: Jobs) -> Router {
    Router::new().route("/healthz", get(alive)).route("/readyz", get(ready).with_state(jobs))
}

async fn alive() -> impl IntoResponse {
    ([(CACHE_CONTROL, "no-store")], Json(json!({"status": "ok"})))
}

async fn ready(State(jobs): State<Jobs>) -> Result<impl IntoResponse, Problem> {
    let (code, detail) = match jobs.check_ready().await {
        Ok(()) => return Ok(alive().await),
        Err(error) if error.kind() == ErrorKind::ShuttingDown => {
            ("shutting_down", "the server is shutting down")
        }
        Err(error) => {
            // It names the store's folder or host, so only the log gets it.
            tracing::warn!("not ready: {error}");
            ("unavailable", "the store is gone or does not answer; the server's log has the cause")
        }
    };
    Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, code, detail).retryable())
}
