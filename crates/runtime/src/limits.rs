//! The process's limits as they apply to one tree.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use homing_domain::{DeriveLimits, Json, Limits, Tree};

use crate::labels::Labels;

pub(crate) type LimitsHook = Arc<dyn Fn(Labels<'_>, &mut Limits) + Send + Sync>;

/// The process's limits, and the hook that fits them to a tree.
#[derive(Clone)]
pub(crate) struct LimitSource {
    pub(crate) process: Limits,
    pub(crate) hook: Option<LimitsHook>,
}

impl DeriveLimits for LimitSource {
    fn derive(&self, labels: &BTreeMap<String, Json>) -> Limits {
        let mut limits = self.process.clone();
        if let Some(hook) = &self.hook {
            hook(Labels(labels), &mut limits);
        }
        limits
    }
}

impl fmt::Debug for LimitSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimitSource").field("process", &self.process).finish_non_exhaustive()
    }
}

/// The limits last derived for one tree, so that the hook is not called for every commit.
#[derive(Default)]
pub(crate) struct LimitCache {
    /// While this handle is held, a change to the tree's labels moves them to a new allocation.
    labels: Option<Arc<BTreeMap<String, Json>>>,
    derived: Limits,
}

impl LimitCache {
    /// The limits in force for the tree.
    pub(crate) fn effective(&mut self, source: &LimitSource, tree: &Tree) -> Limits {
        // A tree that is not created yet has no labels to derive anything from.
        if tree.root().is_none() {
            return source.process.clone();
        }
        if !self.labels.as_ref().is_some_and(|labels| Arc::ptr_eq(labels, &tree.labels)) {
            self.labels = Some(tree.labels.clone());
            self.derived = source.derive(&tree.labels);
        }
        tree.effective_limits(&self.derived)
    }
}
