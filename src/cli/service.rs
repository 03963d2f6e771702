//! What `serve`, `mcp` and the engine offer their clients.

use std::path::PathBuf;
use std::sync::Arc;

use homing_providers::Providers;
use homing_runtime::Jobs;
use homing_server::{AgentInfo, ProviderErrors, ServeError, Server, Service, Token};
use homing_workspace::{AgentListing, Setup, TOKEN_VARIABLE, Workspace};

pub(crate) fn new(jobs: Jobs, workspace: &Workspace) -> Service {
    let setup = workspace.setup();
    let info = |agent| {
        let AgentListing { name, description, source, model, tools, .. } =
            setup.listing(agent, &workspace.guidance().skills);
        AgentInfo { name, description, source, model, tools }
    };
    let service = Service::new(jobs, setup.agents.iter().map(info).collect());
    service.with_provider_errors(FailedCalls(setup.providers.clone()))
}

#[derive(Debug)]
struct FailedCalls(Arc<Providers>);

impl ProviderErrors for FailedCalls {
    fn counts(&self) -> Vec<(String, &'static str, u64)> {
        self.0.error_counts()
    }
}

/// A server that takes this token, and those that the config names.
pub(crate) fn server(setup: &Setup, token: Token) -> Result<Server, ServeError> {
    let mut server = Server::new(token);
    for (name, config) in &setup.tokens {
        let variable = config.secret_env.name();
        let token = Token::given(&std::env::var(variable).unwrap_or_default());
        let unusable = |_| ServeError::NamedToken { name: name.clone(), variable: variable.into() };
        server = server.add_token(name, token.map_err(unusable)?, config.read_only);
    }
    Ok(server)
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
