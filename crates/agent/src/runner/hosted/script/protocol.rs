//! What a script's task asks of its run, and what it is told.

use std::collections::HashMap;

use homing_runtime::{EnvelopeKind, Outcome, Run, RunError, Timestamp, Until};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ledger::{Ledger, mail_at, note_at};
use super::note::{Key, Note, Place, StepError};
use crate::runner::Item;
use crate::runner::hosted::{Fault, Link, Raised, ReplyTo};

/// The parameters of all methods. Each uses a few.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Params {
    /// The task's number for the operation, by which its later requests refer to it.
    pub(super) id: u64,
    pub(super) name: Option<String>,
    /// The question whose handler asks this. An answered question is not handled again after a
    /// restart, so its unnamed operations are counted apart from the others.
    pub(super) scope: Option<Place>,
    /// A digest of a step's arguments.
    pub(super) input: String,
    pub(super) repeatable: bool,
    /// A step's result, as JSON.
    pub(super) value: String,
    pub(super) error: Option<Failure>,
    pub(super) agent: String,
    pub(super) text: String,
    pub(super) child: Option<String>,
    pub(super) children: Vec<String>,
    pub(super) until: Until,
    pub(super) seconds: Option<f64>,
    /// When a timer is due, if not in `seconds`.
    pub(super) at: Option<Timestamp>,
    /// Whether a wait has a handler for questions.
    pub(super) answers: bool,
    pub(super) details: Value,
    /// How many requests an idle task has open.
    pub(super) requests: usize,
}

#[derive(Deserialize)]
pub(super) struct Failure {
    pub(super) kind: String,
    #[serde(flatten)]
    pub(super) raised: Raised,
}

/// What a script's task ends with.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Returned {
    Output(String),
    Rejected(String),
}

/// What a request is to be told, once all that was decided before it is stored.
pub(super) enum Answer {
    /// The step may run.
    Run,
    Done,
    Fault(Fault),
    /// The operation's stored result.
    Stored(Key),
    Mail(Place),
    /// For each child of a wait, its outcome if it has one.
    Outcomes(Vec<Option<Place>>),
}

#[derive(Serialize)]
#[serde(tag = "is", content = "of", rename_all = "snake_case")]
enum Reply<'a> {
    Run,
    Done,
    Value(&'a str),
    Error(&'a StepError),
    Denied(&'a str),
    Mail { id: Place, kind: EnvelopeKind, child: Option<&'a str>, text: &'a str },
    Outcomes(Vec<Option<&'a Outcome>>),
}

impl Answer {
    pub(super) async fn send(
        self,
        link: &Link,
        to: ReplyTo,
        run: &Run<Item>,
        ledger: &Ledger,
    ) -> Result<(), RunError> {
        let history = run.history();
        match self {
            Self::Run => link.reply(to, &Reply::Run),
            Self::Done => link.reply(to, &Reply::Done),
            Self::Fault(fault) => link.refuse(to, fault),
            Self::Mail(place) => link.reply(to, &mail(history, place, ledger)),
            Self::Stored(key) => match stored(history, &key, ledger) {
                Ok(reply) => link.reply(to, &reply),
                Err(fault) => link.refuse(to, fault),
            },
            Self::Outcomes(places) => {
                // The history has only as much of an outcome as a model would be shown.
                let ended: Vec<Place> = places.iter().flatten().copied().collect();
                let envelopes = run.envelopes(ended.clone()).await?;
                let by_place: HashMap<Place, _> = ended.into_iter().zip(&envelopes).collect();
                let outcomes = places.iter().map(|place| by_place.get(&(*place)?)?.outcome());
                link.reply(to, &Reply::Outcomes(outcomes.collect()));
            }
        }
        Ok(())
    }
}

fn stored<'a>(history: &'a [Item], key: &Key, ledger: &'a Ledger) -> Result<Reply<'a>, Fault> {
    let Some(place) = ledger.result(key) else { return Ok(Reply::Done) };
    Ok(match note_at(history, place) {
        Some(Note::Returned { json, .. }) => Reply::Value(json),
        Some(Note::Raised { error, .. }) => Reply::Error(error),
        Some(Note::Refused { kind, message, .. }) => return Err(Fault::new(kind, message)),
        Some(Note::Received { mail: Some(place), .. }) => mail(history, *place, ledger),
        Some(Note::Decided { denied: Some(reason), .. }) => Reply::Denied(reason),
        Some(_) => Reply::Done,
        None => mail(history, place, ledger),
    })
}

fn mail<'a>(history: &'a [Item], place: Place, ledger: &'a Ledger) -> Reply<'a> {
    let Some(mail) = mail_at(history, place).filter(|it| it.kind != EnvelopeKind::Notice) else {
        return Reply::Done;
    };
    let child = mail.from.as_ref().and_then(|from| ledger.children.get(from));
    let child = child.map(|child| child.name.as_str());
    Reply::Mail { id: place, kind: mail.kind, child, text: &mail.text }
}
