//! What agents are told besides their own prompts: instructions and skills.

use std::sync::Arc;

use homing_agent::definitions::{Instructions, Repository, Skills};

use crate::{Setup, StoreAddress};

/// The instructions and skills of one workspace.
pub struct Guidance {
    /// The repository that they were found in.
    pub repository: Repository,
    /// For every prompt.
    pub instructions: Instructions,
    /// For a model to read when it needs them.
    pub skills: Arc<Skills>,
    /// What of them was cut or could not be read.
    pub warnings: Vec<String>,
}

impl Setup {
    /// Reads the instructions and skills. They need no trust, since they grant and run nothing.
    pub fn guidance(&self, store: &StoreAddress) -> Guidance {
        let home = self.paths.home();
        let mut private = vec![self.paths.state.as_path()];
        private.extend(store.folder());
        let repository = Repository::find(&self.paths.workspace, home, &private);
        let instructions = Instructions::load(&repository);
        let skills = Skills::load(&repository, home);
        let missing = skills.missing_for(&self.agents);
        let warnings = instructions.warnings.iter().chain(&skills.warnings).chain(&missing);
        let warnings = warnings.map(ToString::to_string).collect();
        Guidance { repository, instructions, skills: Arc::new(skills), warnings }
    }
}
