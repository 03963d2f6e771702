//! The routes with which the page reviews and lands work. They are the page's own, and so are in no
//! OpenAPI document and may change with it.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use homing_runtime::SessionId;
use serde::Deserialize;
use serde_json::Value;

use super::extract::{Body, Id};
use crate::Service;
use crate::problem::Problem;

/// What only a workspace can tell or do. Each answer is the JSON that the page reads.
#[async_trait]
pub trait Review: Debug + Send + Sync {
    /// The table of a list's items, or of a session's descendants.
    async fn results(&self, id: &SessionId) -> Result<Value, Refusal>;

    /// What a session and its descendants have changed.
    async fn patch(&self, id: &SessionId) -> Result<Value, Refusal>;

    /// What a call that waits would do to a file.
    async fn preview(&self, id: &SessionId, request: u64) -> Result<Value, Refusal>;

    /// Lands the branches of a session and its descendants.
    async fn merge(&self, id: &SessionId, request: MergeRequest) -> Result<Value, Refusal>;

    /// Starts a list's item afresh.
    async fn redo(&self, id: &SessionId) -> Result<Value, Refusal>;
}

/// Why a [`Review`] did not succeed.
#[derive(Debug)]
pub struct Refusal {
    /// Whether the caller can put it right.
    pub is_callers: bool,
    /// The cause and the next step.
    pub detail: String,
}

/// How to merge.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MergeRequest {
    /// The command that each commit must pass.
    pub verify: Option<String>,
    /// Whether to change nothing.
    pub dry_run: bool,
    /// Whether a branch that does not fit goes back to its child.
    pub resolve: bool,
}

impl From<Refusal> for Problem {
    fn from(Refusal { is_callers, detail }: Refusal) -> Self {
        match is_callers {
            true => Self::new(StatusCode::CONFLICT, "conflict", detail),
            false => Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail),
        }
    }
}

type Answer = super::Result<Json<Value>>;

pub(super) fn routes() -> Router<Service> {
    Router::new()
        .route("/review/{id}/results", get(results))
        .route("/review/{id}/patch", get(patch))
        .route("/review/{id}/preview", get(preview))
        .route("/review/{id}/merge", post(merge))
        .route("/review/{id}/redo", post(redo))
}

/// Refuses a session that is not of this workspace.
async fn review_of(service: &Service, id: &SessionId) -> super::Result<Arc<dyn Review>> {
    service.jobs.session(id).await?;
    let detail = "this server has no workspace, so it has no results or branches to show";
    service.review.clone().ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "no_route", detail))
}

async fn results(State(service): State<Service>, Id { id }: Id) -> Answer {
    Ok(Json(review_of(&service, &id).await?.results(&id).await?))
}

async fn patch(State(service): State<Service>, Id { id }: Id) -> Answer {
    Ok(Json(review_of(&service, &id).await?.patch(&id).await?))
}

#[derive(Deserialize)]
struct Which {
    request: u64,
}

async fn preview(
    State(service): State<Service>,
    Id { id }: Id,
    Query(which): Query<Which>,
) -> Answer {
    Ok(Json(review_of(&service, &id).await?.preview(&id, which.request).await?))
}

async fn merge(
    State(service): State<Service>,
    Id { id }: Id,
    Body(request): Body<MergeRequest>,
) -> Answer {
    let review = review_of(&service, &id).await?;
    // It goes on when the page is closed.
    let merged = tokio::spawn(async move { review.merge(&id, request).await }).await;
    let stopped =
        |error| Refusal { is_callers: false, detail: format!("the merge stopped: {error}") };
    Ok(Json(merged.map_err(stopped)??))
}

async fn redo(State(service): State<Service>, Id { id }: Id) -> Answer {
    Ok(Json(review_of(&service, &id).await?.redo(&id).await?))
}
