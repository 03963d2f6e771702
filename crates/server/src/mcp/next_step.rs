//! What is to be done about a run that has not ended, in words.

use std::path::Path;

use homing_runtime::hints::{how_to_give_result, is_question, shell_word};
use homing_runtime::{Job, RequestKind};

/// Approving a call and raising a limit are left to the user, or neither would bind the model.
pub(super) fn of(job: &Job) -> String {
    let id = &job.id;
    let homing = program(job);
    let waiting = |kind| job.requests.iter().find(|call| call.request.kind == kind);
    if let Some(call) = waiting(RequestKind::Approval) {
        return format!(
            "It waits for the user's approval of {}. Ask them to see `{homing} approvals` in the workspace, then run `{homing} approve {which}` or `{homing} deny {which}`.",
            call.request.tool,
            which = format!("{} {} --detach", call.session, call.request.id)
        );
    }
    if let Some(call) = job.requests.iter().find(|call| is_question(&call.request)) {
        return format!(
            "A child has a question for the user. Ask them to see `{homing} approvals` in the workspace, then run `{homing} answer {} TEXT --detach`.",
            call.session
        );
    }
    if let Some(cap) = job.higher_cap.filter(|_| job.blocked) {
        return format!(
            "It has spent its budget, and is paused. To let it spend as much again, ask the user to run `{homing} resume {id} {} --detach`.{}",
            cap.flags(),
            cap.timeout_warning()
        );
    }
    if let Some(reason) = &job.blocked_reason {
        return format!(
            "It is paused ({reason}). Ask the user to see `{homing} tree {id}`, then run `{homing} resume {id} --detach`."
        );
    }
    match waiting(RequestKind::Result) {
        Some(call) => format!(
            "It waits for the result of {}, which the user's own program runs. Tell the user: {}",
            call.request.tool,
            how_to_give_result(call)
        ),
        None => {
            "It goes on in the background. Get its outcome with check_run or collect.".to_owned()
        }
    }
}

/// The start of a command for the job, with its config file if this machine still has that.
fn program(job: &Job) -> String {
    match job.config_file.as_deref().filter(|file| Path::new(file).is_file()) {
        Some(file) => format!("homing --config {}", shell_word(file)),
        None => "homing".to_owned(),
    }
}

/// One line, for people.
pub(super) fn progress(job: &Job) -> String {
    if job.blocked {
        return of(job);
    }
    let reason = job.reason.as_deref();
    let tokens = job.usage.total_tokens();
    let status =
        reason.map_or_else(|| job.status.to_string(), |why| format!("{} {why}", job.status));
    format!("{status}; sessions: {}, turns: {}, tokens: {tokens}", job.sessions, job.turns)
}
