//! What the agent has yet to be told, read off the transcript.

use homing_runtime::Envelope;

use super::approval::is_request_id;
use super::parent::is_own_id;
use crate::model::{Message, ToolResult};
use crate::runner::clip::clip;
use crate::runner::item::{Item, calls_of, shown};

/// Bytes of a call's arguments that say which call is meant.
const ARGUMENT_BYTES: usize = 1 << 10;

const OUR_TOOLS: &str = "Tools such as spawn_agent are those of the MCP server `homing`, if it \
    lists them. Use no tool of your own with the same name.";

const GO_ON: &str = "Your last turn was cut off, and not by your user. Go on from where you \
    stopped. A call of your own tools that has no result may have taken effect, so check before you \
    repeat it. A call of Homing's tools took effect only if its result is given below.";

const AFRESH: &str = "Your earlier session on this work is lost, and part of the work may be \
    done. Look before you change anything. This is what you had been told.";

/// How far the agent has been told.
struct Told {
    /// The place of the last prompt that it has.
    prompt: usize,
    /// The place where that prompt's turn ended, if it did.
    end: Option<usize>,
}

/// `prompts` is the text of those that the agent is known to have.
fn told(history: &[Item], session: &str, prompts: &str) -> Option<Told> {
    let mut end = None;
    for (at, item) in history.iter().enumerate().rev() {
        let Some(note) = &item.acp else { continue };
        if note.ended {
            end.get_or_insert(at);
        }
        let Some(prompt) = &note.prompt else { continue };
        if prompt.session != session {
            return None;
        }
        // The replay is not asked about a turn that ended, since compaction may have shortened it.
        if end.is_some() || prompts.contains(&prompt.marker) {
            return Some(Told { prompt: at, end });
        }
    }
    None
}

pub(super) fn compose(history: &[Item], session: &str, prompts: &str, system: &str) -> String {
    let history = shown(history);
    let mut parts = Vec::new();
    let start = match told(history, session, prompts) {
        Some(Told { end: Some(end), .. }) => end,
        Some(Told { prompt, end: None }) => {
            parts.push(notice(GO_ON));
            prompt
        }
        None => {
            // Not in a frame, since it speaks for the user.
            parts.push(format!("{system}\n\n{OUR_TOOLS}"));
            if history.iter().any(|item| item.acp.as_ref().is_some_and(|note| note.lost)) {
                parts.push(notice(AFRESH));
            }
            0
        }
    };
    parts.extend((start..history.len()).filter_map(|at| news(history, at)));
    parts.join("\n\n")
}

/// What the entry at this place has to say to the agent. Mail is admitted between turns alone, so
/// none lies between a prompt and its turn's end.
fn news(history: &[Item], at: usize) -> Option<String> {
    let item = &history[at];
    if let Some(call) = item.acp.as_ref().and_then(|note| note.started.as_ref()) {
        let is_latest = history[at..].iter().all(|later| later.blocks().is_none());
        return is_latest.then(|| notice(&format!("This call was approved and started: {call}")));
    }
    match item.message() {
        Message::User(text) if item.acp.is_none() => Some(text.clone()),
        Message::Result(result) if is_own_id(&result.call) || is_request_id(&result.call) => {
            result_notice(&history[..at], result)
        }
        _ => None,
    }
}

fn result_notice(earlier: &[Item], result: &ToolResult) -> Option<String> {
    let blocks = earlier.iter().rev().find_map(Item::blocks)?;
    let call = calls_of(blocks).find(|call| call.id == result.call)?;
    let call = summary(&call.name, &call.arguments);
    let verb = if result.is_error { "failed" } else { "gave" };
    Some(notice(&format!("Your call {call} {verb}:\n{}", result.text)))
}

pub(super) fn summary(tool: &str, arguments: &str) -> String {
    format!("{tool} {}", clip(arguments, ARGUMENT_BYTES))
}

fn notice(text: &str) -> String {
    format!("<homing:notice>\n{}\n</homing:notice>", Envelope::escape(text))
}
