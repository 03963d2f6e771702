//! Submitting, finding and collecting jobs.

use axum::Json;
use axum::extract::State;
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use homing_runtime::feed::{Listing, Topic};
use homing_runtime::{Collected, ExternalTool, Job, JobLimits, JobPage, Task, TraceParent};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::commands;
use super::extract::{Body, Id, Key, Params, limit, patience};
use crate::Service;
use crate::problem::Result;

/// Work for a new root. It gets the server's own permissions; a request cannot add to them.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewJob {
    /// The root's first message.
    #[schema(min_length = 1, example = "Audit this repository")]
    task: String,
    /// The job's id. The same id and work again give the same job, so it stands in for an
    /// `Idempotency-Key`.
    #[schema(pattern = "^[a-z0-9_-]{1,64}$")]
    id: Option<String>,
    /// One of `/v1/agents`. The default is `supervisor`.
    agent: Option<String>,
    /// As `provider/model`, in place of the default.
    model: Option<String>,
    /// Answers as soon as the job is durable. Otherwise the request stays until the job settles or
    /// `reply_deadline` passes, and hanging up before then cancels the job.
    #[serde(default)]
    background: bool,
    /// Tools that the caller runs. A call waits, durably, until its result is posted.
    #[serde(default)]
    #[schema(max_items = 128)]
    external_tools: Vec<ExternalTool>,
    /// Dollars that it may spend before it pauses. At most the server's own limit.
    #[schema(exclusive_minimum = 0)]
    max_cost_usd: Option<f64>,
    /// Tokens that it may spend before it pauses. At most the server's own limit.
    #[schema(minimum = 1)]
    max_tokens: Option<u64>,
    /// How long an assignment may take. At most the server's own limit.
    #[schema(minimum = 1)]
    timeout_seconds: Option<u32>,
}

impl NewJob {
    /// No field reaches the task but these, which is what keeps a caller from widening the grant.
    fn into_task(self, key: Option<String>, service: &Service) -> Result<Task> {
        let Self { max_cost_usd, max_tokens, timeout_seconds, .. } = self;
        let limits = JobLimits { max_cost_usd, max_tokens, timeout_seconds };
        let mut task = Task::new(self.task).with_limits(limits.into());
        task = ExternalTool::declare(&self.external_tools, task, |name| service.has_tool(name))?;
        if let Some(id) = self.id.or_else(|| key.as_deref().map(id_for_key)) {
            task = task.with_name(id);
        }
        if let Some(agent) = self.agent {
            task = task.with_agent(agent);
        }
        if let Some(model) = self.model {
            task = task.with_option("model", model);
        }
        Ok(task)
    }
}

/// Naming the job after the key makes the store the only record of keys.
fn id_for_key(key: &str) -> String {
    homing_domain::sha256(key)[..24].to_owned()
}

/// Start a job
#[utoipa::path(post, path = "/v1/jobs", params(Key), request_body = NewJob, responses(
    (status = 200, description = "It has finished", body = Job),
    (status = 202, description = "It is durable and has not finished", body = Job),
))]
pub(super) async fn submit_job(
    State(service): State<Service>,
    Key { key }: Key,
    headers: HeaderMap,
    Body(new): Body<NewJob>,
) -> Result<impl IntoResponse> {
    let background = new.background;
    let mut task = new.into_task(key, &service)?;
    let traceparent = headers.get("traceparent").and_then(|value| value.to_str().ok());
    if let Some(parent) = traceparent.and_then(TraceParent::parse) {
        task = task.with_label(TraceParent::LABEL, parent.to_string());
    }
    let job =
        if background { service.jobs.submit(task).await } else { service.jobs.run(task).await }?;
    let status = if job.finished.is_some() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, [(LOCATION, format!("/v1/jobs/{}", job.id))], Json(job)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    /// As an earlier page gave it.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 200, default = 50)]
    limit: Option<usize>,
    /// Waits this long, and at most `reply_deadline`, for the page to have something.
    wait_seconds: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct JobQuery {
    /// As an earlier page gave it.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 200, default = 50)]
    limit: Option<usize>,
    /// Only the jobs that are blocked, or have a call that waits for a decision.
    needs_person: Option<bool>,
}

/// List the workspace's trees, the most recently changed first
#[utoipa::path(get, path = "/v1/jobs", params(JobQuery), responses(
    (status = 200, description = "A page. Go on until `next` is null, even after a short one", body = JobPage),
))]
pub(super) async fn list_jobs(
    State(service): State<Service>,
    Params(query): Params<JobQuery>,
) -> Result<Json<JobPage>> {
    let listing =
        if query.needs_person == Some(true) { Listing::NeedingPerson } else { Listing::All };
    let limit = limit(query.limit, 50, 200)?;
    Ok(Json(service.jobs.list_only(listing, query.cursor.as_deref(), limit).await?))
}

/// Collect the roots' outcomes, each once, the oldest first
#[utoipa::path(get, path = "/v1/outcomes", params(Paging), responses(
    (status = 200, description = "The outcomes after the cursor", body = Collected),
))]
pub(super) async fn collect_outcomes(
    State(service): State<Service>,
    Params(page): Params<Paging>,
) -> Result<Json<Collected>> {
    let limit = limit(page.limit, 50, 200)?;
    let cursor = page.cursor.as_deref();
    service.jobs.await_feed(Topic::Outcomes, cursor, patience(page.wait_seconds)).await?;
    Ok(Json(service.jobs.collect(cursor, limit).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Patience {
    /// Waits this long, and at most `reply_deadline`, for the job to finish or be blocked.
    wait_seconds: Option<u32>,
}

/// Read a job
#[utoipa::path(get, path = "/v1/jobs/{id}", params(Id, Patience), responses(
    (status = 200, description = "Where it stands", body = Job),
))]
pub(super) async fn get_job(
    State(service): State<Service>,
    Id { id }: Id,
    Params(Patience { wait_seconds }): Params<Patience>,
) -> Result<Json<Job>> {
    Ok(Json(service.jobs.wait(id, patience(wait_seconds)).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Acknowledgement {
    /// Whether the outcome reached whoever it was for.
    delivered: bool,
}

/// Record whether a job's outcome was delivered
///
/// It is refused, as retryable, until there is an outcome.
#[utoipa::path(post, path = "/v1/jobs/{id}/acknowledge", params(Id, Key), request_body = Acknowledgement, responses(
    (status = 200, description = "It is recorded", body = Job),
))]
pub(super) async fn acknowledge_job(
    State(service): State<Service>,
    Id { id }: Id,
    key: Key,
    Body(Acknowledgement { delivered }): Body<Acknowledgement>,
) -> Result<Json<Job>> {
    let job = service.jobs.get(id).await?;
    commands::session(&service, &job.id, key).await?.acknowledge(delivered).await?;
    Ok(Json(service.jobs.get(job.id).await?))
}
