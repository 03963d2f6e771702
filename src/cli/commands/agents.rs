//! `homing agents`

use std::path::Path;

use clap::Args;
use homing_agent::definitions::{Agent, Skill, Skills};
use homing_workspace::{AgentListing, Setup, SkillListing, StoreAddress, printable};
use serde_json::json;

use crate::cli::terminal::{print, warn};
use crate::cli::{Failure, Global};

#[derive(Args)]
pub(super) struct Agents {
    /// List only the agents that best match these words
    words: Vec<String>,
}

impl Agents {
    pub(super) fn run(self, global: &Global) -> Result<(), Failure> {
        let setup = global.location().inspect()?;
        let agents = match self.words.as_slice() {
            [] => setup.agents.iter().collect(),
            words => setup.agents.search(&words.join(" ")),
        };
        // Listing needs no store, so one that is named wrongly is no reason to stop.
        let store = global.location().store_address();
        let store = store.unwrap_or_else(|_| StoreAddress::Folder(setup.paths.default_store()));
        let guidance = setup.guidance(&store);
        let skills = match self.words.as_slice() {
            [] => guidance.skills.iter().collect(),
            words => guidance.skills.search(&words.join(" ")),
        };
        let mut warnings = [setup.warnings.as_slice(), &guidance.warnings].concat();
        if setup.require_trust().is_err() {
            let check = global.command_line("check");
            warnings.push(format!("parts of this workspace need trust; `{check}` lists them"));
        }
        if global.json {
            let listings: Vec<_> =
                agents.iter().map(|agent| setup.listing(agent, &guidance.skills)).collect();
            let skills: Vec<_> = skills.into_iter().map(SkillListing::from).collect();
            return print(json!({"agents": listings, "skills": skills, "warnings": warnings}));
        }
        if agents.is_empty() {
            print("No agent matches.")?;
        }
        for agent in agents {
            print(describe(agent, &setup, &guidance.skills))?;
        }
        if !skills.is_empty() {
            print("\nSkills:")?;
        }
        for skill in skills {
            print(describe_skill(skill, &setup))?;
        }
        warn(&warnings);
        Ok(())
    }
}

fn describe(agent: &Agent, setup: &Setup, skills: &Skills) -> String {
    let AgentListing { source, model, tools, command, skills, .. } = setup.listing(agent, skills);
    let source = Path::new(&source);
    let source = source.strip_prefix(&setup.paths.workspace).unwrap_or(source);
    let mut lines = vec![agent.line(160).trim_end().to_owned()];
    lines.push(format!("    from   {}", source.display()));
    lines.extend(model.map(|model| format!("    model  {model}")));
    lines.extend(command.map(|argv| format!("    runs   {}", json!(argv))));
    let tools = if tools.is_empty() { "none".to_owned() } else { tools.join(", ") };
    lines.push(format!("    tools  {tools}"));
    if !skills.is_empty() {
        lines.push(format!("    skills {}", skills.join(", ")));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn describe_skill(skill: &Skill, setup: &Setup) -> String {
    let source = skill.file.strip_prefix(&setup.paths.workspace).unwrap_or(&skill.file);
    let mark = if skill.is_offered { "" } else { " (kept from models)" };
    let from = format!("    from   {}{mark}", source.display());
    format!("{}\n{}", printable(skill.line(160).trim_end()), printable(&from))
}
