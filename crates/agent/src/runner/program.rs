//! Program agents: a script stands in for the model, one turn at a time.

use homing_runtime::{Activity, RunError, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::clip::clip;
use super::item::{Item, Source, calls_of, text_of};
use super::work::Work;
use crate::model::{Block, Message, Reply, Stop, ToolCall};
use crate::text::decode_lossy;
use crate::tool::ToolSpec;

/// What a program prints.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Printed {
    text: Option<String>,
    #[serde(default)]
    tool_calls: Vec<PrintedCall>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PrintedCall {
    name: String,
    arguments: Option<Value>,
}

fn message(item: &Item) -> Value {
    match (&item.message, &item.source) {
        (Message::Assistant(blocks), _) => {
            let call = |call: &ToolCall| {
                let arguments = serde_json::from_str::<Value>(&call.arguments).unwrap_or_default();
                json!({"id": call.id, "name": call.name, "arguments": arguments})
            };
            json!({"role": "assistant", "text": text_of(blocks), "tool_calls": calls_of(blocks).map(call).collect::<Vec<_>>()})
        }
        (Message::Result(result), _) => {
            json!({"role": "tool", "call": result.call, "text": result.text, "is_error": result.is_error})
        }
        (_, Source::Mail(mail)) => json!({
            "role": "user", "kind": mail.kind, "from": mail.from, "status": mail.status, "text": mail.text, "error": mail.error,
        }),
        (_, Source::Reminder(text)) | (Message::User(text), _) => {
            json!({"role": "user", "kind": "notice", "text": text})
        }
    }
}

pub(super) async fn take_turn(
    work: &mut Work<'_>,
    argv: Vec<String>,
    system: &str,
    tools: &[ToolSpec],
) -> Result<Reply, RunError> {
    let run = &*work.run;
    let name = argv.join(" ");
    let assignment = run.assignment();
    let number = run.turns() + 1;
    let tool = |tool: &ToolSpec| json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
    let turn = json!({
        // The same when a crash has the turn taken again, so a program can use it as a key.
        "turn_id": format!("{}/{}/{}/{number}", assignment.incarnation(), run.session(), assignment.number()),
        "session": run.session(),
        "agent": run.agent().name(),
        "system": system,
        "messages": run.history().iter().map(message).collect::<Vec<_>>(),
        "tools": tools.iter().map(tool).collect::<Vec<_>>(),
    });
    let prefix = format!("call-{}-{number}", assignment.number());
    run.reporter().report(Activity::Thinking);
    let finished = work.launch(argv, Some(format!("{turn}\n")), false).await?;
    if let Some(failure) = finished.failure {
        return Err(RunError::fail(format!(
            "`{name}` {failure}: {}",
            clip(finished.stderr.trim(), 3 << 10)
        )));
    }
    let printed: Printed = serde_json::from_str(&decode_lossy(finished.stdout.as_bytes()))
        .map_err(|error| {
            let expected = r#"{"text": ..., "tool_calls": [{"name": ..., "arguments": ...}]}"#;
            format!(
                "`{name}` must print {expected}, but ({error}) it printed: {}",
                clip(finished.stdout.trim(), 400)
            )
        })?;
    let calls = printed.tool_calls.into_iter().zip(1..).map(|(call, index)| {
        let arguments = call.arguments.unwrap_or_else(|| json!({})).to_string();
        Block::Call(ToolCall { id: format!("{prefix}-{index}"), name: call.name, arguments })
    });
    let blocks = printed.text.map(Block::Text).into_iter().chain(calls).collect();
    Ok(Reply { blocks, stop: Stop::End, usage: Usage::default() })
}
