//! The limits that are stored with one tree.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Refusal;
use crate::refusal::refuse;

/// Limits that are stored with one tree, and hold whichever process runs it.
///
/// Each one that is set replaces the process's value in [`Limits`](crate::Limits), whether it is higher or lower.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TreeLimits {
    /// Tokens that the tree may spend before it pauses.
    pub max_tokens: Option<u64>,
    /// Dollars that the tree may spend before it pauses.
    pub max_cost_usd: Option<f64>,
    /// How long an assignment of the root may take.
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
}

/// The form in journals and mail.
#[derive(Serialize, Deserialize)]
#[serde(remote = "TreeLimits")]
pub(crate) struct StoredLimits {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_cost_usd: Option<f64>,
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    timeout: Option<Duration>,
}

/// A limit on spending, at which a tree pauses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Budget {
    /// `max_tokens`.
    Tokens,
    /// `max_cost_usd`.
    Cost,
}

impl TreeLimits {
    /// No limits of the tree's own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Pauses the tree once it has spent this many tokens.
    #[must_use]
    pub fn with_max_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Pauses the tree once it has spent this many dollars.
    #[must_use]
    pub fn with_max_cost_usd(self, usd: f64) -> Self {
        Self { max_cost_usd: Some(usd), ..self }
    }

    /// Ends an assignment of the root that takes longer than this.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Whether no limit is set.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Refuses a limit under which nothing could run.
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        if self.max_tokens == Some(0) {
            refuse!(Invalid, "max_tokens is 0; give at least 1");
        }
        if let Some(usd) = self.max_cost_usd
            && !(usd.is_finite() && usd > 0.0)
        {
            refuse!(Invalid, "max_cost_usd is {usd}; give an amount above 0");
        }
        if self.timeout == Some(Duration::ZERO) {
            refuse!(Invalid, "the timeout is 0; give a longer one");
        }
        Ok(())
    }

    /// These limits, and those of `earlier` that they do not name.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self {
            max_tokens: self.max_tokens.or(earlier.max_tokens),
            max_cost_usd: self.max_cost_usd.or(earlier.max_cost_usd),
            timeout: self.timeout.or(earlier.timeout),
        }
    }

    /// What equality and hashing go by. The amount is taken as bits, so that `Eq` holds.
    fn key(&self) -> (Option<u64>, Option<u64>, Option<Duration>) {
        (self.max_tokens, self.max_cost_usd.map(f64::to_bits), self.timeout)
    }
}

impl PartialEq for TreeLimits {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for TreeLimits {}

impl Hash for TreeLimits {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}
