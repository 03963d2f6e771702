//! `homing mcp`

use std::sync::{Arc, Mutex, PoisonError};

use clap::Args;
use homing_runtime::Jobs;
use homing_server::Service;

use crate::cli::app::Parts;
use crate::cli::background::{self, Queue};
use crate::cli::running::launching_nothing;
use crate::cli::{Failure, Global, agents, each, os};

#[derive(Args)]
pub(crate) struct Mcp {
    /// What runs may do without asking: `write`, `shell` or tool names. No call can add to it
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    allow: Vec<String>,
}

impl Mcp {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let parts = Parts::load(global, &self.allow)?;
        parts.warn();
        // The editor may kill this process at any time, so no run ever lives in it.
        let app = Arc::new(parts.open(launching_nothing).await?);
        let (flags, owner, queue) = (global.clone(), app.clone(), Mutex::new(Queue::default()));
        let jobs =
            Jobs::run_elsewhere(app.homing.clone(), app.parts.setup.server.clone(), move |tree| {
                let (root, parts) = (tree.root().id.to_string(), &owner.parts);
                // A list brings limits of its own.
                let started = match each::is_list(tree) {
                    true => background::start(&flags, parts, &[root]),
                    false => queue
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .add(&flags, parts, &root),
                };
                started.map_err(|no| std::io::Error::other(no.message))
            });
        let service = Service::new(jobs.clone(), agents::infos(&app.parts.setup));
        let revive = async {
            if let Err(error) = jobs.revive().await {
                tracing::warn!("cannot continue the unfinished runs: {error}");
            }
            std::future::pending().await
        };
        let served = tokio::select! {
            served = service.mcp_on_stdio() => served,
            never = revive => never,
            () = async { os::interrupted().await; jobs.drain() } => Ok(()),
        };
        app.close().await;
        served.map_err(|error| Failure::failed(format_args!("MCP on stdio: {error}")))
    }
}
