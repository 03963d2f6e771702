//! One agent's state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Agent, Answer, Budget, Cause, Decision, Ending, EnvelopeRef, Inbox, Json, Key, Position,
    SessionId, Status, TextRef, Timestamp, Usage, Verdict, Wait,
};

/// One agent: its definition, transcript and inbox. Only events change it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Session {
    /// Its number in the tree.
    pub key: Key,
    /// Its id.
    pub id: SessionId,
    /// The name that was asked for, if that had to be slugged.
    pub label: Option<Box<str>>,
    /// Its parent.
    pub parent: Option<Key>,
    /// Its definition.
    pub agent: Arc<Agent>,
    /// Every child, oldest first.
    pub children: Vec<Key>,
    /// The children whose current assignment has not ended.
    pub live: BTreeSet<Key>,
    /// What it is doing.
    pub state: State,
    /// Its pending envelopes.
    pub inbox: Inbox,
    /// Everything that it has seen and said.
    pub transcript: Vec<TranscriptEntry>,
    /// The last summary's index in the transcript.
    pub summary: Option<usize>,
    /// The calls of the last turn that have no result.
    pub calls: Vec<OpenCall>,
    /// Its pending wait.
    pub wait: Option<Box<Wait>>,
    /// Its timers that have not yet been delivered, the earliest first.
    pub timers: Vec<Timer>,
    /// How many timers it has set, over all assignments.
    pub timers_set: u32,
    /// Its answer that a guardian has been asked about.
    pub review: Option<Box<UnderReview>>,
    /// Whether the last turn ends the run once its calls have results. It outlives a crash, so
    /// that the run which finishes those calls takes no further turn.
    pub last_turn: bool,
    /// Its latest answer.
    pub answer: Option<Answer>,
    /// Why the assignment is being stopped. The first cause gives the status.
    pub causes: Vec<Cause>,
    /// What must be cleaned up before the outcome is published.
    pub resources: BTreeSet<String>,
    /// Facts for the outcome.
    pub details: BTreeMap<String, Json>,
    /// The current assignment, counted from 1.
    pub assignment: u32,
    /// When it times out.
    pub deadline: Option<Timestamp>,
    /// When it was given.
    pub assigned: Timestamp,
    /// When the state last changed.
    pub changed: Timestamp,
    /// Turns in it.
    pub turns: u32,
    /// The number of its latest turn among all turns of the tree.
    pub tree_turn: u64,
    /// Its latest outcome, which stays while it works on a follow-up.
    pub latest: Option<Ending>,
    /// Reviews asked for in it.
    pub reviews: u32,
    /// Runs started, over all assignments.
    pub runs: u32,
    /// Passing failures since the last reply.
    pub retries: u32,
    /// Crashes since the last reply or tool result.
    pub interruptions: u32,
    /// Crashes during a call with side effects, since such a call last returned. Replies and reads
    /// do not clear it: a model that is told of a lost call looks around, and makes the call again.
    pub crashes_in_calls: u32,
    /// What it has spent itself, over all assignments.
    pub usage: Usage,
    /// The budget that its latest pause named.
    pub budget: Option<Budget>,
    /// The second budget that it named.
    pub also_spent: Option<Budget>,
}

/// What a session is doing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum State {
    /// No run is live or reserved. Mail can wake it.
    Idle,
    /// A run was reserved by the event at this position.
    Queued(Position),
    /// A run is live.
    Running(Run),
    /// A timer will continue it. Mail does not.
    Sleeping {
        /// When.
        until: Timestamp,
        /// Why it stopped.
        reason: String,
    },
    /// A command will continue it. Mail does not.
    Paused(Pause),
    /// Its resources are being closed.
    Cleaning,
    /// Its outcome is published.
    Finished(Ending),
}

/// A live run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    /// Which of the session's runs it is.
    pub number: u32,
    /// Whether outcomes delivered now are fenced to it.
    pub closed: bool,
    /// Whether its last safe point left envelopes behind for size.
    pub left_behind: bool,
    /// Whether it is ending in the middle of a call with side effects.
    pub lost_call: bool,
}

/// A note that a session has asked to be sent later.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Timer {
    /// Unique among the session's pending timers.
    pub name: String,
    /// When it is due.
    pub at: Timestamp,
    /// The text of its envelope.
    pub note: String,
}

/// Why a session waits for a person.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    /// Calls wait for decisions. Only those lift it.
    Requests,
    /// Something must be put right, then `resume` lifts it.
    Trouble(String),
}

/// One entry of a transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TranscriptEntry {
    /// An admitted envelope.
    Envelope(EnvelopeRef),
    /// A reply, result or other item of the runner, or the notice that a call has no result.
    Event(Position),
    /// An item that stands for what came before it, but for the last `keep` entries.
    Summary {
        /// The event.
        at: Position,
        /// How many earlier entries, summaries aside, stay in the history after it.
        keep: u32,
    },
}

/// A tool call that has no result yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OpenCall {
    /// Its id.
    pub id: String,
    /// Whether it may have had side effects.
    pub started: bool,
    /// What it asked of the outside.
    pub request: Option<Box<Request>>,
}

/// A call's need for a decision from outside the tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// Its number in the tree, counted from 1.
    pub number: u64,
    /// What is needed.
    pub kind: RequestKind,
    /// The tool.
    pub tool: String,
    /// The call's exact arguments.
    pub arguments: Json,
    /// When it was claimed, if it was.
    pub claimed: Option<Timestamp>,
    /// The decision, once there is one.
    pub decision: Option<Decision>,
}

/// What a parked call needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RequestKind {
    /// Permission to run.
    Approval,
    /// Its result, which is produced elsewhere.
    Result,
}

/// An answer that was put up for review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UnderReview {
    /// The child that reviews it.
    pub guardian: Key,
    /// The answer.
    pub text: TextRef,
    /// Whether the guardian's outcome has been delivered.
    pub ended: bool,
    /// The verdict in that outcome.
    pub verdict: Option<Verdict>,
    /// Whether other mail has come since the review began.
    pub disturbed: bool,
}

impl Session {
    pub(crate) fn new(key: Key, id: SessionId, agent: Arc<Agent>, now: Timestamp) -> Self {
        Self {
            key,
            id,
            label: None,
            parent: None,
            agent,
            children: Vec::new(),
            live: BTreeSet::new(),
            state: State::Idle,
            inbox: Inbox::default(),
            transcript: Vec::new(),
            summary: None,
            calls: Vec::new(),
            wait: None,
            timers: Vec::new(),
            timers_set: 0,
            review: None,
            last_turn: false,
            answer: None,
            causes: Vec::new(),
            resources: BTreeSet::new(),
            details: BTreeMap::new(),
            assignment: 1,
            deadline: None,
            assigned: now,
            changed: now,
            turns: 0,
            tree_turn: 0,
            latest: None,
            reviews: 0,
            runs: 0,
            retries: 0,
            interruptions: 0,
            crashes_in_calls: 0,
            usage: Usage::default(),
            budget: None,
            also_spent: None,
        }
    }

    /// The budget that it is paused at.
    pub fn spent_budget(&self) -> Option<Budget> {
        self.budget.filter(|_| matches!(self.state, State::Paused(_)))
    }

    /// The status that users see.
    pub fn status(&self) -> Status {
        match &self.state {
            State::Finished(ending) => ending.status,
            _ if self.is_stopping() => Status::Finalizing,
            State::Cleaning => Status::Finalizing,
            State::Idle | State::Sleeping { .. } => Status::Waiting,
            State::Queued(_) => Status::Queued,
            State::Running(_) => Status::Running,
            State::Paused(_) => Status::Paused,
        }
    }

    /// Its live run.
    pub fn run(&self) -> Option<Run> {
        match self.state {
            State::Running(run) => Some(run),
            _ => None,
        }
    }

    /// Its outcome, if the current assignment has one.
    pub fn ending(&self) -> Option<Ending> {
        match self.state {
            State::Finished(ending) => Some(ending),
            _ => None,
        }
    }

    /// Whether a failure, timeout or cancel is recorded and not yet published.
    pub fn is_stopping(&self) -> bool {
        !self.causes.is_empty()
    }

    /// The crashes that count toward `max_recoveries`.
    pub fn crashes_in_a_row(&self) -> u32 {
        self.interruptions.max(self.crashes_in_calls)
    }

    /// The requests that still need a decision.
    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.calls.iter().filter_map(|c| c.request.as_deref()).filter(|r| r.decision.is_none())
    }

    /// What a run works from: the last summary, the entries that it keeps, and all that follows.
    pub fn history(&self) -> Vec<TranscriptEntry> {
        let Some(index) = self.summary else { return self.transcript.clone() };
        let (before, rest) = self.transcript.split_at(index);
        let keep = match rest[0] {
            TranscriptEntry::Summary { keep, .. } => keep as usize,
            _ => 0,
        };
        let plain =
            before.iter().rev().filter(|entry| !matches!(entry, TranscriptEntry::Summary { .. }));
        let mut history: Vec<TranscriptEntry> =
            plain.take(keep).chain(&rest[..1]).copied().collect();
        history.reverse();
        history.extend(&rest[1..]);
        history
    }

    /// Whether nothing more is on its way to the session, so that an answer would be final.
    pub(crate) fn expects_nothing(&self) -> bool {
        let has_asked_for_more = self.wait.is_some() || !self.timers.is_empty();
        self.live.is_empty() && self.inbox.is_empty() && !has_asked_for_more
    }

    pub(crate) fn call(&self, id: &str) -> Option<&OpenCall> {
        self.calls.iter().find(|call| call.id == id)
    }
}
