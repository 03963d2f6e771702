//! Reading sessions.

use std::ops::Range;

use axum::Json;
use axum::extract::State;
use homing_runtime::feed::Topic;
use homing_runtime::{
    Entry, InboxItem, Outcome, ParkedCall, SessionId, SessionView, Snapshot, TreeView,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::{Id, Params, limit, patience};
use crate::problem::Result;
use crate::{AgentInfo, Service};

const MAX_APPROVALS: usize = 1000;

/// A page of a transcript or an inbox ends early once it passes this size.
const PAGE_BYTES: usize = 8 << 20;
const CHUNK: usize = 16;

#[derive(Serialize, ToSchema)]
pub(super) struct Agents {
    agents: Vec<AgentInfo>,
}

/// List the agents
#[utoipa::path(get, path = "/v1/agents", responses(
    (status = 200, description = "As they were when the server started", body = Agents),
))]
pub(super) async fn list_agents(State(service): State<Service>) -> Json<Agents> {
    Json(Agents { agents: service.agents.to_vec() })
}

#[derive(Serialize, ToSchema)]
pub(super) struct Approvals {
    requests: Vec<ParkedCall>,
    /// Across all jobs only: gives the calls after these, now or later.
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
    /// Across all jobs only: whether further calls wait already.
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct ApprovalPaging {
    /// As an earlier page gave it.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 1000)]
    limit: Option<usize>,
    /// Waits this long, and at most `reply_deadline`, for the page to have something.
    wait_seconds: Option<u32>,
}

/// List the calls that wait for an approval or a result, across all jobs
#[utoipa::path(get, path = "/v1/approvals", params(ApprovalPaging), responses(
    (status = 200, description = "The calls after the cursor, the oldest first", body = Approvals),
))]
pub(super) async fn list_approvals(
    State(service): State<Service>,
    Params(paging): Params<ApprovalPaging>,
) -> Result<Json<Approvals>> {
    let limit = limit(paging.limit, MAX_APPROVALS, MAX_APPROVALS)?;
    let cursor = paging.cursor.as_deref();
    service.jobs.await_feed(Topic::Requests, cursor, patience(paging.wait_seconds)).await?;
    let page = service.jobs.waiting_calls(cursor, limit).await?;
    Ok(Json(Approvals {
        requests: page.requests,
        cursor: Some(page.cursor),
        more: Some(page.more),
    }))
}

/// List the calls of a session and its descendants that wait for an approval or a result
#[utoipa::path(get, path = "/v1/sessions/{id}/approvals", params(Id), responses(
    (status = 200, description = "All of them", body = Approvals),
))]
pub(super) async fn get_approvals(
    State(service): State<Service>,
    Id { id }: Id,
) -> Result<Json<Approvals>> {
    let mut requests = service.jobs.get(id.root()).await?.requests;
    requests.retain(|call| call.session.is_within(&id));
    if requests.is_empty() && id.parent().is_some() {
        service.jobs.snapshot(&id).await?;
    }
    Ok(Json(Approvals { requests, cursor: None, more: None }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct SessionDetail {
    session: SessionView,
    /// Its first message.
    task: String,
    /// The outcome of its current assignment.
    outcome: Option<Outcome>,
}

/// Read a session, with its task and outcome
#[utoipa::path(get, path = "/v1/sessions/{id}", params(Id), responses(
    (status = 200, description = "The session", body = SessionDetail),
))]
pub(super) async fn get_session(
    State(service): State<Service>,
    Id { id }: Id,
) -> Result<Json<SessionDetail>> {
    let mut snapshot = service.jobs.snapshot(&id).await?;
    let task = snapshot.task(&id).await?;
    let outcome = snapshot.outcome(&id).await?;
    Ok(Json(SessionDetail { session: snapshot.session(&id)?, task, outcome }))
}

/// Read a session and its descendants
#[utoipa::path(get, path = "/v1/sessions/{id}/tree", params(Id), responses(
    (status = 200, description = "The subtree", body = TreeView),
))]
pub(super) async fn get_tree(
    State(service): State<Service>,
    Id { id }: Id,
) -> Result<Json<TreeView>> {
    let mut snapshot = service.jobs.snapshot(&id).await?;
    Ok(Json(TreeView::read(&mut snapshot, &id).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Window {
    /// How many to skip.
    offset: Option<u32>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

impl Window {
    /// Reads the window a little at a time, since one item can be megabytes long. Returns the
    /// items, and the offset after them.
    async fn read<T: Serialize, S>(&self, source: &mut S) -> Result<(Vec<T>, usize)>
    where
        S: Source<T>,
    {
        let start = self.offset.unwrap_or(0) as usize;
        let end = start + limit(self.limit, 100, 1000)?;
        let mut items = Vec::new();
        let mut bytes = 0;
        while start + items.len() < end && bytes < PAGE_BYTES {
            let at = start + items.len();
            let chunk = source.read(at..end.min(at + CHUNK)).await?;
            if chunk.is_empty() {
                break;
            }
            bytes += serde_json::to_vec(&chunk).map_or(0, |json| json.len());
            items.extend(chunk);
        }
        let next = start + items.len();
        Ok((items, next))
    }
}

trait Source<T> {
    fn read(&mut self, range: Range<usize>) -> impl Future<Output = Result<Vec<T>>> + Send;
}

impl Source<Entry> for (Snapshot, &SessionId) {
    async fn read(&mut self, range: Range<usize>) -> Result<Vec<Entry>> {
        Ok(self.0.transcript(self.1, range).await?)
    }
}

impl Source<InboxItem> for (Snapshot, &SessionId) {
    async fn read(&mut self, range: Range<usize>) -> Result<Vec<InboxItem>> {
        // Envelopes are numbered from 1.
        Ok(self.0.inbox(self.1, range.start as u64 + 1..range.end as u64 + 1).await?.envelopes)
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Transcript {
    entries: Vec<Entry>,
    /// How many there are in all.
    total: usize,
    /// The offset of the next page, if there is one.
    next: Option<usize>,
}

/// Read a session's transcript
#[utoipa::path(get, path = "/v1/sessions/{id}/transcript", params(Id, Window), responses(
    (status = 200, description = "A page, the oldest first", body = Transcript),
))]
pub(super) async fn get_transcript(
    State(service): State<Service>,
    Id { id }: Id,
    Params(window): Params<Window>,
) -> Result<Json<Transcript>> {
    let snapshot = service.jobs.snapshot(&id).await?;
    let total = snapshot.session(&id)?.entries;
    let (entries, next) = window.read(&mut (snapshot, &id)).await?;
    Ok(Json(Transcript { entries, total, next: (next < total).then_some(next) }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Inbox {
    envelopes: Vec<InboxItem>,
    /// How many have been delivered in all.
    total: usize,
    /// The offset of the next page, if there is one.
    next: Option<usize>,
}

/// Read a session's envelopes: admitted, pending and fenced
#[utoipa::path(get, path = "/v1/sessions/{id}/inbox", params(Id, Window), responses(
    (status = 200, description = "A page, in order of delivery", body = Inbox),
))]
pub(super) async fn get_inbox(
    State(service): State<Service>,
    Id { id }: Id,
    Params(window): Params<Window>,
) -> Result<Json<Inbox>> {
    let mut snapshot = service.jobs.snapshot(&id).await?;
    let total = snapshot.inbox(&id, 0..0).await?.delivered as usize;
    let (envelopes, next) = window.read(&mut (snapshot, &id)).await?;
    Ok(Json(Inbox { envelopes, total, next: (next < total).then_some(next) }))
}
