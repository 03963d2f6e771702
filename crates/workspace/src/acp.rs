//! The agents that speak the Agent Client Protocol.

use std::sync::Arc;

use homing_agent::definitions::{Definition, Kind, WORKER};
use homing_agent::tool::{ToolError, Toolbox};
use homing_agent::{Abilities, AcpHost, Recipe};
use homing_tools::Tools;

use crate::Setup;

impl Setup {
    pub(crate) fn acp_host(&self, tools: &Tools) -> AcpHost {
        AcpHost::new(self.acp, Arc::new(tools.clone()))
    }

    /// The agent of this name, if it speaks ACP.
    pub fn acp_agent(&self, name: &str) -> Option<&Definition> {
        self.agents.get(name).ok().filter(|agent| matches!(agent.kind, Kind::Acp { .. }))
    }

    /// How many children of a list can run at once, if they speak ACP. Any more would only wait for
    /// a process, with their `timeout` running.
    pub(crate) fn acp_jobs(&self, recipe: &Recipe) -> Option<u32> {
        self.acp_agent(recipe.sample_child().agent().unwrap_or(WORKER))?;
        Some(self.limits.max_running.min(self.acp.max_running.get().into()))
    }

    /// Starts the agent in the workspace to see what it can do, and cleans up after it.
    pub async fn check_acp_agent(
        &self,
        tools: &Tools,
        agent: &Definition,
    ) -> Result<Abilities, ToolError> {
        let caller = Tools::caller_for_check();
        let abilities = self.acp_host(tools).check(&caller, agent).await;
        let closed = tools.close(&caller).await;
        Toolbox::forget(tools, &caller.incarnation).await;
        let abilities = abilities?;
        closed.failure.map_or(Ok(abilities), |failure| Err(ToolError::NeedsOperator(failure)))
    }
}
