//! The rules that all three APIs share.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value};

use crate::Api;
use crate::reply::{End, Part, Reply};
use crate::service::{Habits, ReasoningStyle};
use crate::violation::{Violation, ensure};
use crate::wire::{Item, Prompt};

/// Checks names, arguments, and that each call is followed at once by exactly one result.
pub(crate) fn check(prompt: &Prompt) -> Result<(), Violation> {
    ensure!(!prompt.model.is_empty(), "model is required");
    ensure!(!prompt.items.is_empty(), "at least one message is required");
    let mut offered = HashSet::new();
    for name in &prompt.tools {
        ensure!(is_name(name) && offered.insert(name), "tool name {name:?} is invalid or repeated");
    }
    let (mut used, mut open) = (HashSet::new(), HashSet::new());
    for item in &prompt.items {
        if let Item::Result { id, .. } = item {
            ensure!(open.remove(id.as_str()), "the result for {id:?} answers no open tool call");
            continue;
        }
        ensure!(open.is_empty(), "tool calls {open:?} are not followed at once by their results");
        let Item::Assistant(parts) = item else { continue };
        for part in parts {
            let Part::Call { id, name, arguments } = part else { continue };
            let id = id.as_deref().unwrap_or_default();
            ensure!(!id.is_empty() && used.insert(id), "call id {id:?} is empty or repeated");
            ensure!(is_name(name), "call {id} has the invalid name {name:?}");
            let object = serde_json::from_str::<Map<String, Value>>(arguments);
            ensure!(object.is_ok(), "the arguments of call {id} are not a JSON object");
            open.insert(id);
        }
    }
    ensure!(open.is_empty(), "tool calls {open:?} have no results");
    Ok(())
}

pub(crate) fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Hands out call ids and signatures, and remembers the replies that held reasoning.
#[derive(Default)]
pub(crate) struct Ledger {
    replies: u64,
    reasoned: HashMap<u64, Issued>,
}

struct Issued {
    api: Api,
    prefix: u64,
    shape: Vec<Option<Part>>,
    /// How much of the shape must come back. Reasoning that led to nothing may be left out.
    required: usize,
}

impl Ledger {
    pub(crate) fn issue(&mut self, api: Api, habits: Habits, prefix: u64, reply: &mut Reply) {
        self.replies += 1;
        let serial = self.replies;
        reply.serial = serial;
        if api == Api::Chat {
            merge_reasoning(&mut reply.parts);
        }
        let is_signed = api != Api::Chat || habits.reasoning == ReasoningStyle::Details;
        for (index, part) in reply.parts.iter_mut().enumerate() {
            match part {
                Part::Call { id: id @ None, .. } => *id = Some(format!("call_{serial}_{index}")),
                Part::Reasoning { signature, .. } if is_signed => {
                    *signature = format!("sig_{serial}_{index}");
                }
                _ => {}
            }
        }
        let parts = &reply.parts;
        if parts.iter().any(|part| matches!(part, Part::Reasoning { .. })) {
            let last = parts.iter().rposition(|part| match part {
                Part::Text(text) => !text.trim().is_empty(),
                Part::Call { .. } => reply.end == End::Done,
                Part::Reasoning { .. } => false,
            });
            let required = last.map_or(0, |last| shape(&parts[..=last]).len());
            self.reasoned.insert(serial, Issued { api, prefix, shape: shape(parts), required });
        }
    }

    /// Checks that reasoning came back whole, in its place, and (if bound) after the same prefix.
    pub(crate) fn check(&self, api: Api, prompt: &Prompt) -> Result<(), Violation> {
        for (index, item) in prompt.items.iter().enumerate() {
            let Item::Assistant(parts) = item else { continue };
            let signed = parts.iter().any(
                |part| matches!(part, Part::Reasoning { signature, .. } if !signature.is_empty()),
            );
            let issued = parts.iter().filter_map(serial).find_map(|n| self.reasoned.get(&n));
            let Some(issued) = issued.filter(|issued| issued.api == api) else {
                ensure!(!signed, "message {index} has reasoning with an invalid signature");
                continue;
            };
            let returned = shape(parts);
            ensure!(
                returned.len() >= issued.required && issued.shape.starts_with(&returned),
                "the reasoning of message {index} was altered, reordered or dropped"
            );
            ensure!(
                !(signed && prompt.binds_reasoning) || issued.prefix == prefix(prompt, index),
                "the reasoning of message {index} is bound to a different conversation"
            );
        }
        Ok(())
    }
}

/// A digest of all that comes before the item at `end`.
pub(crate) fn prefix(prompt: &Prompt, end: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&prompt.system, &prompt.tools, &prompt.items[..end]).hash(&mut hasher);
    hasher.finish()
}

/// The reasoning of a turn, with `None` in the place of each call.
fn shape(parts: &[Part]) -> Vec<Option<Part>> {
    let parts = parts.iter().filter(|part| !matches!(part, Part::Text(_)));
    parts.map(|part| matches!(part, Part::Reasoning { .. }).then(|| part.clone())).collect()
}

/// The reply that a call id or a signature was made for.
fn serial(part: &Part) -> Option<u64> {
    match part {
        Part::Call { id: Some(mark), .. } | Part::Reasoning { signature: mark, .. } => {
            let mut fields = mark.split('_').skip(1);
            fields.next()?.parse().ok().filter(|_| fields.count() == 1)
        }
        _ => None,
    }
}

/// A chat message has one field for reasoning, which comes first.
fn merge_reasoning(parts: &mut Vec<Part>) {
    let mut all = String::new();
    parts.retain(|part| match part {
        Part::Reasoning { text, .. } => {
            all += text;
            false
        }
        _ => true,
    });
    if !all.is_empty() {
        parts.insert(0, Part::Reasoning { text: all, signature: String::new() });
    }
}
