//! What `serve` and `mcp` offer their clients.

use homing_runtime::Jobs;
use homing_server::{AgentInfo, Service};
use homing_workspace::{AgentListing, Setup};

pub(crate) fn new(jobs: Jobs, setup: &Setup) -> Service {
    let info = |agent| {
        let AgentListing { name, description, source, model, tools, .. } = setup.listing(agent);
        AgentInfo { name, description, source, model, tools }
    };
    Service::new(jobs, setup.agents.iter().map(info).collect())
}
