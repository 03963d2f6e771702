//! Agent Skills: folders of instructions that a model reads when a task calls for them.

mod discover;
mod file;
mod read;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use self::read::UnreadableSkill;
use super::listing::{self, Listed};
use super::text::{fold, shorten};
use super::{Definitions, Origin, Repository, Unused, Warning, closest};
use crate::permissions::matches;

/// One skill, as its `SKILL.md` described it when it was loaded.
#[derive(Clone, Debug)]
pub struct Skill {
    /// What a model asks for it by.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// Its `SKILL.md`.
    pub file: PathBuf,
    /// Whose it is.
    pub origin: Origin,
    /// Whether models may see it.
    pub is_offered: bool,
    /// With links resolved.
    folder: PathBuf,
}

/// The skills of a repository and of its user.
#[derive(Clone, Debug, Default)]
pub struct Skills {
    by_name: BTreeMap<String, Skill>,
    repository: Repository,
    /// What was passed over or not understood.
    pub warnings: Vec<Warning>,
    /// What the skills ask for and do not get.
    pub unused: Vec<Unused>,
}

impl Skill {
    /// Its name and the start of its description, as an item of a list.
    pub fn line(&self, description_bytes: usize) -> String {
        format!("- {}: {}\n", self.name, shorten(&self.description, description_bytes))
    }

    /// Whether `name` is its own or its folder's, in any case and with any separators.
    fn answers_to(&self, name: &str) -> bool {
        let name = fold(name);
        let folder = self.file.parent().and_then(|folder| folder.file_name()).unwrap_or_default();
        !name.is_empty() && (fold(&self.name) == name || fold(&folder.to_string_lossy()) == name)
    }
}

impl Listed for Skill {
    const DESCRIPTION_BYTES: &[usize] = &[1024, 400, 200, 100, 60];

    fn name(&self) -> &str {
        &self.name
    }

    fn label(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn item(&self, description_bytes: usize) -> String {
        self.line(description_bytes)
    }
}

impl Skills {
    /// Every skill, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Skill> {
        self.by_name.values()
    }

    /// Those that models may see.
    pub fn offered(&self) -> impl Iterator<Item = &Skill> {
        self.iter().filter(|skill| skill.is_offered)
    }

    /// The offered skill of this name.
    pub fn get(&self, name: &str) -> Option<&Skill> {
        self.find(name).filter(|skill| skill.is_offered)
    }

    fn find(&self, name: &str) -> Option<&Skill> {
        self.by_name.get(name).or_else(|| self.iter().find(|skill| skill.answers_to(name)))
    }

    /// Lists the offered skills for a prompt, the repository's first, in at most `budget_bytes`.
    pub fn directory(&self, budget_bytes: usize) -> String {
        let mut skills: Vec<&Skill> = self.offered().collect();
        skills.sort_by_key(|skill| skill.origin == Origin::User);
        listing::directory(&skills, budget_bytes)
    }

    /// Up to 20 offered skills whose name or description has words of the query, the best first.
    pub fn search(&self, query: &str) -> Vec<&Skill> {
        listing::search(self.offered(), query)
    }

    /// Keeps from models the skills that a rule of Claude Code's such as `Skill(deploy *)` names,
    /// and says whether it is such a rule.
    pub fn withhold(&mut self, rule: &str) -> bool {
        let Some(argument) = rule.trim().strip_prefix("Skill(") else { return false };
        let name = argument.split([' ', ')']).next().unwrap_or_default();
        let pattern = name.trim_start_matches('/').trim_end_matches(":*").to_lowercase();
        for skill in self.by_name.values_mut() {
            let is_named = if pattern.contains('*') {
                matches(&pattern, &skill.name)
            } else {
                skill.answers_to(&pattern)
            };
            skill.is_offered &= !is_named;
        }
        true
    }

    /// A warning for each skill that an agent's `skills` names and cannot have.
    pub fn missing_for(&self, agents: &Definitions) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for agent in agents.iter() {
            let Some(file) = &agent.source else { continue };
            for name in agent.definition.skills.iter().filter(|name| self.get(name).is_none()) {
                let near = closest(name, self.offered().map(|skill| skill.name.as_str()));
                let why = match (self.find(name), near) {
                    (Some(_), _) => "it is kept from models".to_owned(),
                    (None, Some(near)) => format!("there is none; did you mean `{near}`?"),
                    (None, None) => "there is none".to_owned(),
                };
                let agent = &agent.definition.name;
                let message = format!("`{agent}` does not get the skill `{name}`: {why}");
                warnings.push(Warning::new(file, message));
            }
        }
        warnings
    }
}
