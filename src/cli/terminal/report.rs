//! Telling the user how a tree ended, or why it is paused.

use std::io::{self, IsTerminal};

use homing::{Outcome, RequestKind, SessionId, Snapshot, Status};
use homing_runtime::HigherCap;
use homing_workspace::{subtree, where_to_retry};
use serde_json::json;

use super::{format, note, print};
use crate::cli::advice::resume_command;
use crate::cli::views::Report;
use crate::cli::{Exit, Failure, Global};

/// The line that `--json` prints for a tree.
pub(crate) fn json_line(
    snapshot: &Snapshot,
    id: &SessionId,
    status: Status,
    outcome: Option<&Outcome>,
) -> serde_json::Value {
    if let Some(outcome) = outcome {
        return json!(Report::finished(outcome, snapshot.usage()));
    }
    let paused =
        subtree(snapshot, id).into_iter().filter(|session| session.status == Status::Paused);
    let reasons: Vec<_> =
        paused.map(|s| format!("{} is paused {}", s.id, pause_reason(&s))).collect();
    let error = (status == Status::Paused).then(|| reasons.join("; "));
    json!(Report::unfinished(id, status, error, snapshot.usage()))
}

fn pause_reason(session: &homing::SessionView) -> String {
    let reason = session.reason.as_deref().unwrap_or_default();
    if session.requests.is_empty() { format!("because {reason}") } else { reason.to_owned() }
}

pub(crate) fn report(
    global: &Global,
    snapshot: &Snapshot,
    id: &SessionId,
    outcome: Option<Outcome>,
) -> Result<(), Failure> {
    let global = &global.advising_on(snapshot);
    let status = outcome.as_ref().map_or(Status::Paused, |outcome| outcome.status);
    if global.json {
        print(json_line(snapshot, id, status, outcome.as_ref()))?;
    }
    let Some(outcome) = outcome else { return Err(explain_pause(global, snapshot)) };
    if let Some(output) = outcome.output.as_deref().filter(|_| !global.json) {
        if io::stdout().is_terminal() { print(format::block(output)) } else { print(output) }?;
        for (name, value) in &outcome.details {
            note(format::one_line(&format!("{name}: {value}"), 1000));
        }
        if outcome.review == Some(homing::Review::Unverified) {
            note("warning: the guardian did not approve this answer; it is unverified");
        }
    }
    let Some(error) = outcome.error() else { return Ok(()) };
    let mut message = format!("{id} ended as {status}: {}", format::block(&error));
    if let Some(top) = where_to_retry(snapshot, id) {
        let retry = global.command_line(&format!("resume {top} --retry-failed"));
        message += &format!("\nTry again with `{retry}`.");
    }
    Err(Failure::failed(message))
}

fn explain_pause(global: &Global, snapshot: &Snapshot) -> Failure {
    const SHOWN: usize = 10;
    let paused: Vec<_> =
        snapshot.sessions().filter(|session| session.status == Status::Paused).collect();
    for session in paused.iter().take(SHOWN) {
        note(format_args!(
            "{} is paused {}",
            session.id,
            format::one_line(&pause_reason(session), 1000)
        ));
        for request in
            session.requests.iter().filter(|request| request.kind == RequestKind::Approval)
        {
            note(format_args!("  {}", format::one_line(&request.arguments.to_string(), 300)));
            let command =
                |verb: &str| global.command_line(&format!("{verb} {} {}", session.id, request.id));
            note(format_args!("  Answer with `{}` or `{}`.", command("approve"), command("deny")));
        }
    }
    if paused.len() > SHOWN {
        note(format_args!("and {} more", paused.len() - SHOWN));
    }
    let resume = resume_command(global, snapshot, &snapshot.root().id);
    let mut requests = paused.iter().flat_map(|session| &session.requests);
    let all = match requests.any(|request| request.kind == RequestKind::Approval) {
        true => " With `--allow TOOL`, that approves every call of the tool, now and later.",
        false => "",
    };
    let lead = if HigherCap::for_tree(snapshot).is_some() { "To spend more," } else { "Then" };
    note(format_args!("{lead} go on with `{resume}`.{all}"));
    Failure::silent(Exit::Paused)
}

/// Tells a reader what the tree needs, if it will not go on by itself.
pub(crate) async fn note_next_step(
    global: &Global,
    snapshot: &mut Snapshot,
) -> Result<(), Failure> {
    let root = snapshot.root();
    if root.status.is_finished() {
        return Ok(());
    }
    let resume = resume_command(global, snapshot, &root.id);
    let state = if HigherCap::for_tree(snapshot).is_some() {
        "This tree has spent its budget"
    } else if !snapshot.is_owned().await? {
        "No process owns this unfinished tree now"
    } else {
        return Ok(());
    };
    match snapshot.host().await? {
        Some(host) => note(format_args!(
            "{state}, and it is pinned to the host {host:?}. Go on there with `{resume}`."
        )),
        None => note(format_args!("{state}. Go on with `{resume}`.")),
    }
    Ok(())
}
