//! The time for which a provider has asked to be left alone.

use std::time::{Duration, SystemTime};

use homing_agent::model::ModelError;
use tokio::time::Instant;

/// It ends by either clock. The steady one stands still while a laptop sleeps, and the other can be
/// set back.
#[derive(Debug, Default)]
pub(super) struct Cooldown {
    until: Option<(Instant, SystemTime)>,
    reason: String,
}

impl Cooldown {
    pub(super) fn remaining(&self) -> Duration {
        let Some((steady, wall)) = self.until else { return Duration::ZERO };
        let by_wall_clock = wall.duration_since(SystemTime::now()).unwrap_or_default();
        steady.saturating_duration_since(Instant::now()).min(by_wall_clock)
    }

    pub(super) fn extend(&mut self, wait: Duration, reason: &str) {
        if self.remaining() < wait {
            self.until = Some((Instant::now() + wait, SystemTime::now() + wait));
            reason.clone_into(&mut self.reason);
        }
    }

    /// What is left of it, or an error if that is more than `patience`.
    pub(super) fn check(&self, patience: Duration) -> Result<Duration, ModelError> {
        let remaining = self.remaining();
        if remaining > patience {
            return Err(ModelError::CoolingDown { reason: self.reason.clone(), remaining });
        }
        Ok(remaining)
    }
}
