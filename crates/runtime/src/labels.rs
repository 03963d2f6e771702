//! A tree's labels, and the hooks that decide by them.

use std::collections::BTreeMap;
use std::sync::Arc;

use homing_domain::Json;
use serde::de::DeserializeOwned;

use crate::{Agent, Error, Result};

/// The label of a tree that was submitted as a job. Its value is the task's options.
pub(crate) const JOB_LABEL: &str = "job";

/// The label of a tree for which a config file was named. Its `file` is the path.
pub const CONFIG_LABEL: &str = "config";

/// The label of a tree that a program with agents of its own began. Only such a program runs it.
pub const APP_LABEL: &str = "app";

/// A tree's labels, as [`Builder::derive_limits`](crate::Builder::derive_limits) shows them.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Labels<'a>(pub(crate) &'a BTreeMap<String, Json>);

impl Labels<'_> {
    /// The label of this name, if the tree has it.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.0.get(name).map(Json::parse).transpose().map_err(|e| Error::json("the label", e))
    }
}

pub(crate) type CodeHook = Arc<dyn Fn(Labels<'_>, &[Agent]) -> Option<String> + Send + Sync>;

pub(crate) type YieldHook = Arc<dyn Fn(Labels<'_>) -> bool + Send + Sync>;
