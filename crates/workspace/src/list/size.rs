//! What a list needs of whichever process runs it.

use homing_runtime::{Limits, Snapshot};
use serde::{Deserialize, Serialize};

use crate::{Result, Workspace};

/// A list's size, as its tree's label holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Size {
    pub(super) items: u32,
    pub(super) jobs: Option<u32>,
}

impl Size {
    pub(crate) const LABEL: &str = "each";

    pub(super) fn of(tree: &Snapshot) -> Option<Self> {
        tree.assignment(tree.root().id).ok()?.label(Self::LABEL).ok()?
    }

    pub(crate) fn apply(&self, limits: &mut Limits) {
        // The configured number is left for the children's own children.
        limits.max_sessions = limits.max_sessions.saturating_add(self.items);
        limits.max_running = self.jobs.unwrap_or(limits.max_running);
    }
}

/// Whether the tree works through a list.
pub fn is_list(tree: &Snapshot) -> bool {
    Size::of(tree).is_some()
}

impl Workspace {
    /// Gives this process enough slots for each list among the sessions' trees to run as many
    /// children at once as it asks for.
    pub async fn make_room_for(&mut self, sessions: &[impl AsRef<str>]) -> Result<()> {
        let observer = self.observer().await?;
        for session in sessions {
            // A tree that cannot be read says so when it is continued.
            let Ok(tree) = observer.snapshot(session).await else { continue };
            if let Some(size) = Size::of(&tree).filter(|_| tree.scope() == self.scope()) {
                self.add_slots_for(&size);
            }
        }
        Ok(())
    }

    pub(super) fn add_slots_for(&mut self, size: &Size) {
        self.slots_for_lists = self.slots_for_lists.saturating_add(size.jobs.unwrap_or(0));
    }
}
