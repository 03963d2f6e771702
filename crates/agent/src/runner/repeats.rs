//! A model that makes the same failing call again and again.

use homing_runtime::RunError;
use serde_json::Value;

use super::clip::clip;
use super::item::{Item, Source, calls_of};
use super::loop_state::Loop;
use crate::definitions::Kind;
use crate::model::{Message, ToolCall, ToolResult};

/// The session fails when a call has failed alike this many times.
const MAX_FAILURES: usize = 20;

/// It is told at these counts.
const TOLD_AT: [usize; 3] = [3, 10, MAX_FAILURES - 1];

/// Tools that only look, so that their success gives no reason to expect another result.
const LOOKING: [&str; 4] = ["read_file", "glob", "grep", "list_agents"];

/// A call that the last turn repeated.
struct Repeat<'a> {
    call: &'a ToolCall,
    error: &'a str,
    /// The turns in which it failed so.
    times: usize,
}

impl Loop<'_> {
    /// Tells the model that it is repeating itself, or fails the session if that has not helped.
    pub(super) async fn check_repeats(&mut self) -> Result<(), RunError> {
        if self.work.spec.definition.kind != Kind::Model {
            return Ok(());
        }
        let Some(Repeat { call, error, times }) = most_repeated(self.work.run.history()) else {
            return Ok(());
        };
        let tool = &call.name;
        if times >= MAX_FAILURES {
            let cause = format!(
                "it made the same failing call {times} times, though it was told: {tool} {}: {}",
                clip(&call.arguments, 400),
                clip(error, 1 << 10)
            );
            let output = self.latest_text();
            self.work.run.record().fail(cause, output).commit().await?;
        } else if TOLD_AT.contains(&times) {
            let notice = format!(
                "The same call of {tool} has now failed {times} times with the same error, and at \
                 {MAX_FAILURES} you are stopped. Change the call, try another way, or answer with \
                 what stands in your way. If you are waiting for something, sleep between tries."
            );
            self.work.run.record().append(Item::reminder(&notice)).commit().await?;
        }
        Ok(())
    }
}

/// `None` unless the history ends with a turn's results, so that no notice is given twice.
fn most_repeated(history: &[Item]) -> Option<Repeat<'_>> {
    let Message::Result(_) = history.last()?.message() else { return None };
    let mut turns = turns_since_change(history);
    let mut repeats: Vec<Repeat<'_>> = turns
        .next()?
        .into_iter()
        .map(|(call, result)| Repeat { call, error: &result.text, times: 1 })
        .collect();
    if repeats.is_empty() {
        return None;
    }
    for failures in turns {
        for repeat in &mut repeats {
            let is_same = |(call, result): &(&ToolCall, &ToolResult)| {
                result.text == repeat.error && is_same_call(call, repeat.call)
            };
            repeat.times += usize::from(failures.iter().any(is_same));
        }
    }
    repeats.into_iter().max_by_key(|repeat| repeat.times)
}

/// The failed calls of each turn, from the last back to whatever could have changed their results:
/// mail, a call that did something, or one that waited.
fn turns_since_change(history: &[Item]) -> impl Iterator<Item = Vec<(&ToolCall, &ToolResult)>> {
    let mut rest = history;
    std::iter::from_fn(move || {
        let (earlier, turn) = rest.split_at(rest.iter().rposition(|it| it.blocks().is_some())?);
        rest = earlier;
        let mut failures = Vec::new();
        for item in &turn[1..] {
            let result = match (&item.source, item.message()) {
                (Source::Mail(_) | Source::Lost, _) => return None,
                (_, Message::Result(result)) => result,
                _ => continue,
            };
            let call = calls_of(turn[0].blocks()?).find(|call| call.id == result.call)?;
            if sleeps(call) || !result.is_error && !LOOKING.contains(&call.name.as_str()) {
                return None;
            }
            if result.is_error {
                failures.push((call, result));
            }
        }
        Some(failures)
    })
}

/// As in `sleep 5; curl …`, which fails alike until a server is up.
fn sleeps(call: &ToolCall) -> bool {
    if call.name != "shell" {
        return false;
    }
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let command = arguments["command"].as_str().unwrap_or_default();
    command.split(|c: char| c.is_whitespace() || ";&|(".contains(c)).any(|word| word == "sleep")
}

/// Spaces and the order of keys make no difference.
fn is_same_call(one: &ToolCall, other: &ToolCall) -> bool {
    let parse = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).ok();
    one.name == other.name
        && (one.arguments == other.arguments
            || parse(one).is_some_and(|arguments| parse(other) == Some(arguments)))
}
