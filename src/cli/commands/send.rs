//! `homing send` and `cancel`, and what follows any command to a session.

use clap::Args;
use homing::{Session, Status};
use serde_json::json;

use crate::cli::app::Parts;
use crate::cli::drive::{self, Followed};
use crate::cli::running::Running;
use crate::cli::stdin::text_or_stdin;
use crate::cli::{Failure, Global, each, note, print};

#[derive(Args)]
pub(crate) struct Send {
    /// The session
    session: String,
    /// The message, or `-` to read it from stdin
    text: String,
    /// Makes it safe to repeat: a key is delivered once
    #[arg(long, value_name = "KEY")]
    id: Option<String>,
    #[command(flatten)]
    then: Then,
}

/// What a command does with the tree once it is stored.
#[derive(Args)]
pub(crate) struct Then {
    /// Go on as `resume` does
    #[arg(long, conflicts_with = "detach")]
    wait: bool,
    /// Leave the work to a background process
    #[arg(long)]
    detach: bool,
}

impl Then {
    /// Runs `command` on a session, whether or not a process owns its tree. The command gives what
    /// to print: a sentence, and the same for `--json`.
    pub(crate) async fn command(
        &self,
        global: &Global,
        session: &str,
        command: impl AsyncFnOnce(&Session) -> homing::Result<(String, serde_json::Value)>,
    ) -> Result<(), Failure> {
        let global = &global.for_session(session).await?;
        let mut parts = Parts::load(global, &[])?;
        if self.wait {
            each::fit(&mut parts, &global.observer().await?, &[session]).await;
        }
        let app = parts.open(|builder| builder).await?;
        let session = app.homing.session(session)?;
        let root = app.homing.session(session.id().root())?;
        let followed = Followed::from_now(root.clone()).await?;
        let done = command(&session).await;
        if done.is_ok() && (self.wait || self.detach) {
            let followed = Followed {
                from: followed.from,
                ..Running::default().continue_with(&app, root).await?
            };
            return drive::finish(global, &app, vec![followed], self.detach).await;
        }
        app.close().await;
        let (sentence, mut line) = done?;
        let mut snapshot = root.snapshot().await?;
        let owned = snapshot.is_owned().await?;
        (line["session"], line["owned"]) = (json!(session.id()), json!(owned));
        if global.json { print(line) } else { print(sentence) }?;
        if !owned && !snapshot.root().status.is_finished() {
            note(format_args!(
                "No process owns this tree now. {}",
                drive::resume_hint(global, &[followed])
            ));
        }
        Ok(())
    }
}

impl Send {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let text = text_or_stdin(self.text, "message")?;
        if let Ok(snapshot) = global.observer().await?.snapshot(&self.session).await {
            crate::cli::chat::refuse_if_replaced(global, &snapshot)?;
        }
        let send = async |session: &Session| {
            let keyed = self.id.map(|key| session.with_key(key));
            let seq = keyed.as_ref().unwrap_or(session).send(text).await?.seq;
            let sentence =
                format!("Delivered to {} as envelope {}.", session.id(), seq.unwrap_or_default());
            Ok((sentence, json!({"seq": seq})))
        };
        self.then.command(global, &self.session, send).await
    }
}

#[derive(Args)]
pub(crate) struct Cancel {
    /// The session to stop, with its descendants
    session: String,
}

impl Cancel {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let cancel = async |session: &Session| {
            session.cancel().await?;
            let status = session.snapshot().await?.session(session.id())?.status;
            let sentence = match status {
                Status::Cancelled => format!("{} is cancelled.", session.id()),
                status => format!("{} had already ended; it is {status}.", session.id()),
            };
            Ok((sentence, json!({"status": status})))
        };
        Then { wait: false, detach: false }.command(global, &self.session, cancel).await
    }
}
