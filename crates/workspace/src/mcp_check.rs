//! What a run would say of the MCP servers, found out with no run.

use homing_agent::definitions::{BUILT_IN_TOOLS, Definition, Kind};
use homing_agent::mcp_tools::{Excess, unmatched_rules};
use homing_agent::model::Models;
use homing_agent::permissions::{Permission, ToolNames};
use homing_agent::tool::{Tool, Toolbox};
use homing_tools::Tools;

use crate::Setup;

impl Setup {
    /// Starts the MCP servers, and warns of tools that are left out and rules that match nothing.
    pub async fn mcp_warnings(&self, toolbox: &Tools) -> Vec<String> {
        let (tools, mut warnings) = toolbox.mcp_tools().await;
        for agent in self.agents.iter().map(|agent| &agent.definition) {
            let mut more = unmatched_rules(&self.permissions, agent, &tools, toolbox);
            more.extend(self.excess(agent, &tools, toolbox).map(|excess| excess.warning));
            for warning in more {
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
        }
        warnings
    }

    fn excess(&self, agent: &Definition, mcp_tools: &[Tool], toolbox: &Tools) -> Option<Excess> {
        let model = agent.model.as_deref().or(self.model.as_deref().ok());
        let model = self.providers.resolve(model.filter(|_| agent.kind == Kind::Model)?).ok()?;
        let limit = self.providers.get(&model).ok()?.max_tools()?;
        let configured = self.tools.tools.keys().map(|name| (name.as_str(), toolbox.access(name)));
        let listed = mcp_tools.iter().map(|tool| (tool.spec.name.as_str(), tool.access));
        let mut offered = Vec::new();
        for (own, access) in BUILT_IN_TOOLS.iter().copied().chain(configured).chain(listed) {
            let names = ToolNames { own, others: &toolbox.other_names(own) };
            if agent.decide(&self.permissions, names, access) != Permission::Deny {
                offered.push(own);
            }
        }
        Excess::of(&offered, &model, limit)
    }
}
