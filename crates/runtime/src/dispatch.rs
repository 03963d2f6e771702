//! The background task that brings the scheduler the time, the store's hints and free capacity.

use std::sync::Arc;

use homing_storage::{Hint, Watch};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::inspect::inspect;
use crate::scheduler::{Event, Inspection, Scheduler, Step};
use crate::shared::Shared;

/// Takes the scheduler's steps until shutdown.
pub(crate) async fn dispatch(
    shared: Arc<Shared>,
    mut hints: Box<dyn Watch>,
    _holds_up_shutdown: watch::Receiver<bool>,
) {
    let mut inspectors = JoinSet::new();
    loop {
        let (until, for_capacity) = loop {
            match shared.next_step() {
                Step::Scan => scan(&shared).await,
                Step::Inspect(inspection) => {
                    inspectors.spawn(run_inspection(shared.clone(), inspection));
                }
                Step::NotifyKeeper(_) => {}
                Step::Wait { until, for_capacity } => break (until, for_capacity),
            }
        };
        // A wake-up that comes between that answer and this wait is kept by the `Notify`.
        tokio::select! {
            biased;
            () = shared.until_stopping() => break,
            Ok(permit) = shared.capacity.clone().acquire_owned(), if for_capacity => {
                shared.give_turn(permit);
            }
            hint = hints.next() => pass_on(&shared, hint),
            Some(_) = inspectors.join_next() => shared.schedule(Scheduler::inspection_ended),
            () = shared.wake_dispatcher.notified() => {}
            () = shared.clock.sleep_until(until) => {}
        }
    }
    inspectors.shutdown().await;
    shared.signals.signal_all();
}

fn pass_on(shared: &Shared, hint: Hint) {
    match hint {
        Hint::Tree(tree) => {
            shared.signals.signal(&tree);
            shared.schedule(|scheduler| scheduler.hinted(tree));
        }
        Hint::Rescan => {
            let now = shared.clock.now();
            shared.schedule(|scheduler| scheduler.hints_missed(now));
        }
    }
}

async fn scan(shared: &Shared) {
    match shared.store.unfinished().await {
        Ok(trees) => shared.schedule(|scheduler| scheduler.scanned(trees)),
        Err(error) => {
            tracing::warn!("cannot look for unfinished trees, and will try again: {error}");
            let now = shared.clock.now();
            shared.schedule(|scheduler| scheduler.scan_failed(now));
        }
    }
}

async fn run_inspection(shared: Arc<Shared>, inspection: Inspection) {
    if let Err(error) = inspect(&shared, &inspection).await {
        shared.report(&inspection.tree, Event::ReadFailed(error));
    }
}
