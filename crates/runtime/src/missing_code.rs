//! Trees that need code which this process lacks, such as a Python program's agents.
//!
//! Such a tree is still taken to commit a command, and is given up at once. Its runs are never
//! started here, and it is never queued, so the process that has the code finds its lock free.

use std::collections::HashSet;
use std::sync::Arc;

use homing_domain::{FIRST_FORMAT, Key, Tree};

use crate::shared::Shared;
use crate::{Agent, Homing, Labels, Snapshot};

impl Shared {
    /// What the tree waits for, if it cannot be run here.
    pub(crate) fn missing_code(&self, tree: &Tree) -> Option<String> {
        // Release 0.1 would run any tree of its format, so none of those needs code.
        let hook = self.code_hook.as_ref().filter(|_| tree.format > FIRST_FORMAT)?;
        let mut seen = HashSet::new();
        let mut agents = Vec::new();
        for session in &tree.sessions {
            // The root counts even when it has finished, since a message starts it again.
            let may_run = session.key == Key::ROOT || session.ending().is_none();
            if may_run && seen.insert(Arc::as_ptr(&session.agent)) {
                agents.push(Agent(session.agent.clone()));
            }
        }
        hook(Labels(&tree.labels), &agents)
    }
}

impl Homing {
    /// What the tree waits for, if this process lacks some of its code.
    #[doc(hidden)]
    pub fn missing_code(&self, tree: &Snapshot) -> Option<String> {
        self.shared().missing_code(&tree.tree)
    }
}
