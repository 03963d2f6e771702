//! What a host can ask of the engine: starting, steering and reading sessions.
//!
//! Every call is safe to repeat, since a host repeats what an engine that died had not answered.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use homing::{Decision, ErrorKind, EventView, Events, Session, Task, TreeLimits};
use homing_agent::hosted::Fault;
use homing_runtime::hints::PauseCause;
use homing_runtime::{HigherCap, ParkedCall};
use homing_workspace::{Runtime, waiting_approvals};
use serde::Deserialize;
use serde_json::json;

use super::connection::{Call, fault_of, lock};
use super::wire::{Answer, result};

/// The most events in one answer.
const EVENTS_AT_ONCE: usize = 256;

pub(super) struct Methods<'a> {
    runtime: &'a Runtime,
    /// The host's readers of events, between its calls.
    readers: Mutex<HashMap<u64, Events>>,
}

/// The session that a call is for.
#[derive(Deserialize)]
struct Addressed {
    session: String,
    incarnation: Option<String>,
    /// Makes a command safe to repeat.
    key: Option<String>,
}

#[derive(Deserialize)]
struct Start {
    id: String,
    agent: String,
    task: String,
    limits: Limits,
}

#[derive(Deserialize)]
struct Limits {
    max_tokens: Option<u64>,
    max_cost_usd: Option<f64>,
    timeout_ms: Option<u64>,
}

impl From<Limits> for TreeLimits {
    fn from(given: Limits) -> Self {
        let mut limits = Self::new();
        limits.max_tokens = given.max_tokens;
        limits.max_cost_usd = given.max_cost_usd;
        limits.timeout = given.timeout_ms.map(Duration::from_millis);
        limits
    }
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

#[derive(Deserialize)]
struct Resume {
    retry_failed: bool,
}

#[derive(Deserialize)]
struct Decide {
    request: Option<u64>,
    /// The reason, for a denial.
    deny: Option<String>,
}

#[derive(Deserialize)]
struct Reader {
    reader: u64,
    after: Option<String>,
}

impl<'a> Methods<'a> {
    pub(super) fn new(runtime: &'a Runtime) -> Self {
        Self { runtime, readers: Mutex::default() }
    }

    pub(super) async fn call(&self, call: &Call) -> Answer {
        match call.method.as_str() {
            "start" => self.start(call.parse()?).await,
            "all_requests" => result(&self.all_requests().await?),
            "close_events" => {
                lock(&self.readers).remove(&call.parse::<Reader>()?.reader);
                result(&())
            }
            _ => self.call_session(self.session(call.parse()?)?, call).await,
        }
    }

    async fn call_session(&self, session: Session, call: &Call) -> Answer {
        match call.method.as_str() {
            "outcome" => result(&session.outcome().await?),
            "settled" => result(&session.settled().await?),
            "send" => result(&session.send(call.parse::<Text>()?.text).await.map(drop)?),
            "cancel" => result(&session.cancel().await?),
            "set_limits" => result(&session.set_limits(call.parse::<Limits>()?.into()).await?),
            "resume" if call.parse::<Resume>()?.retry_failed => {
                result(&session.retry_failed().await?)
            }
            "resume" => result(&session.resume().await?),
            "decide" => {
                let Decide { request, deny } = call.parse()?;
                let decision = deny.map_or(Decision::Approve, Decision::Deny);
                result(&session.decide(request, decision).await?)
            }
            "status" => result(&session.snapshot().await?.session(session.id())?.status),
            "requests" => result(&waiting_approvals(&session.snapshot().await?, session.id())?),
            "pauses" => pauses(&session).await,
            "events" => self.events(&session, call.parse()?).await,
            method => Err(Fault::new("invalid", format_args!("there is no method `{method}`"))),
        }
    }

    fn session(&self, addressed: Addressed) -> Result<Session, Fault> {
        let mut session = self.runtime.homing().session(addressed.session)?;
        if let Some(incarnation) = addressed.incarnation {
            session = session.in_incarnation(&incarnation)?;
        }
        if let Some(key) = addressed.key {
            session = session.with_key(key);
        }
        Ok(session)
    }

    async fn start(&self, start: Start) -> Answer {
        let task = Task::new(start.task).with_agent(start.agent);
        let started = self.runtime.start_with_limits(Some(&start.id), task, start.limits.into());
        let session = started.await.map_err(fault_of)?.session;
        result(&json!({"session": session.id(), "incarnation": session.incarnation()}))
    }

    /// The calls that wait for approval in any tree of the workspace.
    async fn all_requests(&self) -> Result<Vec<ParkedCall>, Fault> {
        let observer = self.runtime.homing().observer();
        let scope = self.runtime.workspace().scope();
        let mut calls = Vec::new();
        for root in observer.unfinished().await? {
            match observer.snapshot(&root).await {
                Ok(tree) if tree.scope() == scope => calls.extend(waiting_approvals(&tree, &root)?),
                Ok(_) => {}
                // It was deleted since it was listed.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if error.is_retryable() => return Err(error.into()),
                // One tree that cannot be read hides no other.
                Err(error) => tracing::warn!("{error}"),
            }
        }
        Ok(calls)
    }

    /// Waits for the next events. An answer with none means that the session has finished.
    async fn events(&self, session: &Session, asked: Reader) -> Answer {
        let kept = lock(&self.readers).remove(&asked.reader);
        let observer = self.runtime.homing().observer();
        let mut events = match kept {
            Some(events) => events,
            None => observer.events(session.id(), asked.after.as_deref()).await?,
        };
        let mut batch: Vec<EventView> = Vec::new();
        while batch.len() < EVENTS_AT_ONCE {
            match events.next().await? {
                Some(event) => batch.push(event),
                None if batch.is_empty() && !events.is_finished() => events.may_have_more().await,
                None => break,
            }
        }
        if !batch.is_empty() {
            lock(&self.readers).insert(asked.reader, events);
        }
        result(&batch)
    }
}

/// Why the session's tree needs a person.
async fn pauses(session: &Session) -> Answer {
    let tree = session.snapshot().await?;
    let causes = PauseCause::all(&tree).into_iter();
    let causes: Vec<_> =
        causes.map(|cause| json!({"session": cause.first, "reason": cause.reason})).collect();
    result(&json!({
        "causes": causes,
        "requests": waiting_approvals(&tree, &tree.root().id)?,
        "needs_higher_cap": HigherCap::for_tree(&tree).is_some(),
    }))
}
