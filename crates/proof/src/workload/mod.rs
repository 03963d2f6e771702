//! A random workload over the whole API, and a witness that checks a store against what it was told.

mod agent;
mod client;
mod verdict;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use homing_domain::Limits;
use serde::{Deserialize, Serialize};

pub(crate) use self::agent::Agents;
pub(crate) use self::client::{Client, finish_all};
pub(crate) use self::verdict::judge;

/// The trees that clients work on. The last may be deleted and made anew.
const TREES: [&str; 3] = ["one", "two", "scratch"];

/// Something that happened outside the store, which no crash takes back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Fact {
    /// A caller or a run was told this of the tree with this id and incarnation.
    Told { tree: String, incarnation: String, claim: String },
    /// The call with this id had its side effect.
    Effect(String),
    /// This resource was opened.
    Opened(String),
    /// This resource was closed.
    Closed(String),
    /// Something went wrong on the spot.
    Fault(String),
}

/// Takes down facts.
#[derive(Clone)]
pub(crate) struct Witness(pub(crate) Arc<dyn Fn(Fact) + Send + Sync>);

impl Witness {
    fn note(&self, fact: Fact) {
        (self.0)(fact);
    }

    fn told(&self, session: &homing_domain::SessionId, incarnation: &str, claim: String) {
        let (tree, incarnation) = (session.root().to_string(), incarnation.to_owned());
        self.note(Fact::Told { tree, incarnation, claim });
    }
}

/// The wording of claims, which is the same whether a witness heard them or the store bears them out.
mod claim {
    use homing_runtime::{Envelope, EventView, Outcome, SessionId, Status};

    pub(super) const EXISTS: &str = "the tree exists";

    pub(super) fn mail(session: &SessionId, seq: u64, text: &str) -> String {
        format!("envelope {seq} of {session} says {text:?}")
    }

    pub(super) fn envelope(session: &SessionId, envelope: &Envelope) -> Option<String> {
        Some(mail(session, envelope.seq()?, envelope.text()))
    }

    pub(super) fn item(session: &SessionId, id: &str) -> String {
        format!("{session} recorded {id}")
    }

    pub(super) fn started(call: &str) -> String {
        format!("call {call} was started")
    }

    pub(super) fn label(name: &str) -> String {
        format!("label {name} was set")
    }

    pub(super) fn ended(session: &SessionId, assignment: u32, status: Status) -> String {
        format!("assignment {assignment} of {session} ended as {status}")
    }

    pub(super) fn outcome(outcome: &Outcome) -> String {
        ended(&outcome.session, outcome.assignment, outcome.status)
    }

    pub(super) fn event(event: &EventView) -> String {
        let position = event.cursor.rsplit('.').next().unwrap_or_default();
        format!(
            "event {position} is {} of {} at {}",
            event.kind,
            event.session,
            event.at.as_millis()
        )
    }
}

/// Limits that are tight enough to be met.
pub(crate) fn limits(rng: &mut fastrand::Rng) -> Limits {
    let mut limits = Limits::default();
    (limits.max_running, limits.max_depth, limits.max_sessions) = (rng.u32(1..=6), 2, 8);
    (limits.max_pending, limits.max_recoveries, limits.max_retries) = (4, 3, 1);
    limits.max_admit_bytes = if rng.bool() { 1 } else { 4096 };
    limits
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unique(rng: &mut fastrand::Rng) -> String {
    format!("{:016x}", rng.u64(..))
}
