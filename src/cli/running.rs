//! The flags of the commands that run trees.

use clap::Args;
use homing_workspace::{Overrides, Role, Workspace};

use super::foreground::Foreground;
use super::terminal::warn;
use super::{Failure, Global};

/// The flags of `run`, `each` and `resume`.
#[derive(Args)]
pub(crate) struct Running {
    /// What agents may do without asking: `write`, `shell` or tool names. Stored with the tree
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    allow: Vec<String>,
    /// Leave the work to a background process, and print the session's id
    #[arg(long)]
    pub(crate) detach: bool,
}

impl Running {
    pub(crate) fn load(&self, global: &Global) -> Result<Workspace, Failure> {
        global.load(Overrides::allowing(self.allow.clone()))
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
