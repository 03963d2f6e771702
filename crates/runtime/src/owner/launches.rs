//! Lets runs that start together share their first commit.

use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use tokio::sync::watch;

/// How long a runner that blocks its thread can hold up the commit of the others.
const LIMIT: Duration = Duration::from_millis(10);

/// The runs that were launched and have not yet had to wait for anything.
///
/// Without this, the quickest run's step would be synced alone while the rest queue behind it. The
/// owner waits for the processor only: never for a model, a timer or a run that may yet come.
#[derive(Default)]
pub(super) struct Launches(watch::Sender<()>);

/// One such run.
pub(super) struct Launched(watch::Receiver<()>);

impl Launches {
    pub(super) fn add(&self) -> Launched {
        Launched(self.0.subscribe())
    }

    /// Resolves when each run has sent its step, or is waiting for something else.
    pub(super) async fn gather(&mut self) {
        if !self.0.is_closed() && tokio::time::timeout(LIMIT, self.0.closed()).await.is_err() {
            // Those that are late are not waited for again.
            *self = Self::default();
        }
    }
}

impl Launched {
    /// The run's work, which counts as launched until it first gives way.
    pub(super) fn track<Work: Future + Unpin>(
        self,
        mut work: Work,
    ) -> impl Future<Output = Work::Output> {
        let mut launched = Some(self.0);
        poll_fn(move |context| {
            let polled = Pin::new(&mut work).poll(context);
            drop(launched.take());
            polled
        })
    }
}
