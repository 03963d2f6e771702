//! `homing merge`

use std::time::Duration;

use clap::Args;
use homing_tools::Check;
use homing_workspace::{MergeOptions, Overrides};
use serde_json::json;

use crate::cli::foreground::Foreground;
use crate::cli::running::duration;
use crate::cli::terminal::report::explain_pause;
use crate::cli::terminal::{merging, note, print};
use crate::cli::{Exit, Explain, Failure, Global};

#[derive(Args)]
#[command(after_help = "Examples:
  homing merge port --dry-run
  homing merge port --verify 'npm test' --resolve")]
pub(super) struct Merge {
    /// The session whose branch is to land, with those of its descendants
    session: String,
    /// A shell command that each commit must pass before it lands
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// How long a check may run before it counts as failed [default: 30m]
    #[arg(long, value_name = "TIME", requires = "verify", value_parser = duration)]
    verify_timeout: Option<Duration>,
    /// Hand a conflict or a failed check back to the child that wrote the branch
    #[arg(long, conflicts_with = "dry_run")]
    resolve: bool,
    /// How many times one branch is handed back
    #[arg(long, value_name = "N", default_value_t = MergeOptions::RETRIES, requires = "resolve")]
    resolve_retries: u32,
    /// Show what would land and what would conflict, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Merge {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let options = self.options()?;
        let id = global.find(&self.session).await?;
        let global = &global.for_session(id.as_str()).await?;
        let workspace = global.load(Overrides::default())?;
        let foreground = Foreground::open(global, workspace).await?;
        let body = async {
            let mut narrator = merging::narrator(options.dry_run);
            let merge =
                foreground.runtime.merge(&id, &options, &mut narrator).await.explain(global)?;
            if global.json {
                print(json!(merge))?;
            } else if let Some(table) = merging::left_out(&merge) {
                print(table)?;
            }
            let summary = merging::summary(&merge);
            if merge.items.iter().all(|item| item.error.is_none()) {
                note(summary);
                return Ok(());
            }
            let (tree, _) = global.read(id.as_str()).await?;
            if tree.needs_person() {
                explain_pause(global, &tree)?;
            }
            let could_resolve = merge.items.iter().any(|item| item.can_be_resolved);
            let advice = match could_resolve && !self.resolve {
                true => " With --resolve, each conflict or failed check goes back to its child.",
                false => "",
            };
            note(summary + advice);
            Err(Failure::silent(Exit::Failed))
        };
        foreground.run(body, || "The same command carries on.".to_owned()).await
    }

    fn options(&self) -> Result<MergeOptions, Failure> {
        if self.verify.as_ref().is_some_and(|command| command.trim().is_empty()) {
            return Err(Failure::usage("--verify is empty; give a command, or leave the flag out"));
        }
        let timeout = self.verify_timeout.unwrap_or(Check::TIMEOUT);
        Ok(MergeOptions {
            check: self.verify.clone().map(|command| Check { command, timeout }),
            dry_run: self.dry_run,
            resolve: if self.resolve { self.resolve_retries } else { 0 },
        })
    }
}
