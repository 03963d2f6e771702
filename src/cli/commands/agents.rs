//! `homing agents`

use std::path::Path;

use clap::Args;
use homing_agent::definitions::Agent;
use homing_workspace::{AgentListing, Setup, printable};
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
        let mut warnings = setup.warnings.clone();
        if setup.require_trust().is_err() {
            let check = global.command_line("check");
            warnings.push(format!("parts of this workspace need trust; `{check}` lists them"));
        }
        if global.json {
            let listings: Vec<_> = agents.iter().map(|agent| setup.listing(agent)).collect();
            return print(json!({"agents": listings, "warnings": warnings}));
        }
        if agents.is_empty() {
            print("No agent matches.")?;
        }
        for agent in agents {
            print(describe(agent, &setup))?;
        }
        warn(&warnings);
        Ok(())
    }
}

fn describe(agent: &Agent, setup: &Setup) -> String {
    let AgentListing { source, model, tools, command, .. } = setup.listing(agent);
    let source = Path::new(&source);
    let source = source.strip_prefix(&setup.paths.workspace).unwrap_or(source);
    let mut lines = vec![agent.line(160).trim_end().to_owned()];
    lines.push(format!("    from   {}", source.display()));
    lines.extend(model.map(|model| format!("    model  {model}")));
    lines.extend(command.map(|argv| format!("    runs   {}", json!(argv))));
    let tools = if tools.is_empty() { "none".to_owned() } else { tools.join(", ") };
    lines.push(format!("    tools  {tools}"));
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
