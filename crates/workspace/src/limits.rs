//! Which limits hold for a tree, whoever runs it.
//!
//! Each cap comes from the first of these that has it:
//!
//! 1. the tree's [`TreeLimits`](homing_runtime::TreeLimits), which a caller gave;
//! 2. the config file that a caller named for the tree, as the tree's label has it;
//! 3. the config of the process that runs the tree.
//!
//! Named configs and lists are kept in labels, so that their trees need no newer format.

use homing_runtime::{Labels, Limits, Snapshot};
use serde_json::{Value, json};

use crate::Workspace;
use crate::list::Size;
use crate::named_config::NamedConfig;

impl Workspace {
    /// The limits of the process as a whole.
    pub(crate) fn process_limits(&self) -> Limits {
        let mut limits = self.setup.limits.clone();
        limits.max_running = limits.max_running.max(self.slots_for_lists);
        limits
    }

    /// Fits the process's limits to one tree. A label that cannot be read is someone else's.
    pub(crate) fn tree_limits(&self) -> impl Fn(Labels<'_>, &mut Limits) + Send + Sync + use<> {
        let max_running = self.setup.limits.max_running;
        let own = self.setup.named.clone();
        move |labels, limits| {
            // The slots that were added for a list are not for other trees.
            limits.max_running = max_running;
            if let Ok(Some(size)) = labels.get::<Size>(Size::LABEL) {
                size.apply(limits);
            }
            // If this process has read the same file since, its own limits hold the newer values.
            if let Ok(Some(stored)) = labels.get::<NamedConfig>(NamedConfig::LABEL)
                && !own.as_ref().is_some_and(|own| own.supersedes(&stored))
            {
                stored.apply(limits);
            }
        }
    }

    /// Tells the trees for which a config file was named that this process has not read.
    pub(crate) fn has_other_config(&self) -> impl Fn(Labels<'_>) -> bool + Send + Sync + use<> {
        let own = self.setup.named.clone();
        move |labels| match labels.get::<NamedConfig>(NamedConfig::LABEL) {
            Ok(Some(stored)) => !stored.is_read_by(own.as_ref()),
            _ => false,
        }
    }

    /// The label that continuing the tree under this config gives it, if that is a change.
    pub(crate) fn config_label_for(&self, tree: &Snapshot) -> Option<(&'static str, Value)> {
        let own = self.setup.named.as_ref()?;
        let stored = NamedConfig::of(tree);
        // Another file that sets no cap, such as one with only a provider, must lift none.
        let replaces = own.has_caps() || stored.as_ref().is_none_or(|it| it.is_same_file(own));
        (replaces && stored.as_ref() != Some(own)).then(|| (NamedConfig::LABEL, json!(own)))
    }
}
