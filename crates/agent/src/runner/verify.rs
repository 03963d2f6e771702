//! The check that an agent's answer must pass.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A command that must pass before an answer is published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verify {
    /// A shell command, run where the session works.
    pub command: String,
    /// How many times a failure is handed back.
    pub retries: u32,
    /// How long it may run before it counts as failed, if not 30 minutes.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "humantime_serde")]
    pub timeout: Option<Duration>,
}

impl Verify {
    pub(super) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_mins(30))
    }
}
