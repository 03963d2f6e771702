//! The task that stands for a tree in this process: it takes the tree when there is a request for
//! it, and ends when there is none.

use std::sync::Arc;

use homing_domain::TreeId;
use homing_storage::Take;
use tokio::sync::{mpsc, watch};
use tracing::Instrument;

use crate::owner::Owner;
use crate::request::{Capacity, Request};
use crate::scheduler::Event;
use crate::shared::Shared;
use crate::{Error, Result, inspect};

struct Keeper {
    shared: Arc<Shared>,
    id: TreeId,
    requests: mpsc::UnboundedReceiver<Request>,
}

/// How a try at owning the tree ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    Done,
    /// Mail came too late for that ownership.
    MailLeft,
}

pub(crate) async fn keep(
    shared: Arc<Shared>,
    id: TreeId,
    requests: mpsc::UnboundedReceiver<Request>,
    _holds_up_shutdown: watch::Receiver<bool>,
) {
    let span = tracing::info_span!("tree", id = %id);
    let mut keeper = Keeper { shared, id, requests };
    let mut has_mail = false;
    while has_mail || !keeper.shared.retire(&keeper.id, &keeper.requests) {
        let visited = keeper.visit(has_mail).instrument(span.clone()).await;
        has_mail = visited == Ok(Visit::MailLeft) && !keeper.shared.is_stopping();
        match visited {
            Ok(_) => keeper.shared.signals.signal(&keeper.id),
            Err(error) => keeper.shared.report(&keeper.id, Event::Failed(error)),
        }
    }
}

impl Keeper {
    /// Deals with the requests that are waiting, and takes the tree only if they need that.
    async fn visit(&mut self, has_mail: bool) -> Result<Visit> {
        let batch: Vec<Request> = std::iter::from_fn(|| self.requests.try_recv().ok()).collect();
        if !has_mail && !batch.iter().any(Request::needs_owner) {
            let look = batch.iter().any(|request| matches!(request, Request::Look));
            Request::decline_all(batch, None);
            if look {
                let inspection = self.shared.scheduler().inspection(&self.id);
                if let Some(inspection) = inspection {
                    inspect::inspect(&self.shared, &inspection).await?;
                }
            }
            return Ok(Visit::Done);
        }
        // Most trees in a shared queue have been run by another worker when their turn comes.
        if matches!(batch[..], [Request::Wake(Some(Capacity { check_first: true, .. }))])
            && self.shared.store.standing(&self.id).await?.finished
        {
            self.shared.report(&self.id, Event::Gone);
            return Ok(Visit::Done);
        }
        self.take(batch).await
    }

    async fn take(&mut self, batch: Vec<Request>) -> Result<Visit> {
        let Self { shared, id, requests } = self;
        let create = batch.iter().any(|request| matches!(request, Request::Create(..)));
        match shared.store.take(id, create).await.map_err(Error::from) {
            Ok(Take::Owned(journal)) => {
                Box::pin(Owner::own(shared, id, journal, batch, requests)).await?;
                // Mail is looked for after the lock is given up, or some could be stranded:
                //
                // 1. The owner reads its mail for the last time.
                // 2. Another process posts a command, tries the lock, finds it held, and dies.
                // 3. The owner releases the tree, and nobody has a reason to take it again.
                //
                // Whoever posts after this look finds the lock free, or held by a later owner.
                let has_mail = shared.store.has_mail(id).await?;
                Ok(if has_mail { Visit::MailLeft } else { Visit::Done })
            }
            Ok(Take::Busy) => {
                let inspection = shared.scheduler().inspection(id);
                let followed = match inspection {
                    Some(inspection) => inspect::follow(shared, &inspection).await,
                    None => Ok(()),
                };
                Request::decline_all(batch, None);
                followed.map(|()| Visit::Done)
            }
            Ok(Take::Missing) => {
                shared.report(id, Event::Gone);
                Request::decline_all(batch, Some(&Error::no_session(id)));
                Ok(Visit::Done)
            }
            Err(error) => {
                Request::decline_all(batch, Some(&error));
                Err(error)
            }
        }
    }
}

/// Stops a tree whose keeper panics, so that its callers are told rather than left waiting.
impl Drop for Keeper {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let error = Error::damaged(&self.id, "the task that owned it panicked");
            self.shared.report(&self.id, Event::Failed(error));
            self.shared.schedule(|scheduler| scheduler.retire_keeper(&self.id, false));
        }
    }
}
