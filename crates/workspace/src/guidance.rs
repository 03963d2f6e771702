//! What agents are told besides their own prompts: instructions and skills.

use std::sync::Arc;

use homing_agent::definitions::{Definition, Instructions, Repository, Skills};
use homing_agent::permissions::ClosedFiles;

use crate::{Setup, StoreAddress};

/// The instructions and skills of one workspace.
pub struct Guidance {
    /// The repository that they were found in.
    pub repository: Repository,
    /// For every prompt.
    pub instructions: Instructions,
    /// For a model to read when it needs them.
    pub skills: Arc<Skills>,
    /// The rules of Claude Code's settings that keep skills from models, as written.
    pub skill_rules: Vec<String>,
    /// What of them was cut or could not be read.
    pub warnings: Vec<String>,
}

impl Setup {
    /// Reads the instructions and skills. They need no trust, since they grant and run nothing.
    pub fn guidance(&self, store: &StoreAddress) -> Guidance {
        let home = self.paths.home();
        let mut private = vec![self.paths.state.as_path()];
        private.extend(store.folder());
        let workspace = &self.paths.workspace;
        let closed = ClosedFiles::new(&Definition::default(), &self.permissions, workspace);
        let repository = Repository::find(workspace, home, &private).without(closed);
        let instructions = Instructions::load(&repository);
        let mut skills = Skills::load(&repository, home);
        let mut skill_rules = Vec::new();
        for rule in self.claude_settings.iter().flat_map(|settings| &settings.unused_rules) {
            if skills.withhold(rule) {
                skill_rules.push(rule.clone());
            }
        }
        let missing = skills.missing_for(&self.agents);
        let warnings = instructions.warnings.iter().chain(&skills.warnings).chain(&missing);
        let warnings = warnings.map(ToString::to_string).collect();
        Guidance { repository, instructions, skills: Arc::new(skills), skill_rules, warnings }
    }
}
