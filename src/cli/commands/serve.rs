//! `homing serve`

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use homing_runtime::Jobs;
use homing_server::{ServeError, Token};
use homing_workspace::{Overrides, Role, TOKEN_VARIABLE};
use serde_json::json;

use crate::cli::review::WorkspaceReview;
use crate::cli::terminal::{logs, print};
use crate::cli::{Exit, Explain, Failure, Global, os, service};

#[derive(Args)]
pub(super) struct Serve {
    /// The address. One beyond loopback needs a token of your own in HOMING_TOKEN
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7411", value_parser = address)]
    listen: SocketAddr,
    /// What jobs may do without asking: `write`, `shell`, tool names or narrower rules
    /// such as 'shell(pytest *)'. No request can add to it
    #[arg(long, value_name = "LIST")]
    allow: Vec<String>,
    /// A DNS name by which clients reach the server
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    allow_host: Vec<String>,
    /// The most connections at once
    #[arg(long, value_name = "N", default_value = "1024")]
    max_connections: NonZeroU16,
    /// The most trees to run at once; the rest wait in the store, for any worker [default: 256, or max_concurrent_jobs if more]
    #[arg(long, value_name = "N")]
    max_trees: Option<NonZeroU32>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let local = text.strip_prefix("localhost:").map(|port| format!("127.0.0.1:{port}"));
    local
        .as_deref()
        .unwrap_or(text)
        .parse()
        .map_err(|_| "give an address and a port, as in 127.0.0.1:7411")
}

fn host_name(name: &str) -> Result<String, &'static str> {
    let fits = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let is_name = !name.is_empty() && name.chars().all(fits);
    is_name.then(|| name.to_owned()).ok_or("give the name alone, with no scheme or port")
}

impl From<ServeError> for Failure {
    fn from(error: ServeError) -> Self {
        Self::usage(error)
    }
}

impl Serve {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        logs::init("info", global.json || !io::stderr().is_terminal());
        let workspace = global.load(Overrides::allowing(self.allow))?;
        let (token, file) = service::token(workspace.setup())?;
        let server =
            service::server(workspace.setup(), token.clone())?.allow_hosts(self.allow_host);
        // First, so that a server which cannot start takes no tree.
        let listening =
            server.max_connections(self.max_connections.get().into()).bind(self.listen)?;
        for warning in workspace.warnings() {
            tracing::warn!("{warning}");
        }
        if let Err(why) = &workspace.setup().model {
            tracing::warn!("there is no default model: {why}");
        }
        let config = workspace.setup().server.clone();
        let max_trees =
            self.max_trees.map_or(config.max_concurrent_jobs.get().max(256), NonZeroU32::get);
        let runtime = workspace.open(Role::Worker { max_trees }).await.explain(global)?;
        let runtime = Arc::new(runtime);
        os::hold_signals();
        let jobs = Jobs::new(runtime.homing().clone(), config);
        let service =
            service::new(jobs, runtime.workspace()).with_review(WorkspaceReview(runtime.clone()));
        let url = format!("http://{}", listening.address());
        let stop = async {
            if let Err(failure) = announce(global, &url, &token, file) {
                failure.show();
            }
            os::interrupted().await;
            tracing::info!("draining; the next start continues the unfinished trees");
        };
        listening.serve(service, stop).await;
        tokio::select! {
            () = runtime.close() => Ok(()),
            () = os::interrupted_again() => Err(Failure::silent(Exit::Interrupted)),
        }
    }
}

fn announce(
    global: &Global,
    url: &str,
    token: &Token,
    file: Option<PathBuf>,
) -> Result<(), Failure> {
    tracing::info!(url, "listening");
    let file = file.map(|file| file.display().to_string());
    if global.json {
        return print(json!({"url": url, "token_file": file}));
    }
    // Only a person at a terminal is shown the token, so that it stays out of logs.
    if io::stdout().is_terminal() && file.is_some() {
        print(format_args!("Open {url}/#token={}", token.reveal()))?;
    }
    print(format_args!(
        "Serving on {url}; the token is in {}",
        file.as_deref().unwrap_or(TOKEN_VARIABLE)
    ))
}
