//! The task that stands for a tree in this process: it takes the tree when there is a request for
//! it, and ends when there is none.

use std::sync::Arc;
use std::time::Duration;

use homing_domain::TreeId;
use homing_storage::Take;
use tokio::sync::{mpsc, watch};
use tracing::Instrument;

use crate::owner::Owner;
use crate::registry::Shared;
use crate::request::Request;
use crate::{Error, ErrorKind, Result, dispatch};

const LONGEST_FAULT_DELAY: Duration = Duration::from_secs(5);

/// A disk with room for a run's start but not for its reply has each try pay for a model call.
const LONGEST_SETBACK: Duration = Duration::from_secs(300);

/// Stops a tree whose keeper panics, so that its callers are told rather than left waiting.
struct PanicGuard<'a>(&'a Shared, &'a TreeId);

impl Drop for PanicGuard<'_> {
    fn drop(&mut self) {
        let Self(shared, tree) = *self;
        if std::thread::panicking() {
            report(shared, tree, &Error::damaged(tree, "the task that owned it panicked"));
            shared.registry().remove_keeper(tree);
            shared.calm.notify_waiters();
        }
    }
}

pub(crate) async fn keep(
    shared: Arc<Shared>,
    id: TreeId,
    mut requests: mpsc::UnboundedReceiver<Request>,
    mut stopping: watch::Receiver<bool>,
) {
    let span = tracing::info_span!("tree", id = %id);
    let _guard = PanicGuard(&shared, &id);
    let mut has_mail = false;
    while has_mail || !shared.retire(&id, &requests) {
        let batch: Vec<Request> = std::iter::from_fn(|| requests.try_recv().ok()).collect();
        let visit = visit(&shared, &id, batch, has_mail, &mut requests, &mut stopping);
        let visited = visit.instrument(span.clone()).await;
        has_mail = visited == Ok(true) && !shared.is_stopping();
        match visited {
            Ok(_) => shared.signals.signal(&id),
            Err(error) => report(&shared, &id, &error),
        }
    }
}

/// One try at owning the tree. Returns whether mail came too late for that ownership.
async fn visit(
    shared: &Arc<Shared>,
    id: &TreeId,
    batch: Vec<Request>,
    has_mail: bool,
    requests: &mut mpsc::UnboundedReceiver<Request>,
    stopping: &mut watch::Receiver<bool>,
) -> Result<bool> {
    let is_look = |request: &Request| matches!(request, Request::Look);
    if !has_mail && batch.iter().all(|r| is_look(r) || matches!(r, Request::Await(..))) {
        let look = batch.iter().any(is_look);
        batch.into_iter().for_each(|request| request.decline(None));
        if look {
            dispatch::look(shared, id).await?;
        }
        return Ok(false);
    }
    // Most trees in a worker's backlog have been run by another when their turn comes.
    if shared.store.is_remote()
        && matches!(batch[..], [Request::Wake(Some(_))])
        && shared.store.standing(id).await?.finished
    {
        let mut registry = shared.registry();
        registry.clear_fault(id);
        registry.forget(id);
        return Ok(false);
    }
    let create = batch.iter().any(|request| matches!(request, Request::Create(..)));
    let (error, result) = match shared.store.take(id, create).await {
        Ok(Take::Owned(journal)) => {
            Box::pin(Owner::own(shared, id, journal, batch, requests, stopping)).await?;
            return Ok(shared.store.has_mail(id).await?);
        }
        Ok(Take::Busy) => (None, dispatch::follow(shared, id).await.map(|()| false)),
        Ok(Take::Missing) => {
            let mut registry = shared.registry();
            registry.clear_fault(id);
            registry.forget(id);
            (Some(Error::no_session(id)), Ok(false))
        }
        Err(error) => {
            let error = Error::from(error);
            (Some(error.clone()), Err(error))
        }
    };
    batch.into_iter().for_each(|request| request.decline(error.as_ref()));
    result
}

/// Reports a fault, and has the tree tried again if the fault may pass.
pub(crate) fn report(shared: &Shared, tree: &TreeId, error: &Error) {
    if !shared.stays_for(tree) {
        return;
    }
    let count = shared.registry().add_fault(tree, error.clone());
    shared.signals.signal(tree);
    if error.kind() != ErrorKind::Unavailable {
        tracing::error!(%tree, "{error}");
        return;
    }
    if count == 1 {
        tracing::warn!(%tree, "{error}; the tree goes on once the store works again");
    }
    let setbacks = shared.registry().setbacks.get(tree).copied().unwrap_or(0);
    let doubled = |times: u32| Duration::from_millis(50) * (1 << times.min(16));
    let delay = doubled(count).min(LONGEST_FAULT_DELAY).max(doubled(setbacks).min(LONGEST_SETBACK));
    shared.look_by(tree, shared.clock.now().after(delay));
}
