//! What a list needs of whichever process runs it.

use homing_runtime::Snapshot;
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
    pub(super) const LABEL: &str = "each";

    pub(super) fn of(tree: &Snapshot) -> Option<Self> {
        tree.assignment(tree.root().id).ok()?.label(Self::LABEL).ok()?
    }

    pub(super) fn apply(&self, workspace: &mut Workspace) {
        let limits = &mut workspace.setup.limits;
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
    /// Makes room in this process for those of the sessions' trees that are lists.
    pub async fn make_room_for(&mut self, sessions: &[impl AsRef<str>]) -> Result<()> {
        let observer = self.observer().await?;
        let mut all = Size::default();
        for session in sessions {
            // A tree that cannot be read says so when it is continued.
            let Ok(tree) = observer.snapshot(session).await else { continue };
            if let Some(size) = Size::of(&tree).filter(|_| tree.scope() == self.scope()) {
                all.items = all.items.max(size.items);
                all.jobs = all.jobs.into_iter().chain(size.jobs).min();
            }
        }
        all.apply(self);
        Ok(())
    }
}
