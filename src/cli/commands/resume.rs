//! `homing resume`

use clap::Args;
use homing::Session;
use homing_workspace::{Followed, Runtime, Unfinished};

use crate::cli::running::Running;
use crate::cli::terminal::note;
use crate::cli::{Exit, Explain, Failure, Global, drive};

#[derive(Args)]
pub(super) struct Resume {
    /// The session [default: every unfinished tree of this workspace]
    session: Option<String>,
    /// Also give each failed session another try
    #[arg(long, requires = "session")]
    retry_failed: bool,
    #[command(flatten)]
    running: Running,
}

impl Resume {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let global = &match &self.session {
            Some(session) => global.for_session(session).await?,
            None => global.clone(),
        };
        let mut workspace = self.running.load(global)?;
        let room = match &self.session {
            Some(session) => workspace.make_room_for(&[session]).await,
            None => workspace.make_room_for(&global.observer().await?.unfinished().await?).await,
        };
        room.explain(global)?;
        let foreground = self.running.open(global, workspace).await?;
        let Unfinished { roots, unreadable } = match &self.session {
            Some(session) => {
                let roots = vec![foreground.homing().session(session)?];
                Unfinished { roots, unreadable: Vec::new() }
            }
            None => foreground.runtime.unfinished().await.explain(global)?,
        };
        for error in &unreadable {
            Failure::failed(error).show();
        }

        let continued = self.continue_all(&foreground.runtime, roots).await.explain(global);
        let followed = foreground.or_close(continued).await?;
        if followed.is_empty() {
            note("There is nothing to resume in this workspace.");
            foreground.runtime.close().await;
        } else {
            drive::finish(global, &foreground, followed, self.running.detach).await?;
        }
        if unreadable.is_empty() { Ok(()) } else { Err(Failure::silent(Exit::Failed)) }
    }

    async fn continue_all(
        &self,
        runtime: &Runtime,
        sessions: Vec<Session>,
    ) -> homing_workspace::Result<Vec<Followed>> {
        let mut all = Vec::new();
        for session in sessions {
            let followed = runtime.continue_tree(session).await?;
            if self.retry_failed {
                followed.session.retry_failed().await?;
            }
            all.push(followed);
        }
        Ok(all)
    }
}
