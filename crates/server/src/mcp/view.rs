//! What a model is shown: projections of the runtime's views, with empty fields left out, long texts
//! cut and the next step named.

use std::collections::BTreeMap;

use homing_runtime::{
    Collected, Job, JobLimits, JobPage, JobSummary, Outcome, Overview, Review, SessionId, Status,
    Usage,
};
use rmcp::model::CallToolResult;
use serde::Serialize;
use serde_json::{Value, json};

use super::next_step;
use crate::AgentInfo;

/// Bytes of an output in one answer. Editors cut or refuse much longer tool results.
pub(super) const PAGE: usize = 32 << 10;

/// Runs in one list.
pub(super) const LISTED: usize = 30;

/// A part of an output.
#[derive(Serialize)]
struct OutputPage<'a> {
    output: &'a str,
    #[serde(flatten)]
    rest: Option<Rest>,
}

/// How to read on in an output that was cut.
#[derive(Serialize)]
struct Rest {
    next_offset: usize,
    output_bytes: usize,
    next_step: &'static str,
}

impl<'a> OutputPage<'a> {
    fn of(text: &'a str, offset: usize, max: usize) -> Self {
        let start = text.floor_char_boundary(offset);
        let end = text.floor_char_boundary(start + max);
        let rest = (end < text.len()).then_some(Rest {
            next_offset: end,
            output_bytes: text.len(),
            next_step: "The output is cut. Read on with check_run and offset=next_offset.",
        });
        Self { output: &text[start..end], rest }
    }
}

#[derive(Serialize)]
pub(super) struct RunView<'a> {
    id: &'a SessionId,
    agent: &'a str,
    assignment: u32,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    turns: u64,
    elapsed_ms: u64,
    usage: Usage,
    #[serde(skip_serializing_if = "JobLimits::is_empty")]
    limits: JobLimits,
    /// Only an unfinished run has this, and only a finished one has a page with a step of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_step: Option<String>,
    #[serde(flatten)]
    page: Option<OutputPage<'a>>,
}

impl<'a> RunView<'a> {
    pub(super) fn of(job: &'a Job, offset: usize) -> Self {
        Self {
            id: &job.id,
            agent: &job.agent,
            assignment: job.assignment,
            status: job.status,
            error: job.error.as_deref(),
            turns: job.turns,
            elapsed_ms: job.elapsed_ms,
            usage: job.usage,
            limits: job.limits,
            next_step: job.finished.is_none().then(|| next_step::of(job)),
            page: job.output.as_deref().map(|text| OutputPage::of(text, offset, PAGE)),
        }
    }
}

#[derive(Serialize)]
pub(super) struct OutcomeView<'a> {
    id: &'a SessionId,
    assignment: u32,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    review: Option<Review>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    details: &'a BTreeMap<String, Value>,
    #[serde(flatten)]
    page: Option<OutputPage<'a>>,
}

impl<'a> OutcomeView<'a> {
    pub(super) fn of(outcome: &'a Outcome, offset: usize, max: usize) -> Self {
        Self {
            id: &outcome.session,
            assignment: outcome.assignment,
            status: outcome.status,
            error: outcome.error(),
            review: outcome.review,
            details: &outcome.details,
            page: outcome.output.as_deref().map(|text| OutputPage::of(text, offset, max)),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Collection<'a> {
    outcomes: Vec<OutcomeView<'a>>,
    cursor: &'a str,
    more: bool,
    unfinished: usize,
    needs_user: Vec<StuckRun<'a>>,
}

/// A run that goes no further, in part or at all, until the user acts.
#[derive(Serialize)]
struct StuckRun<'a> {
    id: &'a SessionId,
    next_step: String,
}

impl<'a> Collection<'a> {
    pub(super) fn of(page: &'a Collected, overview: &'a Overview) -> Self {
        let bytes_each = PAGE / page.outcomes.len().max(1);
        let outcomes = page.outcomes.iter().map(|outcome| OutcomeView::of(outcome, 0, bytes_each));
        let stuck = |job: &'a Job| StuckRun { id: &job.id, next_step: next_step::of(job) };
        Self {
            outcomes: outcomes.collect(),
            cursor: &page.cursor,
            more: page.more,
            unfinished: overview.unfinished,
            needs_user: overview.needing_person.iter().map(stuck).collect(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct RunList<'a> {
    runs: Vec<ListedRun<'a>>,
    next: Option<&'a str>,
}

#[derive(Serialize)]
struct ListedRun<'a> {
    id: &'a SessionId,
    agent: &'a str,
    task: &'a str,
    status: Status,
    blocked: bool,
    /// As a date, which a model reads better than milliseconds.
    created: String,
}

impl<'a> RunList<'a> {
    pub(super) fn of(page: &'a JobPage) -> Self {
        let runs = page.jobs.iter().map(|JobSummary { job, task, .. }| ListedRun {
            id: &job.id,
            agent: &job.agent,
            task,
            status: job.status,
            blocked: job.blocked,
            created: job.created.to_string(),
        });
        Self { runs: runs.collect(), next: page.next.as_deref() }
    }
}

#[derive(Serialize)]
pub(super) struct AgentList<'a> {
    agents: Vec<ListedAgent<'a>>,
}

#[derive(Serialize)]
struct ListedAgent<'a> {
    name: &'a str,
    description: &'a str,
}

impl<'a> AgentList<'a> {
    pub(super) fn of(agents: &'a [AgentInfo]) -> Self {
        let agents = agents
            .iter()
            .map(|AgentInfo { name, description, .. }| ListedAgent { name, description });
        Self { agents: agents.collect() }
    }
}

/// The result of `run_agent`, which is an error if the run did not do its task.
pub(super) fn result(view: impl Serialize, status: Status) -> CallToolResult {
    if status.is_finished() && status != Status::Completed {
        return CallToolResult::structured_error(json!(view));
    }
    CallToolResult::structured(json!(view))
}
