//! The `--config` file that a tree was started with, as its label holds it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use homing_runtime::hints::CONFIG_LABEL;
use homing_runtime::{Limits, Snapshot, Timestamp};
use serde::{Deserialize, Serialize};

/// A config file that a caller named, and the caps that the file itself sets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NamedConfig {
    /// Absolute, with its links left in: a deployment may point one at each new version.
    pub(crate) file: String,
    /// When it was read. Of two processes that were given one file, the later reading holds.
    #[serde(default)]
    pub(crate) read: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_cost_usd: Option<f64>,
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub(crate) timeout: Option<Duration>,
}

impl NamedConfig {
    pub(crate) const LABEL: &str = CONFIG_LABEL;

    pub(crate) fn of(tree: &Snapshot) -> Option<Self> {
        tree.assignment(tree.root().id).ok()?.label(Self::LABEL).ok()?
    }

    pub(crate) fn has_caps(&self) -> bool {
        self.max_tokens.is_some() || self.max_cost_usd.is_some() || self.timeout.is_some()
    }

    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        let real = |config: &Self| Path::new(&config.file).canonicalize().ok();
        self.file == other.file || real(self).is_some_and(|own| Some(own) == real(other))
    }

    /// Whether this is a later reading of the file that `stored` was read from.
    pub(crate) fn supersedes(&self, stored: &Self) -> bool {
        self.read > stored.read && self.is_same_file(stored)
    }

    /// Whether a process that was given `own` has read this file.
    pub(crate) fn is_read_by(&self, own: Option<&Self>) -> bool {
        own.is_some_and(|own| own.is_same_file(self))
    }

    pub(crate) fn apply(&self, limits: &mut Limits) {
        limits.max_tokens = self.max_tokens.unwrap_or(limits.max_tokens);
        limits.max_cost_usd = self.max_cost_usd.or(limits.max_cost_usd);
        limits.timeout = self.timeout.or(limits.timeout);
    }
}

/// The config file that was named for the tree, if this machine still has it.
pub fn named_config(tree: &Snapshot) -> Option<PathBuf> {
    Some(PathBuf::from(NamedConfig::of(tree)?.file)).filter(|file| file.is_file())
}
