//! The tasks extension. A task is one assignment of a job, and its id says which, so the store is
//! all the state that there is.

use std::time::Duration;

use axum::http::request::Parts;
use homing_runtime::{Error, ErrorKind, Job, Jobs, Status, Timestamp};
use rmcp::model::{DetailedTask, Task, TaskPayload, TaskStatus};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::Value;

use super::next_step;
use super::view::{self, OutcomeView};
use crate::guard::Caller;

pub(super) type Context = RequestContext<RoleServer>;

const POLL_MS: u64 = 1000;

fn protocol_error(error: Error) -> ErrorData {
    match error.kind() {
        ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::Stale => unknown(),
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}

fn unknown() -> ErrorData {
    ErrorData::invalid_params("there is no such task, or it is past `retain_completed`", None)
}

/// The task for the job's current assignment, as it is first given out.
pub(super) fn describe(jobs: &Jobs, job: &Job) -> Task {
    let updated = job.finished.unwrap_or_else(|| jobs.homing().now());
    task(jobs, job, job.assignment, updated).with_status_message(next_step::progress(job))
}

fn task(jobs: &Jobs, job: &Job, assignment: u32, updated: Timestamp) -> Task {
    let id = format!("{}:{assignment}:{}", job.id, job.incarnation);
    let mut task = Task::new(id, TaskStatus::Working, job.created.to_string(), updated.to_string());
    // It counts from creation, and retention only starts with the outcome.
    let expiry = job.finished.zip(jobs.config().retain_completed).map(|(at, age)| at.after(age));
    task.ttl_ms = expiry.map(|at| at.since(job.created).as_millis() as u64);
    task.with_poll_interval_ms(POLL_MS)
}

async fn find(jobs: &Jobs, task_id: &str) -> Result<(Job, u32), ErrorData> {
    let parts: Vec<&str> = task_id.splitn(3, ':').collect();
    let [id, assignment, incarnation] = parts[..] else { return Err(unknown()) };
    let job = jobs.wait(id, Duration::ZERO).await.map_err(protocol_error)?;
    match assignment.parse() {
        Ok(number) if (1..=job.assignment).contains(&number) && job.incarnation == incarnation => {
            Ok((job, number))
        }
        _ => Err(unknown()),
    }
}

pub(super) async fn get(jobs: &Jobs, task_id: &str) -> Result<DetailedTask, ErrorData> {
    let (job, assignment) = find(jobs, task_id).await?;
    let Some((at, outcome)) = jobs.outcome(&job, assignment).await.map_err(protocol_error)? else {
        return Ok(DetailedTask::new(describe(jobs, &job), TaskPayload::Working));
    };
    // A run that failed is a tool error, which the extension counts as a completed task.
    let result = view::result(OutcomeView::of(&outcome, 0, view::PAGE), outcome.status);
    let payload = match serde_json::to_value(result) {
        _ if outcome.status == Status::Cancelled => TaskPayload::Cancelled,
        Ok(Value::Object(result)) => TaskPayload::Completed { result },
        _ => return Err(ErrorData::internal_error("the result is not a JSON object", None)),
    };
    Ok(DetailedTask::new(task(jobs, &job, assignment, at), payload))
}

pub(super) async fn cancel(jobs: &Jobs, task_id: &str, context: &Context) -> Result<(), ErrorData> {
    match find(jobs, task_id).await? {
        (job, assignment) if assignment == job.assignment => {
            stop(jobs, &job, context).await.map_err(protocol_error)
        }
        _ => Ok(()),
    }
}

pub(super) async fn stop(jobs: &Jobs, job: &Job, context: &Context) -> Result<(), Error> {
    let mut session = jobs.homing().session(&job.id)?.in_incarnation(&job.incarnation)?;
    let over_http = context.extensions.get::<Parts>();
    if let Some(caller) = over_http.and_then(|request| request.extensions.get::<Caller>()) {
        session = session.by(&caller.name);
    }
    session.request_cancel("the MCP client cancelled it").await?;
    jobs.hand_over(&session).await
}
