//! What a transcript holds about the agent's own session.

use serde::{Deserialize, Serialize};

use crate::runner::item::Item;

/// Facts that are stored with an entry. This is a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::runner) struct Note {
    /// This prompt was about to be sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) prompt: Option<Prompt>,
    /// The entry ends a turn in good order, so the agent has every prompt before it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) ended: bool,
    /// The agent's running total, which has been counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cost_usd: Option<f64>,
    /// A decision came when the process that had asked was gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) decided: Option<Decided>,
    /// The decision about the call with this fingerprint was used up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) used: Option<String>,
    /// This approved call was about to be let through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) started: Option<String>,
    /// The agent's process ended in mid-turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) died: bool,
    /// The agent's session could not be loaded, and ours failed for that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) lost: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Prompt {
    /// The agent's id for its session.
    pub(super) session: String,
    /// A text that is in this prompt and in no other.
    pub(super) marker: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Decided {
    pub(super) fingerprint: String,
    /// It holds for this assignment alone.
    pub(super) assignment: u32,
    /// What the agent is told, unless the call was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) denial: Option<String>,
}

impl Note {
    pub(super) fn on(self, item: Item) -> Item {
        Item { acp: Some(Box::new(self)), ..item }
    }
}

fn newest_first(history: &[Item]) -> impl Iterator<Item = &Note> {
    history.iter().rev().filter_map(|item| item.acp.as_deref())
}

/// The agent's id for its latest session.
pub(super) fn session(history: &[Item]) -> Option<&str> {
    newest_first(history).find_map(|note| Some(note.prompt.as_ref()?.session.as_str()))
}

/// The entries from the first prompt of the agent's latest session.
fn of_session(history: &[Item]) -> &[Item] {
    let latest = session(history);
    let opens = |item: &Item| {
        let prompt = item.acp.as_ref().and_then(|note| note.prompt.as_ref());
        prompt.is_some_and(|prompt| Some(prompt.session.as_str()) == latest)
    };
    &history[history.iter().position(opens).unwrap_or(history.len())..]
}

/// Whether the agent has said or done anything in its latest session.
pub(super) fn has_replied(history: &[Item]) -> bool {
    of_session(history).iter().any(|item| item.blocks().is_some())
}

/// Whether the latest prompt's turn has yet to end.
pub(super) fn is_in_turn(history: &[Item]) -> bool {
    let latest = newest_first(history).find(|note| note.ended || note.prompt.is_some());
    latest.is_some_and(|note| !note.ended)
}

pub(super) fn is_lost(history: &[Item]) -> bool {
    newest_first(history).take_while(|note| note.prompt.is_none()).any(|note| note.lost)
}

/// False once a whole turn has gone by with no word of its cost.
pub(super) fn may_report_cost(history: &[Item]) -> bool {
    newest_first(history).all(|note| !note.ended)
        || newest_first(history).any(|note| note.cost_usd.is_some())
}

/// How much of this running total has been counted. A kill may set an agent back to an earlier one.
pub(super) fn counted_cost(history: &[Item], total: f64) -> f64 {
    let mut totals = newest_first(of_session(history)).filter_map(|note| note.cost_usd);
    totals.find(|counted| *counted <= total).unwrap_or(0.0)
}

/// How often the agent's process has died since it last got anywhere, or was sent anything.
pub(super) fn deaths_in_a_row(history: &[Item]) -> usize {
    let notes = history.iter().rev().map_while(|item| match item.blocks() {
        Some(_) => None,
        None => item.acp.as_deref(),
    });
    notes.filter(|note| note.died).count()
}

/// The decision that waits for this call to be made again. The end of a turn voids it.
pub(super) fn unused_decision<'h>(
    history: &'h [Item],
    assignment: u32,
    fingerprint: &str,
) -> Option<&'h Decided> {
    newest_first(history)
        .take_while(|note| !note.ended && note.used.as_deref() != Some(fingerprint))
        .filter_map(|note| note.decided.as_ref())
        .find(|decided| decided.fingerprint == fingerprint && decided.assignment == assignment)
}
