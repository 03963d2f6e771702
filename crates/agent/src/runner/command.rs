//! Command agents: a program is the child, its output the outcome and its exit code the status.

use homing_runtime::{Activity, EnvelopeKind, RunError};
use serde_json::json;

use super::clip::clip;
use super::each;
use super::item::{Item, Source};
use super::template::{CommandTemplate, TASK_PLACEHOLDER};
use super::work::{TOOLS, Work};
use crate::model::{Block, Message, ToolCall};
use crate::tool::ToolError;

const INTERRUPTED: &str = "the command was interrupted, and its outcome is unknown; it is not marked repeatable, so it was not run again";

/// Each run of the command is a turn with one call, so the runtime's rule for calls with side
/// effects is what keeps it from running twice.
pub(super) async fn run(
    mut work: Work<'_>,
    argv: &[String],
    repeatable: bool,
) -> Result<(), RunError> {
    loop {
        if let Some(call) = work.run.open_calls().first().map(|call| call.id.clone()) {
            execute(&mut work, argv, &call, repeatable).await?;
            // Not after a safe point, where `max_turns` could fail work that is done.
            if is_checked(&work) && !work.run.is_over() {
                answer(&mut work).await?;
            }
        }
        if !work.run.safe_point().await? {
            return Ok(());
        }
        let prefix = format!("command-{}-", work.run.assignment().number());
        if work.run.history().iter().any(|item| is_lost(item, &prefix)) {
            return Err(RunError::fail(INTERRUPTED));
        }
        if !answer(&mut work).await? {
            let id = format!("{prefix}{}", work.run.turns() + 1);
            let arguments = json!({"argv": argv}).to_string();
            let call = ToolCall { id: id.clone(), name: "command".to_owned(), arguments };
            let mut step = work.run.step(Item::assistant(vec![Block::Call(call)]));
            step.call(id).open_resource(TOOLS).commit().await?;
        }
    }
}

/// Whether a check or a guardian stands between the command's output and its outcome.
fn is_checked(work: &Work<'_>) -> bool {
    work.spec.verify.is_some() || work.spec.definition.guardian.is_some()
}

/// Puts the command's output forward as the answer, if that is the latest entry, and says so.
async fn answer(work: &mut Work<'_>) -> Result<bool, RunError> {
    let Some(Message::Result(result)) = work.run.history().last().map(Item::message) else {
        return Ok(false);
    };
    let conclusion = work.conclude(result.text.clone(), None).await?;
    let mut step = work.run.record();
    conclusion.record(&mut step, None);
    step.commit().await?;
    Ok(true)
}

/// Mail that came meanwhile does not hide a lost run. A later assignment has another prefix.
fn is_lost(item: &Item, prefix: &str) -> bool {
    matches!((&item.source, &item.message), (Source::Lost, Message::Result(result)) if result.call.starts_with(prefix))
}

/// The latest requests that arrived together, and what a check or a guardian has said since.
fn task_and_feedback(history: &[Item]) -> (String, Option<String>) {
    let end = history.iter().rposition(|item| item.request().is_some()).map_or(0, |at| at + 1);
    let start = history[..end].iter().rposition(|item| item.blocks().is_some()).unwrap_or(0);
    let requests: Vec<&str> = history[start..end].iter().filter_map(Item::request).collect();
    let feedback = history[end..].iter().rev().find_map(|item| match &item.source {
        Source::Reminder(text) => Some(text.clone()),
        Source::Mail(mail) if mail.kind == EnvelopeKind::Outcome => Some(mail.text.clone()),
        _ => None,
    });
    (requests.join("\n\n"), feedback)
}

async fn execute(
    work: &mut Work<'_>,
    argv: &[String],
    call: &str,
    repeatable: bool,
) -> Result<(), RunError> {
    let (task, feedback) = task_and_feedback(work.run.history());
    let (argv, mark) = match &work.spec.item_command {
        Some(command) => (command.as_slice(), each::MARK),
        None => (argv, TASK_PLACEHOLDER),
    };
    let stdin = match feedback {
        feedback if argv.iter().any(|word| word.contains(mark)) => feedback,
        Some(feedback) => Some(format!("{task}\n\n{feedback}")),
        None => Some(task.clone()),
    };
    let headline = argv.join(" ").replace(mark, &task);
    let filled = CommandTemplate::new(argv, mark).fill(&task);
    let argv = match filled {
        Ok(argv) => argv,
        Err(unfillable) => return fail(work, call, unfillable.to_string(), None).await,
    };
    let name = argv.first().cloned().unwrap_or_default();
    // Before the start is committed, so that a shortage or a crash leaves the command unstarted.
    let program = match work.prepare(argv, stdin, Some(&task), false).await {
        Ok(program) => program,
        Err(ToolError::Model(cause)) => return fail(work, call, cause, None).await,
        Err(error) => return Err(error.into()),
    };
    if !repeatable {
        work.run.record().start_call(call).commit().await?;
    }
    work.run.reporter().report(Activity::Tool(headline));
    let finished = program.start().await;
    let output = finished.stdout.trim_end().to_owned();
    if let Some(failure) = finished.failure {
        let cause = format!("`{name}` {failure}\n{}", clip(finished.stderr.trim(), 3 << 10));
        return fail(work, call, cause.trim_end().to_owned(), Some(output)).await;
    }
    let result = |output| Item::result(call, Ok(output));
    let is_checked = is_checked(work);
    let mut step = work.run.record();
    if is_checked {
        // The output must outlast a crash during its check, before there is any answer to hold it.
        step.result(call, result(output));
    } else {
        step.result_and_answer(call, output, result);
    }
    step.commit().await?;
    Ok(())
}

async fn fail(
    work: &mut Work<'_>,
    call: &str,
    cause: String,
    output: Option<String>,
) -> Result<(), RunError> {
    let result = Item::result(call, Err(ToolError::Model(cause.clone())));
    work.run.record().result(call, result).fail(cause, output).commit().await?;
    Ok(())
}
