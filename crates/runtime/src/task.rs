//! Work to start.

use std::collections::BTreeMap;

use homing_domain::{Json, TreeLimits};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Labels, Result};

/// Work for a new session. Plain text converts to one.
#[derive(Clone, Debug)]
pub struct Task {
    pub(crate) text: String,
    pub(crate) name: Option<String>,
    pub(crate) title: Option<Box<str>>,
    agent: Option<String>,
    options: Map<String, Value>,
    pub(crate) labels: BTreeMap<String, Json>,
    pub(crate) limits: TreeLimits,
    pub(crate) external: bool,
    pub(crate) message: Option<Box<str>>,
}

impl Task {
    /// A task whose text is the session's first message.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            name: None,
            title: None,
            agent: None,
            options: Map::new(),
            labels: BTreeMap::new(),
            limits: TreeLimits::default(),
            external: false,
            message: None,
        }
    }

    /// Gives the session a label other than the name that was asked for.
    #[doc(hidden)]
    #[must_use]
    pub fn with_title(self, title: &str) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Gives a new root a message in the commit that creates it, so that it never runs without.
    /// Unlike the task, the message is no part of what makes two requests the same work.
    #[doc(hidden)]
    #[must_use]
    pub fn with_message(self, text: String) -> Self {
        Self { message: Some(text.into()), ..self }
    }

    /// Names the agent. The default is `supervisor` for a root and `worker` for a child.
    #[must_use]
    pub fn with_agent(self, agent: impl Into<String>) -> Self {
        Self { agent: Some(agent.into()), ..self }
    }

    /// Names the child, or gives a root its id. A child's name is slugged if need be.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Adds something for [`Runner::define`](crate::Runner::define) to read, such as a model.
    #[must_use]
    pub fn with_option(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.options.insert(name.into(), value.into());
        self
    }

    /// Gives a root's tree a label, which runs can read. It replaces the runtime's of that name.
    #[must_use]
    pub fn with_label(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.labels.insert(name.into(), Json::from(&value.into()));
        self
    }

    /// Stores limits with a new root's tree, in its first commit. A child is refused if it has any.
    ///
    /// A tree that already exists is the same work whatever limits are given, and keeps its own.
    /// Change those with [`Session::set_limits`](crate::Session::set_limits).
    #[must_use]
    pub fn with_limits(self, limits: TreeLimits) -> Self {
        Self { limits, ..self }
    }

    /// Marks a child whose work is done elsewhere. It never runs, and stays `waiting` until
    /// [`Session::complete`](crate::Session::complete) reports its result.
    #[must_use]
    pub fn external(self) -> Self {
        Self { external: true, ..self }
    }

    /// The session's first message.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The agent that was asked for.
    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// What was given to [`Task::with_label`] under this name.
    #[doc(hidden)]
    pub fn label<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Labels(&self.labels).get(name)
    }

    /// What was given to [`Task::with_limits`].
    pub fn limits(&self) -> TreeLimits {
        self.limits
    }

    /// What was added with [`Task::with_option`].
    pub fn options(&self) -> &Map<String, Value> {
        &self.options
    }
}

impl From<String> for Task {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for Task {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}
