//! The conversation between one run and its task in the host.

use std::collections::VecDeque;

use homing_runtime::{ErrorKind, RunError, Step};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::mpsc;

use crate::runner::Item;
use crate::runner::clip::clip;

/// A traceback is shown to a parent with the outcome, so it must not fill a model's context.
const MAX_TRACEBACK: usize = 8 << 10;

/// The host's end of a [`Link`]. Dropping it cancels the task, if that is running.
pub trait HostTask: Send + Sync {
    /// Starts the task.
    fn start(&mut self, params: &RawValue);

    /// Answers the request with this id.
    fn reply(&self, id: u64, result: Result<&RawValue, Fault>);
}

/// One run's line to its task in the host. Dropping it cancels the task.
pub struct Link {
    task: Box<dyn HostTask>,
    /// What arrives together stays together, so that it can share a commit.
    batches: mpsc::UnboundedReceiver<Vec<Message>>,
    arrived: VecDeque<Message>,
}

/// What a host's task sends.
#[derive(Debug)]
pub enum Message {
    /// It asks for something.
    Request(Request),
    /// It has ended with this value.
    Returned(Box<RawValue>),
    /// It has ended with an error.
    Raised(Raised),
}

/// Something that a host's task asks for.
#[derive(Debug)]
pub struct Request {
    /// What it asks for.
    pub method: String,
    /// An object, whose fields depend on the method.
    pub params: Box<RawValue>,
    /// Where the answer goes.
    pub reply_to: ReplyTo,
}

/// The id of a request, unless its sender wants no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplyTo(pub Option<u64>);

/// The error that ended a host's task.
#[derive(Clone, Debug, Deserialize)]
pub struct Raised {
    /// Its type and message.
    pub message: String,
    /// Where it came from, for people.
    pub traceback: String,
}

/// A refusal of a request. The host raises it as an error of its own language.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    /// Picks the type of that error, as `invalid` or `not_found` do.
    pub kind: String,
    /// The cause and the next step.
    pub message: String,
}

impl Link {
    /// A link to `task`, whose messages come from `batches`.
    pub fn new(
        task: impl HostTask + 'static,
        batches: mpsc::UnboundedReceiver<Vec<Message>>,
    ) -> Self {
        Self { task: Box::new(task), batches, arrived: VecDeque::new() }
    }

    /// Starts the host's task with these parameters. Call it once.
    pub fn start(&mut self, params: &impl Serialize) {
        match to_raw_value(params) {
            Ok(params) => self.task.start(&params),
            Err(error) => self.arrived.push_back(Message::Raised(Raised {
                message: format!("the run's parameters are not JSON: {error}"),
                traceback: String::new(),
            })),
        }
    }

    /// The next message. Cancel safe.
    ///
    /// It never resolves once the host has died: that is a crash, and must fail no session.
    pub async fn next(&mut self) -> Message {
        loop {
            if let Some(message) = self.arrived.pop_front() {
                return message;
            }
            match self.batches.recv().await {
                Some(batch) => self.arrived.extend(batch),
                None => std::future::pending().await,
            }
        }
    }

    /// The next message, if it has arrived already.
    pub fn try_next(&mut self) -> Option<Message> {
        while self.arrived.is_empty() {
            self.arrived.extend(self.batches.try_recv().ok()?);
        }
        self.arrived.pop_front()
    }

    /// Answers a request, if its sender wants an answer.
    pub fn reply(&self, to: ReplyTo, result: &impl Serialize) {
        let ReplyTo(Some(id)) = to else { return };
        match to_raw_value(result) {
            Ok(result) => self.task.reply(id, Ok(&result)),
            Err(error) => self.refuse(to, Fault::new("failed", error)),
        }
    }

    /// Refuses a request, if its sender wants an answer.
    pub fn refuse(&self, to: ReplyTo, fault: impl Into<Fault>) {
        if let ReplyTo(Some(id)) = to {
            self.task.reply(id, Err(fault.into()));
        }
    }
}

impl Request {
    /// Its parameters.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, RunError> {
        serde_json::from_str(self.params.get()).map_err(|error| {
            RunError::fail(format_args!("the request `{}` cannot be read: {error}", self.method))
        })
    }

    /// The error for a method that the run does not serve.
    pub fn unknown(&self) -> RunError {
        RunError::fail(format_args!("this agent has no method `{}`", self.method))
    }
}

impl Raised {
    /// Adds the session's failure to a step, with the traceback as a detail of the outcome.
    pub fn record(&self, step: &mut Step<'_, Item>) {
        if !self.traceback.is_empty() {
            step.detail("traceback", clip(&self.traceback, MAX_TRACEBACK));
        }
        step.fail(self.message.clone(), None);
    }
}

impl Fault {
    /// A fault of this kind.
    pub fn new(kind: impl Into<String>, message: impl std::fmt::Display) -> Self {
        Self { kind: kind.into(), message: message.to_string() }
    }
}

impl From<&homing_runtime::Error> for Fault {
    fn from(error: &homing_runtime::Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Invalid => "invalid",
            ErrorKind::NotFound => "not_found",
            ErrorKind::Conflict | ErrorKind::Stale => "conflict",
            ErrorKind::Limit => "limit",
            _ if error.is_retryable() => "unavailable",
            _ => "failed",
        };
        Self::new(kind, error)
    }
}

impl From<homing_runtime::Error> for Fault {
    fn from(error: homing_runtime::Error) -> Self {
        Self::from(&error)
    }
}
