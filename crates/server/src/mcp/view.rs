//! What a model is shown of a run: little, with long texts cut and the next step named.

use homing_runtime::{Job, Outcome, RequestKind, Status};
use rmcp::model::CallToolResult;
use serde_json::{Value, json};

/// Bytes of an output in one answer. Editors cut or refuse much longer tool results.
pub(super) const PAGE: usize = 32 << 10;

/// Sets `output` to a page of the text, and says where the next begins.
fn with_output(mut view: Value, output: Option<&str>, offset: usize, max: usize) -> Value {
    if let Some(text) = output {
        let start = text.floor_char_boundary(offset);
        let end = text.floor_char_boundary(start + max);
        view["output"] = text[start..end].into();
        if end < text.len() {
            (view["next_offset"], view["output_bytes"]) = (end.into(), text.len().into());
            view["next_step"] =
                "The output is cut. Read on with check_run and offset=next_offset.".into();
        }
    }
    if let Some(fields) = view.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    view
}

pub(super) fn job(job: &Job, offset: usize) -> Value {
    let view = json!({
        "id": job.id,
        "agent": job.agent,
        "assignment": job.assignment,
        "status": job.status,
        "error": job.error,
        "turns": job.turns,
        "elapsed_ms": job.elapsed_ms,
        "usage": job.usage,
        "next_step": job.finished.is_none().then(|| next_step(job)),
    });
    with_output(view, job.output.as_deref(), offset, PAGE)
}

pub(super) fn outcome(outcome: &Outcome, offset: usize, max: usize) -> Value {
    let view = json!({
        "id": outcome.session,
        "assignment": outcome.assignment,
        "status": outcome.status,
        "error": outcome.error(),
        "review": outcome.review,
        "details": Some(&outcome.details).filter(|details| !details.is_empty()),
    });
    with_output(view, outcome.output.as_deref(), offset, max)
}

/// A run that goes no further, in part or at all, until the user acts.
pub(super) fn stuck(job: &Job) -> Option<Value> {
    let is_stuck = job.blocked || !job.requests.is_empty();
    is_stuck.then(|| json!({"id": job.id, "next_step": next_step(job)}))
}

/// The result of `run_agent`, which is an error if the run did not do its task.
pub(super) fn result(view: Value, status: Status) -> CallToolResult {
    if status.is_finished() && status != Status::Completed {
        return CallToolResult::structured_error(view);
    }
    CallToolResult::structured(view)
}

/// Approving is left to the user: a model that could do it would need no leave at all.
fn next_step(job: &Job) -> String {
    let id = &job.id;
    match job.requests.iter().find(|call| call.request.kind == RequestKind::Approval) {
        Some(call) => format!(
            "It waits for the user's approval of {}. Ask them to see `homing approvals` in the workspace, then run `homing approve {which}` or `homing deny {which}`.",
            call.request.tool,
            which = format!("{} {} --detach", call.session, call.request.id)
        ),
        None if job.blocked => format!(
            "It is paused ({}). Ask the user to see `homing tree {id}`, then run `homing resume {id} --detach`.",
            job.reason.as_deref().unwrap_or("no reason was given")
        ),
        None => {
            "It goes on in the background. Get its outcome with check_run or collect.".to_owned()
        }
    }
}

/// One line, for people.
pub(super) fn progress(job: &Job) -> String {
    if job.blocked {
        return next_step(job);
    }
    let (reason, tokens) = (job.reason.as_deref(), job.usage.total_tokens());
    let status =
        reason.map_or_else(|| job.status.to_string(), |why| format!("{} {why}", job.status));
    format!("{status}; sessions: {}, turns: {}, tokens: {tokens}", job.sessions, job.turns)
}
