//! `homing show`: one session's state and whole transcript, or a tree as Markdown.

mod markdown;

use clap::Args;
use serde_json::json;

use crate::cli::terminal::report::note_next_step;
use crate::cli::terminal::{print, transcript};
use crate::cli::views::SessionDetail;
use crate::cli::{Failure, Global};

#[derive(Args)]
pub(super) struct Show {
    /// The session
    session: String,
    /// Instead of the transcript, write it and its descendants as Markdown, for a ticket
    #[arg(long)]
    markdown: bool,
}

impl Show {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (mut snapshot, id) = global.read(&self.session).await?;
        if global.json {
            let session = snapshot.session(&id)?;
            let outcome = snapshot.outcome(&id).await?;
            let transcript = snapshot.transcript(&id, 0..session.entries).await?;
            let incarnation = snapshot.incarnation();
            return print(json!(SessionDetail { session, incarnation, outcome, transcript }));
        }
        if self.markdown {
            return markdown::write(&mut snapshot, &id).await;
        }
        match transcript::show(&mut snapshot, &id).await? {
            true => note_next_step(global, &mut snapshot).await,
            false => Ok(()),
        }
    }
}
