//! What every way in needs for its advice on a tree that has stopped.

use std::collections::HashMap;

use homing_domain::{Pause, SessionId, State, Tree};

pub use crate::labels::{APP_LABEL, CONFIG_LABEL};
use crate::{ParkedCall, RequestKind, RequestView, Snapshot};

/// One cause, other than a waiting call, for which sessions are paused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PauseCause {
    /// For people.
    pub reason: String,
    /// The first session that is paused for it.
    pub first: SessionId,
    /// How many more are.
    pub others: usize,
}

impl PauseCause {
    /// Each cause once. The budget is one cause, though its sessions may quote different amounts.
    pub fn all(snapshot: &Snapshot) -> Vec<Self> {
        Self::of(&snapshot.tree)
    }

    pub(crate) fn of(tree: &Tree) -> Vec<Self> {
        let mut causes: Vec<Self> = Vec::new();
        let mut places = HashMap::new();
        for session in tree.sessions.iter().filter(|session| !session.is_stopping()) {
            let State::Paused(Pause::Trouble(reason)) = &session.state else { continue };
            let key = session.spent_budget().is_none().then_some(reason);
            let place = *places.entry(key).or_insert(causes.len());
            match causes.get_mut(place) {
                Some(cause) => cause.others += 1,
                None => {
                    let first = session.id.clone();
                    causes.push(Self { reason: reason.clone(), first, others: 0 });
                }
            }
        }
        causes
    }
}

/// Whether a call is a question for a person, from a child whose parent is a list.
pub fn is_question(request: &RequestView) -> bool {
    request.kind == RequestKind::Result && request.tool == "ask_parent"
}

/// How to answer a call of an external tool, which only the service takes.
pub fn how_to_give_result(call: &ParkedCall) -> String {
    format!(
        r#"Give the result to `homing serve` with `POST /v1/sessions/{session}/result` and the body {{"request": {id}, "result": ...}}, or refuse the call with `POST /v1/sessions/{session}/deny`."#,
        session = call.session,
        id = call.request.id,
    )
}

/// The text as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-+:,@".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
