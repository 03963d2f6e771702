//! One ordered feed for a store: the roots' outcomes, and the requests and pauses that wait.
//!
//! Trees commit on their own, so their journals have no common order. The feed's readers make one.
//! Whoever finds an entry first gives it the next place, in a log that all share, so an entry that
//! comes into view late gets a late place. `docs/internals/storage.md` has the argument.

mod batch;
mod cursor;
mod index;
mod indexer;
mod notification;
mod replay;
mod selection;
mod subscription;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use homing_domain::{Ending, Position, SessionId, Timestamp, TreeId};
use homing_storage::feed::Scan;
use tokio::sync::{OwnedMappedMutexGuard, OwnedMutexGuard};
use tokio::time::Instant;

pub use self::batch::EntryKind;
pub(crate) use self::batch::Summary;
use self::cursor::Cursor;
use self::index::Index;
pub(crate) use self::index::Rank;
use self::indexer::{Indexer, task_failed};
pub use self::notification::{Notification, NotificationKind};
pub(crate) use self::replay::root_ending;
pub use self::selection::{Listing, Topic};
pub use self::subscription::{Sink, Subscription, Undelivered};
use crate::{Error, Events, Homing, Outcome, Result, Snapshot, lock};

/// How often [`Feed::wait`] looks for more.
const POLL: Duration = Duration::from_millis(100);

/// The feed of one runtime's scope. Clones share their work, and none is done until it is read.
#[derive(Clone)]
pub struct Feed(Arc<Inner>);

struct Inner {
    homing: Homing,
    /// `None` at first, and after a failure.
    current: Arc<tokio::sync::Mutex<Option<Current>>>,
    /// How many full refreshes have begun.
    begun: AtomicU64,
    /// Trees that a reader found gone or damaged, for the next refresh to look at.
    doubted: Mutex<BTreeSet<TreeId>>,
}

struct Current {
    indexer: Indexer,
    /// The number of the last full refresh, and when the last of any kind ended.
    number: u64,
    refreshed: Instant,
}

type Refreshed = OwnedMappedMutexGuard<Option<Current>, Indexer>;

/// A page of the feed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FeedPage {
    /// In the feed's order.
    pub entries: Vec<FeedEntry>,
    /// Gives the entries after these, now or later, in any process on the store.
    pub cursor: String,
    /// Whether further entries exist already.
    pub more: bool,
}

/// An outcome, request or pause. Its texts stay in its tree, which [`Feed::open`] reads.
#[derive(Clone, Debug)]
pub struct FeedEntry {
    /// Names it for good, also where it is given again because the feed was rebuilt.
    pub id: String,
    /// Gives the entries after this one.
    pub cursor: String,
    /// Its tree's root.
    pub root: SessionId,
    /// When it was decided. A later entry can have an earlier time.
    pub at: Timestamp,
    /// What it tells of.
    pub kind: EntryKind,
    pub(crate) summary: Summary,
    position: Position,
}

/// How the scope's unfinished trees stand.
pub(crate) struct Unfinished {
    pub(crate) count: usize,
    /// The jobs among them that have something to run.
    pub(crate) due_jobs: Vec<TreeId>,
}

impl Feed {
    /// The feed of this runtime's store and scope.
    pub fn new(homing: &Homing) -> Self {
        Self(Arc::new(Inner {
            homing: homing.clone(),
            current: Arc::default(),
            begun: AtomicU64::new(0),
            doubted: Mutex::default(),
        }))
    }

    /// The cursor of [`Topic::Outcomes`] that gives those from `time` on.
    pub fn outcomes_since(time: Timestamp) -> String {
        Cursor::since(time)
    }

    /// Up to `limit` entries after `cursor`, or from the first. It covers all that was committed
    /// before the call. Cancel safe.
    pub async fn read(&self, topic: Topic, cursor: Option<&str>, limit: usize) -> Result<FeedPage> {
        let cursor = Cursor::parse(topic, cursor)?;
        Ok(page(self.refreshed(Scan::Changed).await?.logged_index()?, topic, cursor, limit))
    }

    /// The cursor that gives only what is committed from now on.
    pub async fn end(&self, topic: Topic) -> Result<String> {
        let mut cursor = Cursor::parse(topic, None)?;
        let indexer = self.refreshed(Scan::Changed).await?;
        let index = indexer.logged_index()?;
        cursor.enter(index);
        index.entries(topic, 0).for_each(|placed| cursor.pass(placed));
        Ok(cursor.to_string())
    }

    /// How many calls wait for a decision, and since when the oldest has.
    pub async fn waiting(&self) -> Result<(usize, Option<Timestamp>)> {
        let indexer = self.refreshed(Scan::Changed).await?;
        let times = || indexer.index.entries(Topic::Requests, 0).map(|placed| placed.item.at);
        Ok((times().count(), times().min()))
    }

    /// As [`Feed::read`], but waits until there is an entry. Cancel safe.
    pub async fn wait(&self, topic: Topic, cursor: Option<&str>, limit: usize) -> Result<FeedPage> {
        let mut found = self.read(topic, cursor, limit).await?;
        while found.entries.is_empty() {
            tokio::time::sleep(POLL).await;
            let cursor = Cursor::parse(topic, Some(&found.cursor))?;
            found = page(self.refreshed(Scan::Quick).await?.logged_index()?, topic, cursor, limit);
        }
        Ok(found)
    }

    /// The events of an entry's tree, from the start or after a cursor.
    /// `None` if the tree has since been deleted or damaged.
    pub async fn events(&self, entry: &FeedEntry, after: Option<&str>) -> Result<Option<Events>> {
        let events = self.0.homing.observer().events(&entry.root, after).await;
        self.unless_lost(entry, events)
    }

    /// Reads an entry's tree. `None` if that has since been deleted or damaged.
    pub async fn open(&self, entry: &FeedEntry) -> Result<Option<Snapshot>> {
        let tree = self.0.homing.observer().snapshot(&entry.root).await.and_then(|tree| {
            let is_same = tree.tree.incarnation == entry.summary.incarnation;
            if is_same { Ok(tree) } else { Err(Error::replaced(&entry.root)) }
        });
        self.unless_lost(entry, tree)
    }

    /// The outcome that an entry tells of, from the tree that [`Feed::open`] gave. `None` for another
    /// kind of entry, or if the tree has since been damaged.
    pub async fn outcome(&self, entry: &FeedEntry, tree: &mut Snapshot) -> Result<Option<Outcome>> {
        let EntryKind::Outcome { status, output, .. } = entry.kind else { return Ok(None) };
        let outcome = tree.loader().outcome(Ending { at: entry.position, status, output }).await;
        self.unless_lost(entry, outcome)
    }

    /// One tree that cannot be read for good must not hold up the entries after it.
    fn unless_lost<T>(&self, entry: &FeedEntry, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(error) if !error.is_retryable() => {
                tracing::debug!(tree = %entry.root, "left out of a page: {error}");
                self.doubt(TreeId::of(&entry.root));
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    /// Has the next refresh look at a tree that is not as the feed has it.
    pub(crate) fn doubt(&self, tree: TreeId) {
        lock(&self.0.doubted).insert(tree);
    }

    /// Up to `limit` of the scope's trees that sort after `after`, the most recently changed first.
    pub(crate) async fn trees(
        &self,
        listing: Listing,
        mut after: Option<Rank>,
        limit: usize,
    ) -> Result<Vec<(TreeId, Summary)>> {
        let mut indexer = self.refreshed(Scan::Changed).await?;
        let mut listed = Vec::new();
        loop {
            let ranks = indexer.index.ranked(listing, after).take(limit - listed.len());
            let ranks: Vec<Rank> = ranks.cloned().collect();
            after = ranks.last().cloned();
            if after.is_none() {
                return Ok(listed);
            }
            // The feed hears late of a deletion, so the store is asked.
            let trees: Vec<TreeId> = ranks.into_iter().map(|(_, tree)| tree).collect();
            let versions = indexer.versions(&trees).await?;
            for (tree, version) in trees.into_iter().zip(versions) {
                match indexer.index.summary(&tree).filter(|_| version.is_some()) {
                    Some(summary) => listed.push((tree, summary.clone())),
                    None => self.doubt(tree),
                }
            }
        }
    }

    /// The scope's trees that `pick` accepts. Some may have been deleted.
    pub(crate) async fn select(&self, pick: impl Fn(&Summary) -> bool) -> Result<Vec<TreeId>> {
        let indexer = self.refreshed(Scan::Changed).await?;
        let trees = indexer.index.ranked(Listing::All, None).map(|(_, tree)| tree);
        Ok(trees.filter(|tree| indexer.index.summary(tree).is_some_and(&pick)).cloned().collect())
    }

    pub(crate) async fn unfinished(&self) -> Result<Unfinished> {
        let indexer = self.refreshed(Scan::Changed).await?;
        let index = &indexer.index;
        let is_job = |tree: &&TreeId| index.summary(tree).is_some_and(|summary| summary.submitted);
        let due_jobs = index.due(self.0.homing.now()).filter(is_job).cloned().collect();
        Ok(Unfinished { count: index.unfinished(), due_jobs })
    }

    /// Brings the feed up to date, and holds it. Callers that wait together share one refresh.
    async fn refreshed(&self, scan: Scan) -> Result<Refreshed> {
        let asked = self.0.begun.load(Ordering::SeqCst);
        let mut guard = self.0.current.clone().lock_owned().await;
        let is_fresh = guard.as_ref().is_some_and(|current| match scan {
            Scan::Quick => current.refreshed.elapsed() < POLL,
            // Only a refresh that began after this call is sure to cover what its caller knows of.
            Scan::Changed | Scan::All => current.number > asked,
        });
        if !is_fresh {
            // On a task of its own, so that a caller who leaves does not cut it short.
            let inner = self.0.clone();
            let refresh = async move {
                *guard = Some(inner.refresh(guard.take(), scan).await?);
                Ok::<_, Error>(guard)
            };
            guard = tokio::spawn(refresh).await.map_err(task_failed)??;
        }
        OwnedMutexGuard::try_map(guard, |current| current.as_mut().map(|it| &mut it.indexer))
            .map_err(|_| Error::shutting_down())
    }
}

impl Inner {
    async fn refresh(&self, current: Option<Current>, scan: Scan) -> Result<Current> {
        let shared = self.homing.shared();
        let current = current.filter(|current| current.indexer.write_failure.is_none());
        let (mut indexer, mut number) = match current {
            Some(current) => (current.indexer, current.number),
            None => (Indexer::open(shared.store.clone(), &shared.scope).await?, 0),
        };
        if scan != Scan::Quick {
            number = self.begun.fetch_add(1, Ordering::SeqCst) + 1;
        }
        let doubted = Vec::from_iter(std::mem::take(&mut *lock(&self.doubted)));
        indexer.refresh(scan, &doubted).await?;
        Ok(Current { indexer, number, refreshed: Instant::now() })
    }
}

fn page(index: &Index, topic: Topic, mut cursor: Cursor, limit: usize) -> FeedPage {
    cursor.enter(index);
    let mut entries = Vec::new();
    for placed in index.entries(topic, cursor.seq) {
        let is_new = !cursor.has_given(placed);
        if is_new && entries.len() == limit {
            return FeedPage { entries, cursor: cursor.to_string(), more: true };
        }
        cursor.pass(placed);
        if is_new {
            entries.push(FeedEntry {
                id: placed.item.id(placed.summary.incarnation),
                cursor: cursor.to_string(),
                root: placed.tree.root(),
                at: placed.item.at,
                kind: placed.item.kind.clone(),
                summary: placed.summary.clone(),
                position: placed.item.position,
            });
        }
    }
    cursor.reach_end();
    FeedPage { entries, cursor: cursor.to_string(), more: false }
}

impl std::fmt::Debug for Feed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Feed").finish_non_exhaustive()
    }
}
