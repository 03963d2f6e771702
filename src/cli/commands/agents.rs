//! `homing agents`

use std::path::Path;

use clap::Args;
use homing_agent::definitions::{Agent, BUILT_IN_TOOLS, Definition, Leave};
use homing_agent::tool::Access;
use serde::Serialize;
use serde_json::json;

use crate::cli::{Failure, Global, print, warn};
use homing_workspace::{Setup, printable};

#[derive(Args)]
pub(crate) struct Agents {
    /// List only the agents that best match these words
    words: Vec<String>,
}

#[derive(Serialize)]
struct View<'a> {
    name: &'a str,
    description: &'a str,
    source: String,
    model: Option<&'a str>,
    tools: Vec<String>,
    read_only: bool,
    command: Option<&'a [String]>,
}

impl Agents {
    pub(crate) fn run(self, global: &Global) -> Result<(), Failure> {
        let setup = global.inspect()?;
        let agents = match self.words.as_slice() {
            [] => setup.agents.iter().collect(),
            words => setup.agents.search(&words.join(" ")),
        };
        let mut warnings = setup.warnings.clone();
        if setup.require_trust().is_err() {
            warnings
                .push("parts of this workspace need trust; `homing check` lists them".to_owned());
        }
        if global.json {
            let views: Vec<View<'_>> = agents.iter().map(|agent| view(agent, &setup)).collect();
            return print(json!({"agents": views, "warnings": warnings}));
        }
        if agents.is_empty() {
            print("No agent matches.")?;
        }
        for agent in agents {
            print(entry(agent, &setup))?;
        }
        warn(&warnings);
        Ok(())
    }
}

fn view<'a>(agent: &'a Agent, setup: &Setup) -> View<'a> {
    let definition = &agent.definition;
    View {
        name: &definition.name,
        description: &definition.description,
        source: agent.source.as_ref().map_or("built-in".to_owned(), |f| f.display().to_string()),
        model: definition.model.as_deref(),
        tools: tools(definition, setup),
        read_only: definition.read_only,
        command: definition.kind.argv(),
    }
}

/// The agents, as the servers show them.
#[cfg(feature = "server")]
pub(crate) fn infos(setup: &Setup) -> Vec<homing_server::AgentInfo> {
    let info = |agent| {
        let View { name, description, source, model, tools, .. } = view(agent, setup);
        let (name, description, model) = (name.into(), description.into(), model.map(Into::into));
        homing_server::AgentInfo { name, description, source, model, tools }
    };
    setup.agents.iter().map(info).collect()
}

fn entry(agent: &Agent, setup: &Setup) -> String {
    let View { source, model, tools, command, .. } = view(agent, setup);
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

/// No server is started to ask for its tools, so those stand as patterns.
fn tools(definition: &Definition, setup: &Setup) -> Vec<String> {
    let built_in = BUILT_IN_TOOLS.iter().map(|(name, access)| ((*name).to_owned(), *access));
    let custom = setup.tools.tools.iter().map(|(name, tool)| {
        (name.clone(), if tool.read_only { Access::Read } else { Access::Execute })
    });
    let servers = setup.mcp.names().flat_map(|server| server_tools(definition, server));
    let all = built_in.chain(custom).chain(servers.map(|name| (name, Access::Execute)));
    let grant = &setup.permissions;
    all.filter(|(name, access)| definition.decide(grant, name, *access) != Leave::Deny)
        .map(|(name, _)| name)
        .collect()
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
