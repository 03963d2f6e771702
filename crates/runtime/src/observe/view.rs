//! What readers are shown. These serialize to the JSON that scripts rely on.

use homing_domain::{
    Key, Pause, RequestKind, Session, SessionId, State, Status, Timestamp, Tree, Until, Usage, Wait,
};
use serde::Serialize;
use serde_json::Value;

use crate::Envelope;
use crate::labels::APP_LABEL;

/// One session's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Session))]
#[non_exhaustive]
pub struct SessionView {
    /// Its id.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub id: SessionId,
    /// Its parent.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub parent: Option<SessionId>,
    /// Its agent's name.
    pub agent: String,
    /// The name that was asked for, if that had to be slugged.
    pub label: Option<String>,
    /// Where it stands.
    pub status: Status,
    /// Why it is queued, waiting, paused or finalizing, for people.
    pub reason: Option<String>,
    /// The timer that it waits on before its run goes on, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleep: Option<SleepView>,
    /// The timers that it has set and that are still pending, the earliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub timers: Vec<TimerView>,
    /// Its current assignment, counted from 1.
    pub assignment: u32,
    /// Runs started.
    pub runs: u32,
    /// Turns in the current assignment.
    pub turns: u32,
    /// Envelopes not yet admitted.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub pending: usize,
    /// Entries in its transcript.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub entries: usize,
    /// What it has spent itself.
    pub usage: Usage,
    /// When the current assignment was given.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub assigned: Timestamp,
    /// When its state last changed.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub changed: Timestamp,
    /// Its calls that wait for a decision.
    pub requests: Vec<RequestView>,
}

/// A run that was put off, as after a rate limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Sleep))]
#[non_exhaustive]
pub struct SleepView {
    /// When it goes on.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub until: Timestamp,
    /// Why it was put off.
    pub reason: String,
}

/// A pending timer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Timer))]
#[non_exhaustive]
pub struct TimerView {
    /// Its name.
    pub name: String,
    /// When it is due.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub at: Timestamp,
    /// What the session is sent then.
    pub note: String,
}

/// A call that waits for a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Request))]
#[non_exhaustive]
pub struct RequestView {
    /// Its number in the tree.
    pub id: u64,
    /// What it needs: `approval`, or `result` for an external tool.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub kind: RequestKind,
    /// The tool.
    pub tool: String,
    /// Its exact arguments.
    pub arguments: Value,
    /// When it was claimed, if it was. It may have taken effect since.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<u64>))]
    pub claimed: Option<Timestamp>,
}

/// A call that waits for a decision, with its session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ParkedCall {
    /// The session that made it.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub session: SessionId,
    /// The call.
    #[serde(flatten)]
    pub request: RequestView,
}

/// A session and its descendants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Tree))]
#[non_exhaustive]
pub struct TreeView {
    /// Each before its children.
    pub sessions: Vec<SessionView>,
    /// What the whole tree has spent.
    pub usage: Usage,
    /// Whether a process holds the tree now. None does while there is nothing to run.
    pub owned: bool,
    /// The host that the tree is pinned to, if it is. Only a worker there runs it.
    pub host: Option<String>,
    /// The last event that this shows, from which the events can be followed.
    pub cursor: String,
}

/// One entry of a transcript.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// An admitted envelope.
    Envelope(Envelope),
    /// One of the runner's items, such as a reply or a tool's result.
    Item(Value),
}

/// A session's mail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Inbox {
    /// The envelopes that were asked for, in order of delivery.
    pub envelopes: Vec<InboxItem>,
    /// How many have been delivered in all.
    pub delivered: u64,
}

/// An envelope and where it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct InboxItem {
    /// The envelope.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// Whether it has entered the transcript.
    pub admitted: bool,
    /// The number of the live run, if that run may not admit it.
    pub fenced_to: Option<u32>,
}

impl SessionView {
    pub(crate) fn of(tree: &Tree, key: Key) -> Self {
        let session = &tree[key];
        let request = |request: &homing_domain::Request| RequestView {
            id: request.number,
            kind: request.kind,
            claimed: request.claimed,
            tool: request.tool.clone(),
            arguments: request
                .arguments
                .parse()
                .unwrap_or_else(|_| request.arguments.as_str().into()),
        };
        let timer = |homing_domain::Timer { name, at, note }| TimerView { name, at, note };
        let requests = session.requests().filter(|_| !session.is_stopping());
        Self {
            id: session.id.clone(),
            parent: session.parent.map(|parent| tree[parent].id.clone()),
            agent: session.agent.name.clone(),
            label: session.label.as_deref().map(str::to_owned),
            status: session.status(),
            reason: reason(tree, session),
            sleep: sleep(session),
            timers: session.timers.iter().cloned().map(timer).collect(),
            assignment: session.assignment,
            runs: session.runs,
            turns: session.turns,
            pending: session.inbox.len(),
            entries: session.transcript.len(),
            usage: session.usage,
            assigned: session.assigned,
            changed: session.changed,
            requests: requests.map(request).collect(),
        }
    }
}

impl ParkedCall {
    pub(crate) fn of(tree: &Tree, top: Key) -> Vec<Self> {
        let mut calls = Vec::new();
        for parked in tree.subtree(top).filter(|session| session.requests().next().is_some()) {
            for request in SessionView::of(tree, parked.key).requests {
                calls.push(Self { session: parked.id.clone(), request });
            }
        }
        calls
    }
}

fn sleep(session: &Session) -> Option<SleepView> {
    let State::Sleeping { until, reason } = &session.state else { return None };
    Some(SleepView { until: *until, reason: reason.clone() })
}

fn children(count: usize) -> String {
    if count == 1 { "1 child".to_owned() } else { format!("{count} children") }
}

/// What a session waits for that has a timer and no working child.
fn only_timer(session: &Session) -> Option<String> {
    let timer = session.timers.first().filter(|_| session.live.is_empty())?;
    Some(format!("for a timer at {}: {}", timer.at, timer.note))
}

fn reason(tree: &Tree, session: &Session) -> Option<String> {
    if let Some(cause) = session.causes.first() {
        return Some(format!("stopping: {cause}"));
    }
    Some(match &session.state {
        State::Running(_) | State::Finished(_) => return None,
        State::Cleaning => "cleaning up".to_owned(),
        State::Queued(_) if tree.labels.contains_key(APP_LABEL) => {
            "for a free slot in the app that has its code".to_owned()
        }
        State::Queued(_) if session.agent.write_paths.is_empty() => "for a free slot".to_owned(),
        State::Queued(_) => "for a free slot and its write paths".to_owned(),
        State::Sleeping { until, reason } => format!("until {until}: {reason}"),
        State::Paused(Pause::Trouble(reason)) => reason.clone(),
        State::Paused(Pause::Requests) => {
            let request = session.requests().next()?;
            let need =
                if request.kind == RequestKind::Approval { "approval" } else { "the result" };
            format!("for {need} of {}", request.tool)
        }
        State::Idle => match session.wait.as_deref() {
            Some(Wait::Reply) => "for its parent's reply".to_owned(),
            Some(Wait::Children { named, deadline, .. }) if named.is_empty() => match deadline {
                Some(deadline) => format!("until {deadline}"),
                None if let Some(timer) = only_timer(session) => timer,
                None if session.live.is_empty() => "for a message".to_owned(),
                None => format!("for a message or {}", children(session.live.len())),
            },
            Some(Wait::Children { remaining, until: Until::Any, .. }) => {
                format!("for any of {}", children(remaining.len()))
            }
            Some(Wait::Children { remaining, .. }) => format!("for {}", children(remaining.len())),
            None if session.review.is_some() => "for its guardian".to_owned(),
            None if session.agent.external => "for work done elsewhere".to_owned(),
            None if let Some(timer) = only_timer(session) => timer,
            None => format!("for {}", children(session.live.len())),
        },
    })
}
