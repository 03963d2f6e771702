//! A command's own runtime, from its opening to an orderly end.

use std::sync::Mutex;

use homing::{Homing, ProgressFeed};
use homing_workspace::{Role, Runtime, Workspace};

use super::terminal::{note, screen};
use super::{Exit, Explain, Failure, Global, os};

/// The runtime of a command that ends when its work does.
pub(crate) struct Foreground {
    pub(crate) runtime: Runtime,
    /// Reports since before the first run, kept for a tree that is drawn.
    early: Mutex<Option<ProgressFeed>>,
}

impl Foreground {
    /// For a command that runs trees itself. It goes on to [`Self::run`], which answers signals.
    pub(crate) async fn open(global: &Global, workspace: Workspace) -> Result<Self, Failure> {
        let runtime = workspace.open(Role::OwnTrees).await.explain(global)?;
        let early = screen::is_live().then(|| runtime.homing().progress());
        os::hold_signals();
        Ok(Self { runtime, early: Mutex::new(early) })
    }

    /// For a command that will not stay to see the trees through.
    pub(crate) async fn open_briefly(
        global: &Global,
        workspace: Workspace,
        role: Role,
    ) -> Result<Self, Failure> {
        let runtime = workspace.open(role).await.explain(global)?;
        Ok(Self { runtime, early: Mutex::default() })
    }

    pub(crate) fn homing(&self) -> &Homing {
        self.runtime.homing()
    }

    /// Shuts down if a step before [`Self::run`] has failed, since runs may have begun already.
    pub(crate) async fn or_close<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        if result.is_err() {
            self.runtime.close().await;
        }
        result
    }

    /// Runs a command's body until it ends or a signal comes, then shuts down in order either way.
    /// `hint` tells the user how to go on after an interruption.
    pub(crate) async fn run(
        &self,
        body: impl Future<Output = Result<(), Failure>>,
        hint: impl FnOnce() -> String,
    ) -> Result<(), Failure> {
        let ended = tokio::select! {
            ended = body => Some(ended),
            () = os::interrupted() => None,
        };
        tokio::select! {
            () = self.runtime.close() => {}
            // The next owner recovers as after a crash.
            () = os::interrupted_again() => {}
        }
        ended.unwrap_or_else(|| {
            note(format_args!("Interrupted; nothing is lost. {}", hint()));
            Err(Failure::silent(Exit::Interrupted))
        })
    }

    /// Live reports. The first caller also gets those that came before it asked.
    pub(crate) fn progress(&self) -> ProgressFeed {
        let early = self.early.lock().ok().and_then(|mut early| early.take());
        early.unwrap_or_else(|| self.homing().progress())
    }
}
