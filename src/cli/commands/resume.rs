//! `homing resume`

use clap::Args;
use homing::{ErrorKind, Session};
use homing_workspace::{Followed, Runtime, Unfinished};

use crate::cli::running::Running;
use crate::cli::terminal::{format, note};
use crate::cli::{Exit, Explain, Failure, Global, advice, drive};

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
    pub(super) async fn run(mut self, global: &Global) -> Result<(), Failure> {
        if let Some(name) = &mut self.session {
            *name = global.find(name).await?.to_string();
        }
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
        let Unfinished { roots, for_apps, unreadable } = match &self.session {
            Some(session) => {
                let roots = vec![foreground.homing().session(session)?];
                Unfinished { roots, ..Unfinished::default() }
            }
            None => foreground.runtime.unfinished().await.explain(global)?,
        };
        for (root, app) in for_apps {
            note(format_args!("{root} waits for {}.", format::one_line(&app, 300)));
        }
        for error in &unreadable {
            Failure::failed(error).show();
        }

        let continued = self.continue_all(global, &foreground.runtime, roots).await;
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
        global: &Global,
        runtime: &Runtime,
        sessions: Vec<Session>,
    ) -> Result<Vec<Followed>, Failure> {
        let mut all = Vec::new();
        for session in sessions {
            let followed = runtime.continue_tree(session).await.explain(global)?;
            if self.retry_failed {
                let retried = retry(global, &followed.session).await;
                if retried.is_err() {
                    self.note_unused_limits(&followed.session).await?;
                }
                retried?;
            } else {
                self.note_unused_limits(&followed.session).await?;
            }
            all.push(followed);
        }
        Ok(all)
    }

    /// Limits that start nothing would otherwise seem to have been ignored.
    async fn note_unused_limits(&self, session: &Session) -> Result<(), Failure> {
        if self.running.limits().is_empty() {
            return Ok(());
        }
        let root = session.snapshot().await?.root();
        if root.status.is_finished() {
            note(format_args!(
                "{} has ended. The new limit is stored, and holds when it is continued.",
                root.id
            ));
        }
        Ok(())
    }
}

/// Retries what has failed. If that is refused, it names the command that goes on instead.
async fn retry(global: &Global, session: &Session) -> Result<(), Failure> {
    let Err(error) = session.retry_failed().await else { return Ok(()) };
    let is_refused = error.kind() == ErrorKind::Conflict;
    let mut failure = Failure::from(error);
    if is_refused
        && let Some(advice) = advice::after_ending(global, &session.snapshot().await?, session.id())
    {
        // The command takes the place of the error's own advice.
        let cause = failure.message.split_once("; ").map_or(&*failure.message, |(cause, _)| cause);
        failure.message = format!("{cause}.\n{advice}");
    }
    Err(failure)
}
