//! The HTTP API, MCP and the page, for a host that asks for them.

use std::net::{IpAddr, SocketAddr};

use homing_agent::hosted::Fault;
use homing_runtime::Jobs;
use homing_server::{Listening, ServeError};
use homing_workspace::{Runtime, Workspace};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::cli::service;

#[derive(Deserialize)]
pub(super) struct Options {
    host: IpAddr,
    port: u16,
    allow_hosts: Vec<String>,
}

/// How to reach the server.
#[derive(Serialize)]
pub(super) struct Address {
    port: u16,
    url: String,
    /// Both only if the token was generated.
    token: Option<String>,
    token_file: Option<String>,
}

/// A server that has its address, and has yet to answer.
pub(super) struct Bound {
    listening: Listening,
    address: Address,
}

pub(super) struct Serving {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

pub(super) fn bind(options: Options, workspace: &Workspace) -> Result<Bound, Fault> {
    let (token, file) = service::token(workspace.setup()).map_err(fault_of)?;
    let server = service::server(workspace.setup(), token.clone()).map_err(fault_of)?;
    let server = server.allow_hosts(options.allow_hosts);
    let listening = server.bind(SocketAddr::new(options.host, options.port)).map_err(fault_of)?;
    let address = Address {
        port: listening.address().port(),
        url: format!("http://{}", listening.address()),
        token: file.is_some().then(|| token.reveal().to_owned()),
        token_file: file.map(|file| file.display().to_string()),
    };
    Ok(Bound { listening, address })
}

fn fault_of(error: ServeError) -> Fault {
    match error {
        // Its own message names a flag of the command.
        ServeError::Listen { address, source, .. } => Fault::new(
            "unavailable",
            format_args!("cannot listen on {address}: {source}; choose another host or port"),
        ),
        error => Fault::new("invalid", error),
    }
}

impl Bound {
    pub(super) fn serve(self, runtime: &Runtime) -> (Serving, Address) {
        let workspace = runtime.workspace();
        let jobs = Jobs::new(runtime.homing().clone(), workspace.setup().server.clone());
        let (stop, stopped) = oneshot::channel();
        let stopped = async { drop(stopped.await) };
        let task = tokio::spawn(self.listening.serve(service::new(jobs, workspace), stopped));
        (Serving { stop, task }, self.address)
    }
}

impl Serving {
    /// Answers the requests in progress, and stops.
    pub(super) async fn drain(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}
