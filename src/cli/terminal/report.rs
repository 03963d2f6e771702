//! Telling the user how a tree ended, or why it is paused.

use std::io::{self, IsTerminal};
use std::path::Path;

use homing::{Outcome, RequestKind, SessionId, Snapshot, Status};
use homing_runtime::hints::{PauseCause, how_to_give_result};
use homing_runtime::{HigherCap, ParkedCall};
use homing_tools::Preview;
use homing_workspace::{is_question, needed_app, subtree, waits_for_timer};
use serde_json::json;

use super::{format, note, print};
use crate::cli::advice::{after_ending, resume_command};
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
    let Some(outcome) = outcome else {
        explain_pause(global, snapshot)?;
        return Err(Failure::silent(Exit::Paused));
    };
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
    if let Some(advice) = after_ending(global, snapshot, id) {
        message += &format!("\n{advice}");
    }
    Err(Failure::failed(message))
}

/// Says why each session is paused, and how to go on.
pub(crate) fn explain_pause(global: &Global, snapshot: &Snapshot) -> Result<(), Failure> {
    const SHOWN: usize = 10;
    let root = snapshot.root().id;
    let causes = PauseCause::all(snapshot);
    for PauseCause { reason, first, others } in causes.iter().take(SHOWN) {
        let reason = format::one_line(reason, 1000);
        match others {
            0 => note(format_args!("{first} is paused because {reason}")),
            _ => note(format_args!("{first} and {others} more are paused because {reason}")),
        }
    }
    let calls = ParkedCall::under(snapshot, &root)?;
    for call in calls.iter().take(SHOWN) {
        explain_call(global, call);
    }
    let hidden = causes.len().saturating_sub(SHOWN) + calls.len().saturating_sub(SHOWN);
    if hidden > 0 {
        note(format_args!("and {hidden} more"));
    }
    if waits_only_for_results(snapshot) {
        return Ok(());
    }
    let resume = resume_command(global, snapshot, &root);
    let all = how_to_allow(&calls);
    let cap = HigherCap::for_tree(snapshot);
    let lead = if cap.is_some() { "To spend more," } else { "Then" };
    let timeout = cap.map(|cap| cap.timeout_warning()).unwrap_or_default();
    match needed_app(snapshot).filter(|_| lead == "Then") {
        Some(app) => note(format_args!(
            "It then goes on in {}, so start that if it has stopped.",
            format::one_line(&app, 300)
        )),
        None => note(format_args!("{lead} go on with `{resume}`.{all}{timeout}")),
    }
    Ok(())
}

/// What `--allow` would do for these calls, as sentences to append.
fn how_to_allow(calls: &[ParkedCall]) -> String {
    let needs_approval = |call: &ParkedCall| call.request.kind == RequestKind::Approval;
    let mut advice = String::new();
    if calls.iter().any(needs_approval) {
        advice += " With `--allow TOOL`, that approves every call of the tool, now and later.";
    }
    if calls.iter().any(|call| needs_approval(call) && call.request.tool == "shell") {
        advice += " A rule such as `--allow 'shell(pytest *)'` approves one command only; each \
                   command of a line needs its own, `cd` and `tail` too.";
    }
    advice
}

fn explain_call(global: &Global, call: &ParkedCall) {
    let ParkedCall { session, request, .. } = call;
    let command = |verb: &str| global.command_line(&format!("{verb} {session} {}", request.id));
    if is_question(request) {
        let question = request.arguments["question"].as_str().unwrap_or_default();
        note(format_args!("{session} asks: {}", format::one_line(question, 1000)));
        let answer = global.command_line(&format!("answer {session} TEXT"));
        return note(format_args!("  Answer with `{answer}`."));
    }
    let (need, answer) = match request.kind {
        RequestKind::Approval => {
            ("approval", format!("Answer with `{}` or `{}`.", command("approve"), command("deny")))
        }
        _ => ("the result", how_to_give_result(call)),
    };
    note(format_args!(
        "{session} is paused for {need} of {}",
        format::one_line(&request.tool, 100)
    ));
    let what = match Preview::of_call(&request.tool, &request.arguments) {
        Some(edit) => format!(
            "{}; `{}` shows the diff",
            edit.path,
            global.command_line(&format!("approvals {session}"))
        ),
        None => request.arguments.to_string(),
    };
    note(format_args!("  {}", format::one_line(&what, 300)));
    note(format_args!("  {answer}"));
}

/// Whether `resume` would do nothing, since all that the tree lacks is external tools' results.
pub(crate) fn waits_only_for_results(snapshot: &Snapshot) -> bool {
    let calls: Vec<_> = snapshot.sessions().flat_map(|session| session.requests).collect();
    snapshot.needs_person()
        && !calls.is_empty()
        && calls.iter().all(|call| call.kind == RequestKind::Result && !is_question(call))
        && PauseCause::all(snapshot).is_empty()
}

/// Says which app the tree needs, if the command cannot run it, and returns whether it did.
pub(crate) fn note_needed_app(snapshot: &Snapshot) -> bool {
    let Some(app) = needed_app(snapshot) else { return false };
    let app = format::one_line(&app, 300);
    note(format_args!(
        "{} is run only by {app}. It goes on while that runs, so start it if it has stopped.",
        snapshot.root().id
    ));
    true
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
    if waits_only_for_results(snapshot) {
        return explain_pause(global, snapshot);
    }
    if !snapshot.is_owned().await? && note_needed_app(snapshot) {
        return Ok(());
    }
    // The command runs only the trees of workspaces, and their scope is a path.
    if !Path::new(snapshot.scope()).is_absolute() {
        if !snapshot.is_owned().await? {
            note(format_args!(
                "{} belongs to a program that embeds Homing, and goes on only while that runs.",
                root.id
            ));
        }
        return Ok(());
    }
    let resume = resume_command(global, snapshot, &root.id);
    let cap = HigherCap::for_tree(snapshot);
    let timeout = cap.map(|cap| cap.timeout_warning()).unwrap_or_default();
    let state = if cap.is_some() {
        "This tree has spent its budget"
    } else if waits_for_timer(snapshot) {
        note(format_args!(
            "It waits for a timer. The process that ran it, or `homing serve`, will wake it. If neither is still there, use `{resume}`."
        ));
        return Ok(());
    } else if !snapshot.is_owned().await? {
        "No process owns this unfinished tree now"
    } else {
        return Ok(());
    };
    match snapshot.host().await? {
        Some(host) => note(format_args!(
            "{state}, and it is pinned to the host {host:?}. Go on there with `{resume}`.{timeout}"
        )),
        None => note(format_args!("{state}. Go on with `{resume}`.{timeout}")),
    }
    Ok(())
}
