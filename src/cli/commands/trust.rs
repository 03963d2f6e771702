//! `homing trust`

use clap::Args;
use homing_workspace::{Paths, TrustRecord};
use serde_json::json;

use crate::cli::terminal::print;
use crate::cli::{Failure, Global};

#[derive(Args)]
pub(super) struct Trust {
    /// Withdraw all trust from this workspace
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub(super) fn run(self, global: &Global) -> Result<(), Failure> {
        // Withdrawing trust must work even when the config is broken.
        let claims = if self.revoke { Vec::new() } else { global.location().inspect()?.claims };
        let paths = Paths::find(&global.workspace)?;
        let record = TrustRecord::of(&paths);
        // With --config, homing.toml was not read, and keeps what trust it had.
        if global.config.is_some() && !self.revoke {
            record.add(&claims)?;
        } else {
            record.write(&claims)?;
        }

        let workspace = paths.workspace.to_string_lossy();
        if global.json {
            print(json!({"workspace": workspace, "trusted": claims}))
        } else if self.revoke {
            print(format_args!("Nothing in {workspace} is trusted now."))
        } else if claims.is_empty() {
            print(format_args!("Nothing in {workspace} needs trust."))
        } else {
            print(format_args!("Trusted in {workspace}, each until it changes:"))?;
            claims.iter().try_for_each(|claim| print(format_args!("  {claim}")))
        }
    }
}
