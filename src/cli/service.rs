//! What `serve`, `mcp` and the engine offer their clients.

use std::path::PathBuf;

use homing_runtime::Jobs;
use homing_server::{AgentInfo, ServeError, Service, Token};
use homing_workspace::{AgentListing, Setup, TOKEN_VARIABLE, Workspace};

pub(crate) fn new(jobs: Jobs, workspace: &Workspace) -> Service {
    let setup = workspace.setup();
    let info = |agent| {
        let AgentListing { name, description, source, model, tools, .. } =
            setup.listing(agent, &workspace.guidance().skills);
        AgentInfo { name, description, source, model, tools }
    };
    Service::new(jobs, setup.agents.iter().map(info).collect())
}

/// The token, and the file that holds it if it was generated.
pub(crate) fn token(setup: &Setup) -> Result<(Token, Option<PathBuf>), ServeError> {
    match std::env::var_os(TOKEN_VARIABLE).filter(|given| !given.is_empty()) {
        Some(given) => Ok((Token::given(&given.to_string_lossy())?, None)),
        None => {
            let file = setup.paths.token_file();
            Ok((Token::kept_in(&file)?, Some(file)))
        }
    }
}
