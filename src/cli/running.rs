//! The flags of the commands that run trees.

use std::time::Duration;

use clap::Args;
use homing::TreeLimits;
use homing_workspace::{Overrides, Role, Workspace};

use super::foreground::Foreground;
use super::terminal::warn;
use super::{Failure, Global};

/// The flags of `run`, `each` and `resume`.
#[derive(Args)]
pub(crate) struct Running {
    /// What agents may do without asking: `write`, `shell`, tool names or narrower rules
    /// such as 'shell(pytest *)'. Stored with the tree
    #[arg(long, value_name = "LIST")]
    allow: Vec<String>,
    /// Pause the tree once it has spent this many dollars in all. Stored with the tree
    #[arg(long, value_name = "USD", value_parser = dollars, allow_negative_numbers = true)]
    max_cost: Option<f64>,
    /// Pause the tree once it has spent this many tokens in all. Stored with the tree
    #[arg(long, value_name = "N", value_parser = tokens, allow_negative_numbers = true)]
    max_tokens: Option<u64>,
    /// End the tree if it has not finished this long from now, such as 20m. Stored with the tree
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Leave the work to a background process, and print the session's id
    #[arg(long)]
    pub(crate) detach: bool,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd > 0.0);
    amount.ok_or("give an amount above 0 with no currency sign, such as 2.50")
}

fn tokens(text: &str) -> Result<u64, &'static str> {
    text.parse()
        .ok()
        .filter(|tokens| *tokens > 0)
        .ok_or("give a whole number above 0, such as 500000")
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(text).ok().filter(|time| !time.is_zero());
    time.ok_or("give a time above 0 with its unit, such as 90s, 20m or 2h")
}

impl Running {
    pub(crate) fn limits(&self) -> TreeLimits {
        let mut limits = TreeLimits::new();
        limits.max_cost_usd = self.max_cost;
        limits.max_tokens = self.max_tokens;
        limits.timeout = self.timeout;
        limits
    }

    pub(crate) fn load(&self, global: &Global) -> Result<Workspace, Failure> {
        global.load(Overrides { allow: self.allow.clone(), limits: self.limits() })
    }

    pub(crate) async fn open(
        &self,
        global: &Global,
        workspace: Workspace,
    ) -> Result<Foreground, Failure> {
        warn(&workspace.warnings());
        match self.detach {
            true => Foreground::open_briefly(global, workspace, Role::CommandsOnly).await,
            false => Foreground::open(global, workspace).await,
        }
    }
}
