//! What runs in this process are doing right now. None of it is stored.

use homing_domain::SessionId;
use tokio::sync::broadcast;

/// Reports that a reader has not taken are dropped past this many, so that it holds up no run.
const BACKLOG: usize = 4096;

/// One report from a live run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Whose run it is.
    pub session: SessionId,
    /// What it is doing.
    pub activity: Activity,
}

/// What a run is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// It has begun a model call. Text from an earlier one that was not stored is void.
    Thinking,
    /// More of the reply has streamed in. The reply is not durable yet.
    Text(String),
    /// It is using a tool, described for people.
    Tool(String),
}

/// A run's way to report, which can be kept while the run itself is borrowed.
#[derive(Clone, Debug)]
pub struct Reporter {
    pub(crate) session: SessionId,
    pub(crate) sender: broadcast::Sender<Progress>,
}

impl Reporter {
    /// Tells whoever is watching. It never blocks.
    pub fn report(&self, activity: Activity) {
        if self.sender.receiver_count() > 0 {
            let _ = self.sender.send(Progress { session: self.session.clone(), activity });
        }
    }
}

/// The reports of every run in this process. A slow reader misses the oldest.
#[derive(Debug)]
pub struct ProgressFeed {
    receiver: broadcast::Receiver<Progress>,
    missed: u64,
}

impl ProgressFeed {
    pub(crate) fn of(sender: &broadcast::Sender<Progress>) -> Self {
        Self { receiver: sender.subscribe(), missed: 0 }
    }

    /// How many reports [`ProgressFeed::next`] has skipped. When it grows, streamed text has a gap.
    pub fn missed(&self) -> u64 {
        self.missed
    }

    /// The next report, or `None` once the runtime is gone. Cancel safe.
    pub async fn next(&mut self) -> Option<Progress> {
        loop {
            match self.receiver.recv().await {
                Err(broadcast::error::RecvError::Lagged(count)) => self.missed += count,
                received => return received.ok(),
            }
        }
    }
}

pub(crate) fn channel() -> broadcast::Sender<Progress> {
    broadcast::Sender::new(BACKLOG)
}
