//! Commands to a session. Each is answered once it is durable, whoever owns the tree.

use axum::extract::State;
use axum::{Extension, Json};
use homing_runtime::{Decision, JobLimits, ResumeOptions, Session, SessionId};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::extract::{Body, Id, Key};
use crate::Service;
use crate::guard::Caller;
use crate::problem::{Problem, Result};

const MAX_REASON: usize = 4096;

/// Proof that a command is durable.
#[derive(Serialize, ToSchema)]
pub(super) struct Receipt {
    #[schema(value_type = String)]
    session: SessionId,
    /// The number of the envelope that it delivered, if it delivered one.
    seq: Option<u64>,
}

pub(super) async fn session(service: &Service, id: &SessionId, key: Key) -> Result<Session> {
    Ok(keyed(service.jobs.session(id).await?, key))
}

fn keyed(session: Session, key: Key) -> Session {
    key.key.map(|key| session.with_key(key)).unwrap_or(session)
}

fn done(session: SessionId) -> Result<Json<Receipt>> {
    Ok(Json(Receipt { session, seq: None }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Message {
    #[schema(min_length = 1)]
    text: String,
}

/// Send a message
///
/// A finished session starts a new assignment for it.
#[utoipa::path(post, path = "/v1/sessions/{id}/send", params(Id, Key), request_body = Message, responses(
    (status = 200, description = "It is in the inbox", body = Receipt),
))]
pub(super) async fn send(
    State(service): State<Service>,
    Id { id }: Id,
    key: Key,
    Body(message): Body<Message>,
) -> Result<Json<Receipt>> {
    let receipt = keyed(service.jobs.recipient(&id).await?, key).send(message.text).await?;
    Ok(Json(Receipt { session: id, seq: receipt.seq }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cancel {
    /// Goes into the outcome.
    #[schema(max_length = 4096)]
    reason: Option<String>,
}

/// Cancel a session and its descendants
///
/// The session is `finalizing` until everything has stopped. A finished one stays as it is.
#[utoipa::path(post, path = "/v1/sessions/{id}/cancel", params(Id, Key), request_body = Cancel, responses(
    (status = 200, description = "The cancel is recorded", body = Receipt),
))]
pub(super) async fn cancel(
    State(service): State<Service>,
    Extension(caller): Extension<Caller>,
    Id { id }: Id,
    key: Key,
    Body(Cancel { reason }): Body<Cancel>,
) -> Result<Json<Receipt>> {
    let reason = reason.unwrap_or_else(|| "it was cancelled".to_owned());
    if reason.chars().count() > MAX_REASON {
        return Err(Problem::invalid(format!("a reason has at most {MAX_REASON} characters")));
    }
    session(&service, &id, key).await?.by(caller.name).request_cancel(reason).await?;
    done(id)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Resume {
    /// Also gives each failed session a new assignment in which to try again.
    #[serde(default)]
    retry_failed: bool,
    /// Dollars that the whole job may spend before it pauses. At most the server's own limit.
    #[schema(exclusive_minimum = 0)]
    max_cost_usd: Option<f64>,
    /// Tokens that the whole job may spend before it pauses. At most the server's own limit.
    #[schema(minimum = 1)]
    max_tokens: Option<u64>,
    /// How long the job may take from now. In all, at most the server's own limit.
    #[schema(minimum = 1)]
    timeout_seconds: Option<u32>,
}

/// Lift the pauses of a session and its descendants
///
/// Limits that are given are stored with the job first. A retry gets 409 if nothing can go on.
#[utoipa::path(post, path = "/v1/sessions/{id}/resume", params(Id, Key), request_body = Resume, responses(
    (status = 200, description = "Those that need no decision are lifted", body = Receipt),
))]
pub(super) async fn resume(
    State(service): State<Service>,
    Id { id }: Id,
    Key { key }: Key,
    Body(resume): Body<Resume>,
) -> Result<Json<Receipt>> {
    let Resume { retry_failed, max_cost_usd, max_tokens, timeout_seconds } = resume;
    let limits = JobLimits { max_cost_usd, max_tokens, timeout_seconds };
    service.jobs.resume(&id, ResumeOptions { retry_failed, limits, key }).await?;
    done(id)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Approve {
    /// The call's `id`. It may be left out where only one waits.
    request: Option<u64>,
}

/// Let a call of this session or a descendant run
#[utoipa::path(post, path = "/v1/sessions/{id}/approve", params(Id, Key), request_body = Approve, responses(
    (status = 200, description = "The decision is recorded", body = Receipt),
))]
pub(super) async fn approve(
    State(service): State<Service>,
    Extension(caller): Extension<Caller>,
    Id { id }: Id,
    key: Key,
    Body(Approve { request }): Body<Approve>,
) -> Result<Json<Receipt>> {
    session(&service, &id, key).await?.by(caller.name).decide(request, Decision::Approve).await?;
    done(id)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Deny {
    /// The call's `id`. It may be left out where only one waits.
    request: Option<u64>,
    /// What the agent is told.
    reason: Option<String>,
}

/// Refuse a call, or report that an external tool failed
#[utoipa::path(post, path = "/v1/sessions/{id}/deny", params(Id, Key), request_body = Deny, responses(
    (status = 200, description = "The decision is recorded", body = Receipt),
))]
pub(super) async fn deny(
    State(service): State<Service>,
    Extension(caller): Extension<Caller>,
    Id { id }: Id,
    key: Key,
    Body(Deny { request, reason }): Body<Deny>,
) -> Result<Json<Receipt>> {
    let decision = Decision::Deny(reason.unwrap_or_else(|| "no reason was given".to_owned()));
    session(&service, &id, key).await?.by(caller.name).decide(request, decision).await?;
    done(id)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolResult {
    /// The call's `id`. It may be left out where only one waits.
    request: Option<u64>,
    /// What the agent is given: a string as it is, anything else as JSON.
    result: Value,
}

/// Give a call of an external tool its result
#[utoipa::path(post, path = "/v1/sessions/{id}/result", params(Id, Key), request_body = ToolResult, responses(
    (status = 200, description = "The result is recorded", body = Receipt),
))]
pub(super) async fn post_result(
    State(service): State<Service>,
    Extension(caller): Extension<Caller>,
    Id { id }: Id,
    key: Key,
    Body(ToolResult { request, result }): Body<ToolResult>,
) -> Result<Json<Receipt>> {
    let decision = Decision::Result(as_text(result));
    session(&service, &id, key).await?.by(caller.name).decide(request, decision).await?;
    done(id)
}

fn as_text(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Claim {
    /// The call's `id`. It may be left out where only one waits.
    request: Option<u64>,
}

/// Claim a call of an external tool, before running it
///
/// Only the first claim succeeds. A later one gets 409, and the call may then have taken effect.
#[utoipa::path(post, path = "/v1/sessions/{id}/claim", params(Id, Key), request_body = Claim, responses(
    (status = 200, description = "The claim is recorded", body = Receipt),
))]
pub(super) async fn claim(
    State(service): State<Service>,
    Extension(caller): Extension<Caller>,
    Id { id }: Id,
    key: Key,
    Body(Claim { request }): Body<Claim>,
) -> Result<Json<Receipt>> {
    session(&service, &id, key).await?.by(caller.name).claim(request).await?;
    done(id)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Completion {
    /// Which of the child's assignments has ended. The default is its first.
    #[schema(minimum = 1)]
    assignment: Option<u32>,
    /// Its output: a string as it is, anything else as JSON.
    output: Option<Value>,
    /// Or else why it failed.
    error: Option<String>,
}

/// Report the end of an external child
///
/// Reporting the same again gives the first receipt, and another result gets 409.
#[utoipa::path(post, path = "/v1/sessions/{id}/complete", params(Id), request_body = Completion, responses(
    (status = 200, description = "The outcome is in its parent's inbox", body = Receipt),
))]
pub(super) async fn complete(
    State(service): State<Service>,
    Id { id }: Id,
    Body(Completion { assignment, output, error }): Body<Completion>,
) -> Result<Json<Receipt>> {
    let result = match (output, error) {
        (Some(output), None) => Ok(as_text(output)),
        (None, Some(error)) => Err(error),
        _ => return Err(Problem::invalid("give either `output` or `error`")),
    };
    let parent = service.jobs.session(id.parent().as_ref().unwrap_or(&id)).await?;
    if id.parent().is_none() {
        return Err(Problem::invalid(format!("`{id}` is a root; name its external child")));
    }
    let receipt = parent.complete(&id, assignment.unwrap_or(1), result).await?;
    Ok(Json(Receipt { session: id, seq: receipt.seq }))
}
