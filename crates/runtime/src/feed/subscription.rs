//! Handing each entry of the feed to a sink, in order and at least once.
//!
//! The sink's position is in the store. Any number of processes may follow the feed for one sink:
//! whichever holds the position delivers, and moves it on after each delivery. So a crash repeats
//! at most the entry that was under way.

use std::time::Duration;

use async_trait::async_trait;
use homing_domain::{Timestamp, sha256};
use homing_storage::feed::HeldPosition;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::selection::Topic;
use super::{Feed, FeedEntry};
use crate::Error;

/// How long one delivery may take. A store's lease on a position lasts twice as long.
const ATTEMPT: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// How often to try for a position that another process holds.
const BUSY_POLL: Duration = Duration::from_millis(250);
const PAGE: usize = 100;

/// Where entries go.
#[async_trait]
pub trait Sink: Send + Sync + 'static {
    /// Tells it from the scope's other sinks, for good. Only its digest is stored.
    fn identity(&self) -> String;

    /// What logs call it. This holds no secret.
    fn label(&self) -> String;

    /// Whether it is to be given this entry.
    fn wants(&self, entry: &FeedEntry) -> bool;

    /// Delivers one entry. After an error, it is given the same one again.
    async fn deliver(&self, feed: &Feed, entry: &FeedEntry) -> Result<(), Undelivered>;
}

/// Why an entry has to be tried again.
#[derive(Debug)]
pub struct Undelivered {
    /// For the log.
    pub cause: String,
    /// How long the sink asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl<E: std::error::Error> From<E> for Undelivered {
    fn from(error: E) -> Self {
        Self::because(error.to_string())
    }
}

impl Undelivered {
    /// With no time of its own for the next try.
    pub fn because(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), retry_after: None }
    }
}

/// What the store keeps for a sink.
#[derive(Serialize, Deserialize)]
struct Position {
    /// When the sink was first seen. It is told of nothing older.
    since: Timestamp,
    cursor: Option<String>,
}

/// A task that follows the feed for one sink. Dropping it stops the task.
#[derive(Debug)]
pub struct Subscription {
    label: String,
    closing: watch::Sender<bool>,
    task: JoinHandle<()>,
}

impl Feed {
    /// Starts delivering to a sink. One that is new to the store gets what happens after this call.
    pub async fn subscribe(&self, sink: impl Sink) -> Subscription {
        let since = self.0.homing.now();
        // Before any tree runs, so that a crash cannot hide that tree from the sink.
        self.register(&sink.identity()).await;
        let label = sink.label();
        let follower = Follower { feed: self.clone(), since, sink: Box::new(sink), failures: 0 };
        let (closing, is_closing) = watch::channel(false);
        Subscription { label, closing, task: tokio::spawn(follower.follow(is_closing)) }
    }

    /// Gives a new sink its position now, and delivers nothing. Trouble is left to a subscriber.
    pub async fn register(&self, identity: &str) {
        if let Ok(Some((held, _))) = self.take(identity, self.0.homing.now()).await {
            held.release().await;
        }
    }

    /// `None` if another process holds the position. `since` is for a sink that has none yet.
    async fn take(
        &self,
        identity: &str,
        since: Timestamp,
    ) -> Result<Option<(Held, Position)>, Undelivered> {
        let shared = self.0.homing.shared();
        let name = sha256(format!("{}\0{identity}", shared.scope));
        let taken = shared.store.take_position(&name[..32]).await.map_err(Error::from)?;
        let Some(mut held) = taken else { return Ok(None) };
        if let Some(saved) = held.saved().and_then(|text| serde_json::from_str(text).ok()) {
            return Ok(Some((held, saved)));
        }
        let position = Position { since, cursor: None };
        Ok(save(&mut held, &position).await?.then_some((held, position)))
    }
}

impl Subscription {
    /// Delivers all that has been committed, or gives up after `patience`.
    pub async fn finish(mut self, patience: Duration) {
        self.closing.send_replace(true);
        if timeout(patience, &mut self.task).await.is_err() {
            tracing::warn!(
                "{} has not been told of everything; the next process that runs trees here goes on with that",
                self.label
            );
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Follower {
    feed: Feed,
    since: Timestamp,
    sink: Box<dyn Sink>,
    /// In a row.
    failures: u32,
}

type Held = Box<dyn HeldPosition>;

impl Follower {
    async fn follow(mut self, mut is_closing: watch::Receiver<bool>) {
        loop {
            // Read before the pass, which then covers all that was committed before the close.
            let is_last_pass = *is_closing.borrow_and_update();
            match self.pass().await {
                Ok(Some(_)) if is_last_pass => return,
                Ok(Some(cursor)) => tokio::select! {
                    () = self.more_after(&cursor) => {}
                    _ = is_closing.changed() => {}
                },
                Ok(None) => sleep(BUSY_POLL).await,
                Err(undelivered) => tokio::select! {
                    () = sleep(self.note_failure(undelivered)) => {}
                    // There is little time left, so the back-off starts over.
                    _ = is_closing.changed() => self.failures = self.failures.min(1),
                },
            }
        }
    }

    async fn more_after(&self, cursor: &str) {
        // The next pass meets the same trouble, and reports it.
        if self.feed.wait(Topic::All, Some(cursor), 1).await.is_err() {
            sleep(BUSY_POLL).await;
        }
    }

    /// Gives the time until the next try.
    fn note_failure(&mut self, Undelivered { cause, retry_after }: Undelivered) -> Duration {
        let back_off = FIRST_RETRY * 2u32.pow(self.failures.min(16));
        let delay = back_off.max(retry_after.unwrap_or_default()).min(LONGEST_RETRY);
        self.failures += 1;
        if self.failures.is_power_of_two() && self.failures != 2 {
            let label = self.sink.label();
            tracing::warn!(
                failures = self.failures,
                "cannot notify {label}, and will try again: {cause}"
            );
        }
        delay
    }

    /// Delivers up to the feed's end, and gives the cursor there. `None` if another process is at it.
    async fn pass(&mut self) -> Result<Option<String>, Undelivered> {
        let taken = self.feed.take(&self.sink.identity(), self.since).await?;
        let Some((mut held, position)) = taken else { return Ok(None) };
        let passed = self.deliver_from(&mut held, position).await;
        held.release().await;
        passed
    }

    async fn deliver_from(
        &mut self,
        held: &mut Held,
        mut position: Position,
    ) -> Result<Option<String>, Undelivered> {
        loop {
            let page = self.feed.read(Topic::All, position.cursor.as_deref(), PAGE).await?;
            for (place, entry) in page.entries.iter().enumerate() {
                let is_wanted = entry.at >= position.since && self.sink.wants(entry);
                if is_wanted {
                    self.deliver(entry).await?;
                }
                position.cursor = Some(entry.cursor.clone());
                // Entries that were only passed over are saved now and then, not once a page.
                let is_last = !page.more && place + 1 == page.entries.len();
                if (is_wanted || is_last) && !save(held, &position).await? {
                    return Ok(None);
                }
            }
            if !page.more {
                return Ok(Some(page.cursor));
            }
        }
    }

    async fn deliver(&mut self, entry: &FeedEntry) -> Result<(), Undelivered> {
        let late = |_| Undelivered::because(format!("it took over {} s", ATTEMPT.as_secs()));
        timeout(ATTEMPT, self.sink.deliver(&self.feed, entry)).await.map_err(late)??;
        self.failures = 0;
        Ok(())
    }
}

/// `false` if another process has taken the position meanwhile.
async fn save(held: &mut Held, position: &Position) -> Result<bool, Undelivered> {
    Ok(held.save(serde_json::to_string(position)?).await.map_err(Error::from)?)
}
