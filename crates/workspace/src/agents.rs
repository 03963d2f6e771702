//! The agents and skills, as they are listed.

use homing_agent::definitions::{
    Agent, BUILT_IN_TOOLS, Definition, MERGE_TOOL, Origin, Permission, SKILL_TOOL, Skill, Skills,
    TIMER_TOOLS,
};
use homing_agent::tool::Access;
use homing_tools::is_in_repository;
use serde::Serialize;

use crate::Setup;

/// One agent, as it is listed.
#[derive(Clone, Debug, Serialize)]
pub struct AgentListing {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The file that defines it, or `built-in`.
    pub source: String,
    /// Its own model, if it names one.
    pub model: Option<String>,
    /// The tools that it is offered. No MCP server is started to ask, so theirs stand as patterns.
    pub tools: Vec<String>,
    /// Whether it may change nothing.
    pub read_only: bool,
    /// What it runs, if it is a command or a program.
    pub command: Option<Vec<String>>,
    /// The skills that are in its prompt from the start.
    pub skills: Vec<String>,
}

/// One skill, as it is listed.
#[derive(Clone, Debug, Serialize)]
pub struct SkillListing {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Its `SKILL.md`.
    pub source: String,
    /// Whether models may see it.
    pub offered: bool,
}

impl From<&Skill> for SkillListing {
    fn from(skill: &Skill) -> Self {
        Self {
            name: skill.name.clone(),
            description: skill.description.clone(),
            source: skill.file.display().to_string(),
            offered: skill.is_offered,
        }
    }
}

impl Setup {
    /// One of [`Setup::agents`], with the tools that it has under this config.
    pub fn listing(&self, agent: &Agent, skills: &Skills) -> AgentListing {
        let definition = &agent.definition;
        let source = agent.source.as_ref().map(|file| file.display().to_string());
        let fileless = if agent.origin == Origin::App { "app" } else { "built-in" };
        AgentListing {
            name: definition.name.clone(),
            description: definition.description.clone(),
            source: source.unwrap_or_else(|| fileless.to_owned()),
            model: definition.model.clone(),
            tools: self.tools_of(definition, skills),
            read_only: definition.read_only,
            command: definition.kind.argv().map(<[_]>::to_vec),
            skills: definition.skills.clone(),
        }
    }

    fn tools_of(&self, definition: &Definition, skills: &Skills) -> Vec<String> {
        let built_in = BUILT_IN_TOOLS.iter().map(|(name, access)| ((*name).to_owned(), *access));
        let custom = self.tools.tools.iter().map(|(name, tool)| {
            (name.clone(), if tool.read_only { Access::Read } else { Access::Execute })
        });
        let servers = self.mcp.names().flat_map(|server| server_tools(definition, server));
        let has_skills = skills.offered().next().is_some();
        let for_skills = (has_skills && !self.tools.tools.contains_key(SKILL_TOOL))
            .then(|| (SKILL_TOOL.to_owned(), Access::Read));
        let for_merges = self.can_merge(definition).then(|| (MERGE_TOOL.to_owned(), Access::Write));
        let servers = servers.map(|name| (name, Access::Execute));
        let gets_ours = !definition.kind.has_own_tools();
        let timers = TIMER_TOOLS.iter().filter(|name| !self.tools.tools.contains_key(**name));
        let ours = for_skills.into_iter().chain(for_merges).chain(custom).chain(servers);
        let all = built_in
            .chain(timers.map(|name| ((*name).to_owned(), Access::Read)))
            .chain(ours.filter(|_| gets_ours));
        let grant = &self.permissions;
        all.filter(|(name, access)| definition.decide(grant, name, *access) != Permission::Deny)
            .flat_map(|(name, _)| definition.tools.arguments.listed(&name))
            .chain(definition.tools.functions.iter().cloned())
            .collect()
    }

    /// Whether the built-in tool for merging is of any use to the agent.
    fn can_merge(&self, definition: &Definition) -> bool {
        let spawning = definition.decide(&self.permissions, "spawn_agent", Access::Read);
        spawning != Permission::Deny
            && !self.tools.tools.contains_key(MERGE_TOOL)
            && is_in_repository(&self.paths.workspace)
    }
}

/// All of a server's tools, or those that the agent names.
fn server_tools(definition: &Definition, server: &str) -> Vec<String> {
    let server = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let prefix = format!("mcp__{server}__");
    let all = format!("{prefix}*");
    if definition.tools.allows(&all) {
        return vec![all];
    }
    let named = definition.tools.allow.iter().flatten();
    named.filter(|name| name.starts_with(&prefix)).cloned().collect()
}
