//! What a runner needs whose code stays in memory between runs, as a script's coroutine does.
//! None of it is promised.

use homing_domain::Key;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{mpsc, oneshot};

use crate::run_messages::FromRun;
use crate::{Envelope, Result, Run};

/// Keeps a tree with this process, and a session's history in memory, between the session's runs.
///
/// While it is not lost, no other process has run the session.
#[derive(Debug)]
pub struct Hold {
    session: Key,
    owner: mpsc::UnboundedSender<FromRun>,
    alive: oneshot::Receiver<()>,
}

impl Hold {
    /// Gives the session a run, if it waits for mail.
    pub fn wake(&self) {
        let _ = self.owner.send(FromRun::Wake(self.session));
    }

    /// Whether the session has been stopped, or the tree has left this process.
    pub fn is_lost(&mut self) -> bool {
        self.alive.try_recv() != Err(TryRecvError::Empty)
    }

    /// Resolves once that is so. Cancel safe.
    pub async fn lost(&mut self) {
        if !self.is_lost() {
            let _ = (&mut self.alive).await;
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // Closed first, so that the owner finds it closed when it looks.
        self.alive.close();
        let _ = self.owner.send(FromRun::HoldDropped);
    }
}

impl<Item: Serialize + DeserializeOwned + Send + Sync + 'static> Run<Item> {
    /// Takes a hold, in place of any earlier one. Take it before the step that ends the run.
    #[doc(hidden)]
    pub fn hold(&self) -> Hold {
        let (sender, alive) = oneshot::channel();
        let _ = self.owner.send(FromRun::Hold(self.id.session, sender));
        Hold { session: self.id.session, owner: self.owner.clone(), alive }
    }

    /// Whether the last commit left mail that this run may admit.
    #[doc(hidden)]
    pub fn has_mail(&self) -> bool {
        self.has_mail
    }

    /// Resolves once there is mail that this run may admit. Cancel safe.
    #[doc(hidden)]
    pub async fn mail_arrives(&self) -> Result<()> {
        self.ask(|reply| FromRun::Mail(self.id, reply)).await
    }

    /// The envelopes at these places in the transcript, which is the history if that was never
    /// compacted. A runner's own items may keep less of them.
    #[doc(hidden)]
    pub async fn envelopes(&self, places: Vec<usize>) -> Result<Vec<Envelope>> {
        self.ask(|reply| FromRun::Envelopes(self.id, places, reply)).await
    }
}
