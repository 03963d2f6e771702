//! What `serve` and `mcp` offer their clients.

use homing_runtime::Jobs;
use homing_server::{AgentInfo, Service};
use homing_workspace::{AgentListing, Workspace};

pub(crate) fn new(jobs: Jobs, workspace: &Workspace) -> Service {
    let setup = workspace.setup();
    let info = |agent| {
        let AgentListing { name, description, source, model, tools, .. } =
            setup.listing(agent, &workspace.guidance().skills);
        AgentInfo { name, description, source, model, tools }
    };
    Service::new(jobs, setup.agents.iter().map(info).collect())
}
