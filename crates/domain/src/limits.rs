//! The bounds that a process puts on its trees.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// The most bytes in one task or message.
pub const MAX_TEXT: usize = 8 << 20;

/// The `[limits]` section of the config. These belong to the process, so raising one and resuming
/// lets a tree go on. A tree's own [`TreeLimits`](crate::TreeLimits) replace them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Runs at once in this process.
    #[serde(deserialize_with = "positive")]
    pub max_running: u32,
    /// Of those, runs of agents with declared write paths.
    #[serde(deserialize_with = "positive")]
    pub max_writers: u32,
    /// Levels below the root.
    pub max_depth: u32,
    /// Sessions in a tree, the root included.
    #[serde(deserialize_with = "positive")]
    pub max_sessions: u32,
    /// Turns in one assignment of one session.
    #[serde(deserialize_with = "positive")]
    pub max_turns: u32,
    /// Tokens that a tree may spend before it pauses.
    #[serde(deserialize_with = "positive")]
    pub max_tokens: u64,
    /// Dollars that a tree may spend before it pauses.
    #[serde(deserialize_with = "dollars")]
    pub max_cost_usd: Option<f64>,
    /// How long a root's assignment may take.
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
    /// Messages in one inbox. Outcomes are never refused.
    #[serde(deserialize_with = "positive")]
    pub max_pending: u32,
    /// Crashes in a row that a session may be resumed after.
    pub max_recoveries: u32,
    /// Passing failures in a row before a session pauses.
    pub max_retries: u32,
    /// Bytes of an outcome that its parent is shown at once.
    #[serde(deserialize_with = "positive")]
    pub max_outcome_bytes: u32,
    /// Bytes that one safe point admits. It always admits at least one envelope.
    #[serde(deserialize_with = "positive")]
    pub max_admit_bytes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_running: 16,
            max_writers: 3,
            max_depth: 3,
            max_sessions: 1000,
            max_turns: 200,
            max_tokens: 20_000_000,
            max_cost_usd: None,
            timeout: None,
            max_pending: 10_000,
            max_recoveries: 5,
            max_retries: 100,
            max_outcome_bytes: 16 << 10,
            max_admit_bytes: 256 << 10,
        }
    }
}

fn positive<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default + PartialEq,
{
    let value = T::deserialize(deserializer)?;
    if value == T::default() { Err(D::Error::custom("must be at least 1")) } else { Ok(value) }
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match Option::<f64>::deserialize(deserializer)? {
        Some(usd) if !(usd.is_finite() && usd > 0.0) => {
            Err(D::Error::custom("must be an amount above 0"))
        }
        usd => Ok(usd),
    }
}
