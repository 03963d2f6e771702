//! `homing mcp`

use std::sync::{Arc, Mutex, PoisonError};

use clap::Args;
use homing_runtime::Jobs;
use homing_workspace::{Overrides, Role, Runtime, is_list};

use crate::cli::background::{self, Queue};
use crate::cli::terminal::warn;
use crate::cli::{Explain, Failure, Global, os, service};

#[derive(Args)]
pub(super) struct Mcp {
    /// What runs may do without asking: `write`, `shell`, tool names or narrower rules
    /// such as 'shell(pytest *)'. No call can add to it
    #[arg(long, value_name = "LIST")]
    allow: Vec<String>,
}

impl Mcp {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let workspace = global.load(Overrides::allowing(self.allow))?;
        warn(&workspace.warnings());
        // The editor may kill this process at any time, so no run ever lives in it.
        let runtime = Arc::new(workspace.open(Role::CommandsOnly).await.explain(global)?);
        os::hold_signals();
        let jobs = background_jobs(global.clone(), runtime.clone());
        let service = service::new(jobs.clone(), runtime.workspace());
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
        runtime.close().await;
        served.map_err(|error| Failure::failed(format_args!("MCP on stdio: {error}")))
    }
}

fn background_jobs(global: Global, runtime: Arc<Runtime>) -> Jobs {
    let homing = runtime.homing().clone();
    let config = runtime.workspace().setup().server.clone();
    let queue = Mutex::new(Queue::default());
    Jobs::run_elsewhere(homing, config, move |tree| {
        let root = tree.root().id.to_string();
        // A list may want more slots than the shared process has.
        let started = if is_list(tree) {
            background::start(&global, runtime.workspace(), &[root])
        } else {
            let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
            queue.add(&global, runtime.workspace(), &root)
        };
        started.map_err(|failure| std::io::Error::other(failure.message))
    })
}
