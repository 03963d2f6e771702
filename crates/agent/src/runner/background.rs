//! A `shell` call with `background: true`, which runs as a child of its caller.
//!
//! The call was judged when it was made, and the child's definition holds its arguments. So nothing
//! that the child is sent later can make it run another command, or the same one again.

use homing_runtime::{Action, Activity, Effect, Envelope, Run, RunError, Task};
use serde_json::{Value, json};

use super::clip::clip;
use super::instant::Instant;
use super::item::{Item, Source};
use super::rules::recipient;
use super::settings::Settings;
use super::work::{TOOLS, Work};
use crate::model::{Block, Message, ToolCall};
use crate::permissions::PathRules;
use crate::tool::{Invocation, ToolError};

const SHELL: &str = "shell";
const CALL: &str = "command";

const INTERRUPTED: &str =
    "the command was interrupted, and its outcome is unknown; it was not run again";
const ONLY_ONCE: &str = "a background command runs once; make another `shell` call instead";

/// The spawn that stands for this call, if it asks for the background.
pub(super) fn spawn_for(tool: &str, arguments: &Value) -> Option<Instant> {
    let command = arguments["command"].as_str()?;
    if tool != SHELL || arguments["background"] != true {
        return None;
    }
    let task = Task::new(command).with_agent(SHELL).with_option("background", arguments.clone());
    Some(Instant::Act(Action::Spawn(task), describe))
}

fn describe(effect: &Effect) -> Value {
    let Effect::Spawned { child, .. } = effect else { return json!({}) };
    let note = "it runs as this child, whose outcome arrives as a message; you cannot finish \
        until it ends or you cancel it";
    json!({"name": child.name(), "note": note})
}

/// What a child has printed, if it is a command that is running.
pub(super) fn output_so_far(run: &Run<Item>, settings: &Settings, child: &str) -> Option<String> {
    let incarnation = run.assignment().incarnation();
    let printed_by = |name: &str| {
        let session = format!("{}.{name}", run.session()).parse().ok()?;
        settings.toolbox.output_so_far(&incarnation, &session)
    };
    let mut printed = recipient(child, printed_by)?;
    settings.models.hide_keys(&mut printed);
    Some(format!("[it is still running; its output so far]\n{}", Envelope::escape(&printed)))
}

pub(super) async fn run(mut work: Work<'_>, arguments: Value) -> Result<(), RunError> {
    loop {
        if !work.run.open_calls().is_empty() {
            execute(&mut work, &arguments).await?;
        }
        if !work.run.safe_point().await? {
            return Ok(());
        }
        if work.run.assignment().number() > 1 {
            return Err(RunError::fail(ONLY_ONCE));
        }
        let result = work.run.history().iter().find_map(|item| match &item.message {
            Message::Result(result) => Some((result.text.clone(), &item.source)),
            _ => None,
        });
        match result {
            Some((_, Source::Lost)) => return Err(RunError::fail(INTERRUPTED)),
            // Mail that came meanwhile has set the first answer aside.
            Some((output, _)) => drop(work.run.record().answer(output).commit().await?),
            None => {
                let arguments = arguments.to_string();
                let call = ToolCall { id: CALL.to_owned(), name: SHELL.to_owned(), arguments };
                let mut step = work.run.step(Item::assistant(vec![Block::Call(call)]));
                step.call(CALL).open_resource(TOOLS).commit().await?;
            }
        }
    }
}

async fn execute(work: &mut Work<'_>, arguments: &Value) -> Result<(), RunError> {
    let bench = work.settings.toolbox.open(work.caller.clone()).await?;
    let invocation = Invocation {
        tool: SHELL,
        arguments: arguments.clone(),
        turn: work.run.tree_turn(),
        paths: PathRules::default(),
    };
    let result = match bench.prepare(invocation).await {
        Ok(prepared) => {
            work.run.record().start_call(CALL).commit().await?;
            let command = arguments["command"].as_str().unwrap_or_default();
            work.run.reporter().report(Activity::Tool(command.chars().take(80).collect()));
            prepared.start().await
        }
        Err(error @ ToolError::Model(_)) => Err(error),
        Err(error) => return Err(error.into()),
    };
    let has_succeeded = result.is_ok();
    let mut text = result.unwrap_or_else(|error| error.to_string());
    work.settings.models.hide_keys(&mut text);
    let mut step = work.run.record();
    if has_succeeded {
        step.result(CALL, Item::result(CALL, Ok(text.clone()))).answer(text);
    } else {
        step.result(CALL, Item::result(CALL, Err(ToolError::Model(text.clone()))));
        let (how, printed) = text.split_once('\n').unwrap_or((&text, ""));
        step.fail(clip(how, 1 << 10), Some(printed.to_owned()).filter(|it| !it.is_empty()));
    }
    step.commit().await?;
    Ok(())
}
