//! A random workload over the whole API, and a witness that checks a store against what it was told.

mod agent;
mod client;
mod verdict;

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use homing_domain::Limits;
use serde::{Deserialize, Serialize};

pub(crate) use self::agent::Agents;
pub(crate) use self::client::{Client, finish_all};
pub(crate) use self::verdict::{judge_database, judge_files};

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
    /// A caller was told that a tree is damaged, in these words.
    Damaged(String),
}

/// Hashes all of the facts that follows from a seed.
pub(crate) fn hash_facts(facts: &[Fact], hasher: &mut impl Hasher) {
    for fact in facts {
        match fact {
            // An incarnation is random, and decides nothing.
            Fact::Told { claim, .. } => claim.hash(hasher),
            other => other.hash(hasher),
        }
    }
}

/// Takes down facts.
#[derive(Clone)]
pub(crate) struct Witness(pub(crate) Arc<dyn Fn(Fact) + Send + Sync>);

impl Witness {
    /// One that adds its facts to this list.
    pub(crate) fn keeping(facts: &Arc<Mutex<Vec<Fact>>>) -> Self {
        let facts = facts.clone();
        Self(Arc::new(move |fact| lock(&facts).push(fact)))
    }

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

    pub(super) fn cap(tokens: u64) -> String {
        format!("a cap of {tokens} tokens was set")
    }

    pub(super) fn claimed(session: &SessionId) -> String {
        format!("a call of {session} was claimed")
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
    limits.max_running = rng.u32(1..=6);
    limits.max_depth = 2;
    limits.max_sessions = 8;
    limits.max_pending = 4;
    limits.max_recoveries = 3;
    limits.max_retries = 1;
    limits.max_admit_bytes = if rng.bool() { 1 } else { 4096 };
    limits
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unique(rng: &mut fastrand::Rng) -> String {
    format!("{:016x}", rng.u64(..))
}
