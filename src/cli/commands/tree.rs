//! `homing tree`

use std::collections::HashMap;

use clap::Args;
use homing::Status;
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
        let mut causes = HashMap::new();
        for session in tree.sessions.iter().filter(|session| session.status != Status::Completed) {
            let cause = snapshot.outcome(&session.id).await?.and_then(|outcome| outcome.error());
            causes.extend(cause.map(|cause| (session.id.clone(), cause)));
        }
        print(format::tree(&tree.sessions, &causes, false).join("\n"))?;
        let total = format::total_usage(&tree.sessions);
        if tree.sessions.len() > 1 && !total.is_empty() {
            print(format_args!("In all: {total}"))?;
        }
        note_next_step(global, &mut snapshot).await
    }
}
