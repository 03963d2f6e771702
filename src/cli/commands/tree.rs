//! `homing tree`

use std::collections::HashMap;

use clap::Args;
use homing_workspace::subtree;
use serde_json::json;

use crate::cli::terminal::report::note_next_step;
use crate::cli::terminal::{format, print};
use crate::cli::{Failure, Global};

#[derive(Args)]
pub(super) struct Tree {
    /// The session
    session: String,
}

impl Tree {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (mut snapshot, id) = global.read(&self.session).await?;
        let sessions = subtree(&snapshot, &id);
        if global.json {
            return print(
                json!({"sessions": sessions, "owned": snapshot.is_owned().await?, "host": snapshot.host().await?, "usage": snapshot.usage()}),
            );
        }
        print(format::tree(&sessions, &HashMap::new(), false).join("\n"))?;
        note_next_step(global, &mut snapshot).await
    }
}
