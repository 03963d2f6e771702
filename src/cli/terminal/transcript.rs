//! One session's state and whole transcript, as people read them.

use console::style;
use homing::{Entry, Envelope, SessionId, SessionView, Snapshot};
use homing_agent::Item;
use homing_agent::model::{Block, Message};
use serde_json::json;

use super::{format, print, print_while_read};
use crate::cli::Failure;

/// Entries read at once, so that a long transcript is never in memory whole.
const PAGE: usize = 256;

/// Says whether anyone is still reading.
pub(crate) async fn show(snapshot: &mut Snapshot, id: &SessionId) -> Result<bool, Failure> {
    let session = snapshot.session(id)?;
    let outcome = snapshot.outcome(id).await?;
    let why = session.reason.clone().or(outcome.as_ref().and_then(|outcome| outcome.error()));
    let why = why.map_or_else(String::new, |why| format!(" ({})", format::one_line(&why, 1000)));
    print(format_args!(
        "{id} ({}): {}{why}",
        format::one_line(&session.agent, 64),
        format::status(session.status, false)
    ))?;
    let SessionView { runs, turns, pending, .. } = session;
    let usage = format::usage(session.usage);
    print(
        format!("runs: {runs}, turns: {turns}, pending: {pending}, {usage}")
            .trim_end_matches([',', ' ']),
    )?;
    for (name, value) in outcome.iter().flat_map(|outcome| &outcome.details) {
        match value.as_str() {
            // Such as a traceback.
            Some(text) if text.contains('\n') => {
                print(format_args!("{}:{}", format::one_line(name, 200), indented(text)))?;
            }
            _ => print(format::one_line(&format!("{name}: {value}"), 1000))?,
        }
    }
    for start in (0..session.entries).step_by(PAGE) {
        for entry in snapshot.transcript(id, start..start + PAGE).await? {
            for (heading, text) in parts(entry) {
                let text = indented(&text);
                if !print_while_read(format_args!(
                    "\n{}{text}",
                    style(format::one_line(&heading, 200)).bold()
                ))? {
                    return Ok(false);
                }
            }
        }
    }
    Ok(true)
}

/// The lines that follow a heading, if there are any.
fn indented(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("\n{}", format::indented(text)) }
}

/// An entry as headings with their texts.
fn parts(entry: Entry) -> Vec<(String, String)> {
    let item = match entry {
        Entry::Envelope(envelope) => return vec![envelope_part(&envelope)],
        Entry::Item(item) => item,
        other => json!(other),
    };
    let block = |block: &Block| match block {
        Block::Text(text) => Some(("assistant".to_owned(), text.clone())),
        Block::Call(call) => {
            Some((format!("call {} ({})", call.name, call.id), call.arguments.clone()))
        }
        Block::Opaque { .. } => None,
    };
    match serde_json::from_value::<Item>(item.clone()).as_ref().map(Item::message) {
        Ok(Message::Assistant(blocks)) => blocks.iter().filter_map(block).collect(),
        Ok(Message::Result(result)) => {
            vec![(
                format!("{} ({})", if result.is_error { "error" } else { "result" }, result.call),
                result.text.clone(),
            )]
        }
        Ok(Message::User(text)) => vec![("notice".to_owned(), text.clone())],
        // An embedder's own message type.
        Err(_) => vec![("item".to_owned(), item.to_string())],
    }
}

fn envelope_part(envelope: &Envelope) -> (String, String) {
    let kind = json!(envelope.kind()).as_str().unwrap_or_default().to_owned();
    let from = envelope.sender().map_or_else(String::new, |from| format!(" from {from}"));
    match (envelope.outcome(), envelope.call()) {
        (Some(outcome), _) => {
            let lines: Vec<String> =
                outcome.error().into_iter().chain(outcome.output.clone()).collect();
            (format!("outcome{from}: {}", outcome.status), lines.join("\n"))
        }
        (None, Some(call)) => (format!("error ({call})"), envelope.text().to_owned()),
        (None, None) => (format!("{kind}{from}"), envelope.text().to_owned()),
    }
}
