//! Which trees a store command works on.

use clap::Args;
use homing_domain::TreeId;

use crate::cli::{Explain, Failure, Global};

#[derive(Args)]
pub(in crate::cli::commands) struct Trees {
    /// The trees [default: all]
    #[arg(value_name = "TREE")]
    trees: Vec<TreeId>,
}

impl Trees {
    pub(super) async fn select(
        self,
        global: &Global,
        store: &homing_workspace::Store,
    ) -> Result<Vec<TreeId>, Failure> {
        let all = store.trees().await.explain(global)?;
        if let Some(tree) = self.trees.iter().find(|tree| !all.contains(tree)) {
            let list = global.command_line("ls");
            return Err(Failure::usage(format!("there is no tree `{tree}`; `{list}` lists them")));
        }
        Ok(if self.trees.is_empty() { all } else { self.trees })
    }
}
