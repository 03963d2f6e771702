//! What is to be done about a run that has not ended, in words.

use homing_runtime::{HigherCap, Job, RequestKind};

/// Approving a call and raising a limit are left to the user, or neither would bind the model.
pub(super) fn of(job: &Job) -> String {
    let id = &job.id;
    match job.requests.iter().find(|call| call.request.kind == RequestKind::Approval) {
        Some(call) => format!(
            "It waits for the user's approval of {}. Ask them to see `homing approvals` in the workspace, then run `homing approve {which}` or `homing deny {which}`.",
            call.request.tool,
            which = format!("{} {} --detach", call.session, call.request.id)
        ),
        None if job.blocked
            && let Some(flag) = job.higher_cap.map(flag) =>
        {
            format!(
                "It has spent its budget, and is paused. To let it spend as much again, ask the user to run `homing resume {id} {flag} --detach`."
            )
        }
        None if job.blocked => format!(
            "It is paused ({}). Ask the user to see `homing tree {id}`, then run `homing resume {id} --detach`.",
            job.reason.as_deref().unwrap_or("no reason was given")
        ),
        None => {
            "It goes on in the background. Get its outcome with check_run or collect.".to_owned()
        }
    }
}

fn flag(cap: HigherCap) -> String {
    match cap {
        HigherCap::Tokens(tokens) => format!("--max-tokens {tokens}"),
        HigherCap::Dollars(usd) => format!("--max-cost {usd:.2}"),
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
