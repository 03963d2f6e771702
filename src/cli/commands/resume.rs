//! `homing resume`

use clap::Args;
use homing::Session;

use crate::cli::app::{App, Parts};
use crate::cli::drive;
use crate::cli::running::Running;
use crate::cli::{Exit, Failure, Global, each, note};

#[derive(Args)]
pub(crate) struct Resume {
    /// The session [default: every unfinished tree of this workspace]
    session: Option<String>,
    /// Also give each failed session another try
    #[arg(long, requires = "session")]
    retry_failed: bool,
    #[command(flatten)]
    running: Running,
}

impl Resume {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let global = &match &self.session {
            Some(session) => global.for_session(session).await?,
            None => global.clone(),
        };
        let (mut parts, observer) =
            (Parts::load(global, &self.running.allow)?, global.observer().await?);
        match &self.session {
            Some(session) => each::fit(&mut parts, &observer, &[session]).await,
            None => each::fit(&mut parts, &observer, &observer.unfinished().await?).await,
        }
        let app = self.running.open(parts).await?;
        let (sessions, damaged) = match &self.session {
            Some(session) => (vec![app.homing.session(session)?], None),
            None => unfinished(&app).await?,
        };
        let mut followed = Vec::new();
        for session in sessions {
            followed.push(self.running.continue_with(&app, session.clone()).await?);
            if self.retry_failed {
                session.retry_failed().await?;
            }
        }
        if followed.is_empty() {
            note("There is nothing to resume in this workspace.");
            app.close().await;
        } else {
            drive::finish(global, &app, followed, self.running.detach).await?;
        }
        damaged.map_or(Ok(()), Err)
    }
}

/// This workspace's unfinished trees. One that cannot be read stops no other.
async fn unfinished(app: &App) -> Result<(Vec<Session>, Option<Failure>), Failure> {
    let (observer, mut sessions, mut damaged) = (app.homing.observer(), Vec::new(), None);
    for root in observer.unfinished().await? {
        match observer.snapshot(&root).await {
            Ok(mut tree) if tree.scope() == app.parts.scope() => {
                let has_work = !tree.root().status.is_finished() || tree.has_mail().await?;
                sessions.extend(Some(app.homing.session(root)?).filter(|_| has_work));
            }
            Err(error) if error.kind() != homing::ErrorKind::NotFound => {
                Failure::from(error).show();
                damaged = Some(Failure::silent(Exit::Failed));
            }
            _ => {}
        }
    }
    Ok((sessions, damaged))
}
