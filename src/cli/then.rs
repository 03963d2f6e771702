//! Giving a command to a session, and what follows it.

use clap::Args;
use homing::Session;
use homing_workspace::{Followed, Overrides, Role, Runtime};
use serde_json::json;

use super::foreground::Foreground;
use super::terminal::report::{explain_pause, note_needed_app, waits_only_for_results};
use super::terminal::{note, print};
use super::views::{Effect, Receipt};
use super::{Explain, Failure, Global, drive};

/// What a command does with the tree once it is stored.
#[derive(Args, Default)]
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
        command: impl AsyncFnOnce(&Runtime, &Session) -> homing_workspace::Result<(String, Effect)>,
    ) -> Result<(), Failure> {
        let global = &global.for_session(session).await?;
        let mut workspace = global.load(Overrides::default())?;
        let foreground = if self.wait {
            workspace.make_room_for(&[session]).await.explain(global)?;
            Foreground::open(global, workspace).await?
        } else {
            Foreground::open_briefly(global, workspace, Role::OwnTrees).await?
        };
        let session = foreground.homing().session(session)?;
        let root = foreground.homing().session(session.id().root())?;
        let followed = Followed::from_now(root.clone()).await?;
        let done = command(&foreground.runtime, &session).await.explain(global);
        if done.is_ok() && (self.wait || self.detach) {
            let continued = foreground.runtime.continue_tree(root).await.explain(global);
            foreground.or_close(continued).await?;
            return drive::finish(global, &foreground, vec![followed], self.detach).await;
        }

        foreground.runtime.close().await;
        let (sentence, effect) = done?;
        let mut tree = root.snapshot().await?;
        let owned = tree.is_owned().await?;
        let receipt = Receipt { session: session.id(), owned, effect };
        if global.json { print(json!(receipt)) } else { print(sentence) }?;
        if waits_only_for_results(&tree) {
            explain_pause(global, &tree)?;
        } else if !owned && !tree.root().status.is_finished() && !note_needed_app(&tree) {
            let resume = drive::resume_command(global, &[followed]).await;
            note(format_args!("No process owns this tree now. Go on with `{resume}`."));
        }
        Ok(())
    }
}
