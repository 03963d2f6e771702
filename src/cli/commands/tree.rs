//! `homing tree`

use std::collections::HashMap;

use clap::Args;
use homing_runtime::TreeView;
use serde_json::json;

use crate::cli::terminal::report::note_next_step;
use crate::cli::terminal::{format, print};
use crate::cli::{Failure, Global, views};

#[derive(Args)]
pub(super) struct Tree {
    /// The session
    session: String,
}

impl Tree {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (mut snapshot, id) = global.read(&self.session).await?;
        let tree = TreeView::read(&mut snapshot, &id).await?;
        if global.json {
            return print(json!(views::Tree::from(tree)));
        }
        print(format::tree(&tree.sessions, &HashMap::new(), false).join("\n"))?;
        note_next_step(global, &mut snapshot).await
    }
}
