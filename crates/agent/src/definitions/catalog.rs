//! The agents of a workspace: looking one up, and telling a model what there is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::listing::{self, Listed};
use super::text::{fold, shorten};
use super::{Definition, InvalidAgent, ORCHESTRATION_TOOLS, ToolFilter, Warning, closest};

/// The default root.
pub const SUPERVISOR: &str = "supervisor";
/// The default child.
pub const WORKER: &str = "worker";
/// The default reviewer of answers.
pub const GUARDIAN: &str = "guardian";

pub(super) fn built_in() -> [Definition; 3] {
    let agent = |name: &str, description: &str, prompt: &str| Definition {
        name: name.to_owned(),
        description: description.to_owned(),
        prompt: prompt.trim().to_owned(),
        ..Definition::default()
    };
    // A review is one agent's work, and the agent under review cannot answer questions.
    let deny = ORCHESTRATION_TOOLS.iter().chain(&["ask_parent"]).map(|t| (*t).to_owned()).collect();
    let guardian = Definition {
        read_only: true,
        tools: ToolFilter { deny, ..ToolFilter::default() },
        ..agent(GUARDIAN, "Checks another agent's answer", include_str!("prompts/guardian.md"))
    };
    [
        agent(
            SUPERVISOR,
            "Splits a large job among children",
            include_str!("prompts/supervisor.md"),
        ),
        agent(
            WORKER,
            "Does one task of any kind; the default child",
            include_str!("prompts/worker.md"),
        ),
        guardian,
    ]
}

/// Whose a definition is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Homing's.
    BuiltIn,
    /// The user's, for every workspace.
    User,
    /// The workspace's, and so perhaps a stranger's.
    Workspace,
    /// In a config file that the user named for this command.
    Named,
    /// In the code of the program that runs it.
    App,
}

/// A definition and where it is from.
#[derive(Clone, Debug)]
pub struct Agent {
    /// What a session is spawned with.
    pub definition: Definition,
    /// Its name as written, such as `Log Detective`.
    pub label: String,
    /// Its file. `None` for a built-in agent.
    pub source: Option<PathBuf>,
    /// Whose it is.
    pub origin: Origin,
}

impl Agent {
    pub(super) fn built_in(definition: Definition) -> Self {
        Self { label: definition.name.clone(), definition, source: None, origin: Origin::BuiltIn }
    }

    /// Its name and the start of its description, as an item of a list.
    pub fn line(&self, description_bytes: usize) -> String {
        let Definition { name, description, read_only, .. } = &self.definition;
        let mark = if *read_only { " (read-only)" } else { "" };
        match shorten(description, description_bytes).as_str() {
            "" => format!("- {name}{mark}\n"),
            description => format!("- {name}{mark}: {description}\n"),
        }
    }
}

impl Listed for Agent {
    const DESCRIPTION_BYTES: &[usize] = &[400, 200, 100, 60];

    fn name(&self) -> &str {
        &self.definition.name
    }

    fn label(&self) -> &str {
        &self.label
    }

    fn description(&self) -> &str {
        &self.definition.description
    }

    fn item(&self, description_bytes: usize) -> String {
        self.line(description_bytes)
    }
}

/// A name that no agent has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no agent {name:?}; {hint}")]
pub struct UnknownAgent {
    name: String,
    hint: String,
}

/// Every agent that can be spawned. The default has the built-in ones alone.
#[derive(Clone, Debug)]
pub struct Definitions {
    pub(super) agents: BTreeMap<String, Agent>,
    pub(super) warnings: Vec<Warning>,
}

impl Default for Definitions {
    fn default() -> Self {
        built_in().into_iter().collect()
    }
}

/// These agents, and the built-in ones that they do not replace.
impl FromIterator<Definition> for Definitions {
    fn from_iter<I: IntoIterator<Item = Definition>>(definitions: I) -> Self {
        Self::only(built_in().into_iter().chain(definitions))
    }
}

impl Definitions {
    /// These agents, and none of the built-in ones.
    pub fn only(definitions: impl IntoIterator<Item = Definition>) -> Self {
        let named = |agent: Definition| (agent.name.clone(), Agent::built_in(agent));
        Self { agents: definitions.into_iter().map(named).collect(), warnings: Vec::new() }
    }

    /// Finds an agent by its name or display name, in any case and with any separators.
    pub fn get(&self, name: &str) -> Result<&Definition, UnknownAgent> {
        let folded = fold(name);
        let exact =
            self.agents.get(name).or_else(|| self.agents.get(&homing_domain::slug(name.trim())));
        let mut alike = self.iter().filter(|a| !folded.is_empty() && fold(&a.label) == folded);
        let agent = exact.or_else(|| alike.next().filter(|_| alike.next().is_none()));
        agent.map(|agent| &agent.definition).ok_or_else(|| self.unknown(name))
    }

    /// Every agent, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values()
    }

    /// What was passed over or not understood, each thing once.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Lists the agents for a prompt, in at most `budget_bytes`.
    ///
    /// Descriptions shrink to fit. Then only names are given, and then only as many as fit, the
    /// workspace's before the user's, with a count of the rest.
    pub fn directory(&self, budget_bytes: usize) -> String {
        self.directory_for(&ToolFilter::default(), budget_bytes)
    }

    /// As [`Self::directory`], with only the agents that a parent with these tools may spawn.
    pub fn directory_for(&self, parent: &ToolFilter, budget_bytes: usize) -> String {
        let mut agents: Vec<&Agent> =
            self.iter().filter(|agent| parent.may_spawn(&agent.definition.name)).collect();
        agents.sort_by_key(|agent| (agent.definition.name != WORKER, agent.origin == Origin::User));
        listing::directory(&agents, budget_bytes)
    }

    /// Up to 20 agents whose name or description has words of the query, the best first.
    pub fn search(&self, query: &str) -> Vec<&Agent> {
        listing::search(self.iter(), query)
    }

    fn unknown(&self, name: &str) -> UnknownAgent {
        let names = || self.agents.keys().map(String::as_str);
        let near: Vec<&str> = match closest(name, names()) {
            Some(name) => vec![name],
            None => self.search(name).iter().take(3).map(|a| a.definition.name.as_str()).collect(),
        };
        let hint = if near.is_empty() {
            format!("the agents are {}", shorten(&names().collect::<Vec<_>>().join(", "), 400))
        } else {
            format!("did you mean `{}`?", near.join("` or `"))
        };
        UnknownAgent { name: shorten(name, 100), hint }
    }

    /// Removes an agent whose guardian is missing, or has a guardian itself and so might never end.
    pub(super) fn remove_unguarded(&mut self) -> Option<(Agent, InvalidAgent)> {
        let (name, message) = self.agents.iter().find_map(|(name, agent)| {
            let message = match self.get(&agent.definition.guardian.as_ref()?.agent) {
                Ok(guardian) if guardian.guardian.is_none() => return None,
                Ok(guardian) => format!("`{}` has a guardian of its own", guardian.name),
                Err(unknown) => unknown.to_string(),
            };
            Some((name.clone(), message))
        })?;
        let agent = self.agents.remove(&name)?;
        if let Some(definition) = built_in().into_iter().find(|agent| agent.name == name) {
            self.agents.insert(name, Agent::built_in(definition));
        }
        let fault = InvalidAgent { agent: agent.label.clone(), key: "guardian", message };
        Some((agent, fault))
    }
}
