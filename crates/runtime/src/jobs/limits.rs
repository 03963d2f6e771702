//! The limits that a caller gives its job, which stay within the server's own.

use std::time::Duration;

use homing_domain::TreeLimits;
use serde::Serialize;

/// The limits that are stored with a job. Where one is null, the server's holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobLimits {
    /// Dollars that it may spend before it pauses.
    pub max_cost_usd: Option<f64>,
    /// Tokens that it may spend before it pauses.
    pub max_tokens: Option<u64>,
    /// How long an assignment may take.
    pub timeout_seconds: Option<u32>,
}

impl JobLimits {
    /// Whether none is set.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[doc(hidden)]
impl From<JobLimits> for TreeLimits {
    fn from(given: JobLimits) -> Self {
        let mut limits = Self::new();
        limits.max_cost_usd = given.max_cost_usd;
        limits.max_tokens = given.max_tokens;
        limits.timeout = given.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        limits
    }
}

#[doc(hidden)]
impl From<TreeLimits> for JobLimits {
    fn from(stored: TreeLimits) -> Self {
        // A tree from the command line or the library can have a timeout with a fraction.
        let seconds = |timeout: Duration| timeout.as_secs_f64().ceil() as u32;
        Self {
            max_cost_usd: stored.max_cost_usd,
            max_tokens: stored.max_tokens,
            timeout_seconds: stored.timeout.map(seconds),
        }
    }
}
