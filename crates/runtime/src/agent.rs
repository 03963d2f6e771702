//! What a session is fixed to when it is spawned.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use homing_domain::{FIRST_FORMAT, Json};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// What a session is. It is stored at spawn, and stays the same across wake-ups and restarts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent(pub(crate) Arc<homing_domain::Agent>);

impl Agent {
    /// An agent with only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Arc::new(homing_domain::Agent { name: name.into(), ..Default::default() }))
    }

    /// Stores whatever the runner needs to run it, such as a prompt, a model and tools.
    pub fn with_definition(mut self, definition: &impl Serialize) -> Result<Self> {
        let json = Json::of(definition).map_err(|e| Error::json("the agent's definition", e))?;
        Arc::make_mut(&mut self.0).definition = json;
        Ok(self)
    }

    /// Bounds the turns of each assignment, below the process's `max_turns`.
    #[must_use]
    pub fn with_max_turns(mut self, turns: u32) -> Self {
        Arc::make_mut(&mut self.0).max_turns = Some(turns);
        self
    }

    /// Bounds the time of each assignment, counted from its first run.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        Arc::make_mut(&mut self.0).timeout = Some(timeout);
        self
    }

    /// Declares where it writes. Runs with overlapping paths take turns, and at most `max_writers`
    /// runs that declare any are live at once.
    #[must_use]
    pub fn with_write_paths(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Arc::make_mut(&mut self.0).write_paths = paths.into_iter().map(Into::into).collect();
        self
    }

    /// Says that its definition needs this version of the stored format. A release that does not
    /// read it leaves alone every tree in which the agent is used.
    #[doc(hidden)]
    #[must_use]
    pub fn require_format(mut self, format: u32) -> Self {
        if format > self.0.format.unwrap_or(FIRST_FORMAT) {
            Arc::make_mut(&mut self.0).format = Some(format);
        }
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How long each of its assignments may take.
    #[doc(hidden)]
    pub fn timeout(&self) -> Option<Duration> {
        self.0.timeout
    }

    /// What [`Agent::with_definition`] stored.
    pub fn definition<T: DeserializeOwned>(&self) -> Result<T> {
        self.0.definition.parse().map_err(|e| Error::json("the agent's definition", e))
    }
}
