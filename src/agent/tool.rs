//! An async function as a tool.

use std::any::TypeId;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use homing_agent::functions::{Check, Function, FunctionCall, Traits};
use homing_agent::tool::{CallResult, ToolError as CallError, ToolSpec, parse_arguments};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::SetupError;
use crate::SessionId;

type Work = Pin<Box<dyn Future<Output = CallResult> + Send>>;

/// An async function that a model can call. To give it to several agents, clone it.
///
/// It runs without asking and counts as having side effects, unless it is marked otherwise.
#[derive(Clone)]
#[must_use]
pub struct Tool {
    spec: ToolSpec,
    traits: Traits,
    check: Check,
    handler: Arc<dyn Fn(FunctionCall) -> Work + Send + Sync>,
}

impl Tool {
    /// Makes a tool of `function`.
    ///
    /// Its arguments are a struct with named fields, whose doc comments the model sees, or `()`.
    /// The model gets a string that it returns as it is, and any other value as JSON.
    ///
    /// A cancel, a timeout or a shutdown drops its future. It must not block the thread.
    pub fn new<Arguments, Output, Running>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(Arguments, ToolCall) -> Running + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned + JsonSchema + 'static,
        Output: Serialize + 'static,
        Running: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        let handler = move |call: FunctionCall| -> Work {
            let FunctionCall { key, session, arguments, .. } = call;
            let running = parse(arguments).map(|it| function(it, ToolCall { session, key }));
            Box::pin(async move {
                let output = running?.await.map_err(|error| CallError::Model(error.0))?;
                text_of(&output)
            })
        };
        let parameters = homing_agent::tool::schema_of::<Arguments>();
        Self {
            spec: ToolSpec { name: name.into(), description: description.into(), parameters },
            traits: Traits::default(),
            check: |arguments| parse::<Arguments>(arguments.clone()).map(drop),
            handler: Arc::new(handler),
        }
    }

    /// Says that it changes nothing. Such calls may overlap, and one that a crash cut off is made
    /// again.
    pub fn read_only(mut self) -> Self {
        self.traits.read_only = true;
        self
    }

    /// Has each call wait until [`Session::decide`](crate::Session::decide) approves it.
    pub fn with_approval(mut self) -> Self {
        self.traits.approval = true;
        self
    }

    /// Says that it uses something which only this host has, such as a file. Its first call then
    /// [pins the tree](crate::Run::pin_to_host) here.
    pub fn pins_to_host(mut self) -> Self {
        self.traits.pins_to_host = true;
        self
    }

    pub(super) fn name(&self) -> &str {
        &self.spec.name
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.handler, &other.handler) && self.traits == other.traits
    }

    pub(super) fn to_function(&self) -> Result<Function, SetupError> {
        let handler = self.handler.clone();
        let function = Function::new(self.spec.clone(), self.traits, move |call| handler(call));
        Ok(function.map_err(|error| SetupError(error.to_string()))?.with_check(self.check))
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("name", &self.spec.name).finish_non_exhaustive()
    }
}

fn parse<Arguments: DeserializeOwned + 'static>(arguments: Value) -> Result<Arguments, CallError> {
    // A model always sends an object, and serde reads `()` only from null.
    let takes_nothing = TypeId::of::<Arguments>() == TypeId::of::<()>();
    parse_arguments(if takes_nothing { Value::Null } else { arguments })
}

fn text_of(output: &impl Serialize) -> CallResult {
    let json = serde_json::to_string(output).map_err(|error| {
        CallError::Model(format!("the tool ran, but its result cannot be written as JSON: {error}"))
    })?;
    Ok(serde_json::from_str::<String>(&json).unwrap_or(json))
}

/// What a tool is told of the call that it answers.
#[derive(Clone, Debug)]
pub struct ToolCall {
    session: SessionId,
    key: String,
}

impl ToolCall {
    /// The call's id, for use as an idempotency key. It is the same after a crash, no other call of
    /// any tree has it, and it is at most 80 ASCII letters, digits and `-`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The session that made the call.
    pub fn session(&self) -> &SessionId {
        &self.session
    }
}

/// Why a tool gave no result. The model gets this text, and the session goes on.
///
/// Any error or string converts to one, with `?` or `into`.
#[derive(Clone, Debug)]
pub struct ToolError(String);

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for ToolError {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut text = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            text = format!("{text}: {cause}");
        }
        Self(text)
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
