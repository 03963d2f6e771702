//! Bringing the feed up to date: find the trees that changed, read them, and log what differs.
//!
//! Any number of processes do this at once. A batch is written only if the log has not grown since
//! it was read, and a tree is read after the log. So the log never takes an older view of a tree
//! after a newer one, and gets each entry once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use homing_domain::TreeId;
use homing_storage::Backend;
use homing_storage::feed::{ChangedTree, ChangedTrees, FeedStore, Scan, Version, Write};
use tokio::task::{JoinError, JoinSet};
use uuid::Uuid;

use super::batch::{Batch, Term};
use super::index::{Index, SLACK};
use super::replay::{Found, Replay};
use crate::{Error, ErrorKind, Result};

/// How many journals are read at once.
const READERS: usize = 8;

/// How many long, unfinished trees stay folded, so that only their new commits are read.
const KEPT_REPLAYS: usize = 32;

/// What was found in each tree that was read. `None` is a tree that is gone.
type Findings = BTreeMap<TreeId, Option<Found>>;

/// Not cancel safe, and after an error it is only dropped.
pub(super) struct Indexer {
    store: Arc<dyn Backend>,
    feed: Box<dyn FeedStore>,
    scope: String,
    pub(super) index: Index,
    term: Term,
    /// The log has a batch that cannot be read, so the next write replaces it.
    is_log_unreadable: bool,
    /// Why the log lacks the index's last batch. Such an index serves a listing and is then dropped.
    pub(super) write_failure: Option<Error>,
    /// How many more updates the log may take before every tree is looked at. Only that finds all
    /// deleted trees, and counting spreads its cost evenly over the work that was done.
    updates_until_scan: usize,
    /// The least recently read first.
    replays: VecDeque<Replay>,
    /// Not in the log, since a later release may be able to read them.
    unreadable: BTreeMap<TreeId, Version>,
}

/// 36 random bits, and never 0.
fn new_term() -> Term {
    (Uuid::new_v4().as_u64_pair().1 & ((1 << 36) - 1)).max(1)
}

impl Indexer {
    pub(super) async fn open(store: Arc<dyn Backend>, scope: &str) -> Result<Self> {
        Ok(Self {
            feed: store.feed().await?,
            store,
            scope: scope.to_owned(),
            index: Index::new(scope),
            term: new_term(),
            is_log_unreadable: false,
            write_failure: None,
            updates_until_scan: 0,
            replays: VecDeque::new(),
            unreadable: BTreeMap::new(),
        })
    }

    /// `doubted` are trees that turned out not to be as the feed has them.
    pub(super) async fn refresh(&mut self, scan: Scan, doubted: &[TreeId]) -> Result<()> {
        while !self.try_refresh(scan, doubted).await? {}
        if self.write_failure.is_none() && self.index.is_worth_compacting() {
            // If another process has written meanwhile, it or the next refresh does this.
            self.write(self.index.compacted(self.term), Write::Replace).await?;
        }
        Ok(())
    }

    /// The index, if a cursor may count on its places.
    pub(super) fn logged_index(&self) -> Result<&Index> {
        match &self.write_failure {
            Some(error) => Err(error.clone()),
            None => Ok(&self.index),
        }
    }

    pub(super) async fn versions(&mut self, trees: &[TreeId]) -> Result<Vec<Option<Version>>> {
        Ok(self.feed.versions(trees).await?)
    }

    /// `false` if the log restarted, so that the changes found are no longer all that it lacks.
    async fn try_refresh(&mut self, scan: Scan, doubted: &[TreeId]) -> Result<bool> {
        let scan = if self.updates_until_scan == 0 { Scan::All } else { scan };
        let ChangedTrees { trees: mut changed, is_all } = self.feed.changes(scan).await?;
        if self.read_log().await?.is_none() {
            return Ok(false);
        }
        let mut wanted = self.trees_to_read(&changed, is_all, doubted).await?;
        let mut findings = Findings::new();
        let mut unread: Vec<TreeId> = wanted.keys().cloned().collect();
        loop {
            self.read_trees(unread, &wanted, &mut findings).await?;
            if self.log_findings(&findings).await? {
                break;
            }
            let Some(logged) = self.read_log().await? else { return Ok(false) };
            // Another process has logged these meanwhile, and may have seen more of them.
            findings.retain(|tree, _| !logged.contains(tree));
            wanted.retain(|tree, version| !(logged.contains(tree) && self.has(tree, *version)));
            unread = logged.into_iter().filter(|tree| wanted.contains_key(tree)).collect();
        }
        if self.write_failure.is_some() {
            return Ok(true);
        }
        if is_all {
            self.updates_until_scan = self.index.trees().len() + SLACK;
        }
        changed.retain(|changed| !self.unreadable.contains_key(&changed.tree));
        self.feed.confirm(&changed).await?;
        Ok(true)
    }

    fn has(&self, tree: &TreeId, version: Option<Version>) -> bool {
        self.index.summary(tree).map(|summary| summary.version) == version
    }

    async fn trees_to_read(
        &mut self,
        changed: &[ChangedTree],
        is_all: bool,
        doubted: &[TreeId],
    ) -> Result<BTreeMap<TreeId, Option<Version>>> {
        let mut wanted = BTreeMap::new();
        for ChangedTree { tree, version, must_read } in changed {
            let is_unreadable = version.is_some() && self.unreadable.get(tree) == version.as_ref();
            if *must_read || !(is_unreadable || self.has(tree, *version)) {
                wanted.insert(tree.clone(), *version);
            }
        }
        let mut doubted = doubted.to_vec();
        if is_all {
            let is_listed =
                |tree: &TreeId| changed.binary_search_by(|it| it.tree.cmp(tree)).is_ok();
            self.unreadable.retain(|tree, _| is_listed(tree));
            // These were deleted, or else made and logged since the listing.
            doubted.extend(self.index.trees().filter(|tree| !is_listed(tree)).cloned());
        }
        if !doubted.is_empty() {
            let versions = self.feed.versions(&doubted).await?;
            wanted.extend(doubted.into_iter().zip(versions));
        }
        Ok(wanted)
    }

    async fn read_trees(
        &mut self,
        trees: Vec<TreeId>,
        versions: &BTreeMap<TreeId, Option<Version>>,
        findings: &mut Findings,
    ) -> Result<()> {
        let mut trees = trees.into_iter();
        let mut reading = JoinSet::new();
        loop {
            while reading.len() < READERS
                && let Some(tree) = trees.next()
            {
                let store = self.store.clone();
                let kept = self.replays.iter().position(|replay| *replay.id() == tree);
                let earlier = kept.and_then(|at| self.replays.remove(at));
                reading.spawn(async move { (Replay::read(&*store, &tree, earlier).await, tree) });
            }
            let Some(joined) = reading.join_next().await else { return Ok(()) };
            let (replay, tree) = joined.map_err(task_failed)?;
            // A tree that was made again since it was seen to be gone gets a version that none has.
            let version = versions.get(&tree).copied().flatten().unwrap_or_default();
            self.note(tree, version, replay, findings)?;
        }
    }

    fn note(
        &mut self,
        tree: TreeId,
        version: Version,
        replay: Result<Option<Replay>>,
        findings: &mut Findings,
    ) -> Result<()> {
        match replay {
            Ok(replay) => {
                self.unreadable.remove(&tree);
                findings.insert(tree, replay.as_ref().map(|replay| replay.found(version)));
                self.replays.extend(replay.filter(Replay::is_worth_keeping));
                if self.replays.len() > KEPT_REPLAYS {
                    self.replays.pop_front();
                }
            }
            Err(error) if error.kind() == ErrorKind::Damaged => {
                tracing::warn!(%tree, "left out of the feed: {error}");
                self.unreadable.insert(tree.clone(), version);
                // After a repair its entries come anew, for readers who have gone on meanwhile.
                if !error.needs_upgrade() {
                    findings.insert(tree, None);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// `false` if the log has changed since it was read.
    async fn log_findings(&mut self, findings: &Findings) -> Result<bool> {
        let batch = self.index.batch_for(self.term, findings);
        let how = if self.is_log_unreadable {
            Write::Replace
        } else if batch.last > self.index.last {
            // Cursors will count on these places.
            Write::AppendDurably
        } else if !batch.trees.is_empty() || self.index.records == 0 {
            // An empty log gets a batch too, or this reader could not tell when it restarts.
            Write::Append
        } else {
            return Ok(true);
        };
        self.write(batch, how).await
    }

    async fn write(&mut self, batch: Batch, how: Write) -> Result<bool> {
        let line = serde_json::to_vec(&batch).map_err(|error| Error::json("the feed", error))?;
        match self.feed.write(line.into(), how).await {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            // On a full disk trees must still be listed, since deleting some is what frees it.
            Err(error) => self.write_failure = Some(error.into()),
        }
        if how == Write::Replace {
            self.index = Index::new(&self.scope);
            self.is_log_unreadable = false;
        } else {
            self.count_updates(&batch);
        }
        self.index.apply(batch);
        Ok(true)
    }

    /// Takes in what others have logged, and gives the trees that it is about. `None` if the log
    /// has restarted.
    async fn read_log(&mut self) -> Result<Option<BTreeSet<TreeId>>> {
        let read = self.feed.read().await?;
        let mut restarted = read.restarted;
        if restarted {
            self.restart();
        }
        let mut trees = BTreeSet::new();
        for line in read.batches {
            match serde_json::from_slice::<Batch>(&line) {
                _ if self.is_log_unreadable => break,
                Ok(batch) => {
                    trees.extend(batch.trees.iter().map(|update| update.tree.clone()));
                    self.count_updates(&batch);
                    self.index.apply(batch);
                }
                Err(error) => {
                    tracing::warn!("the feed's cache cannot be read, so it is rebuilt: {error}");
                    self.restart();
                    self.is_log_unreadable = true;
                    restarted = true;
                }
            }
        }
        Ok((!restarted).then_some(trees))
    }

    fn count_updates(&mut self, batch: &Batch) {
        self.updates_until_scan = self.updates_until_scan.saturating_sub(batch.trees.len());
    }

    fn restart(&mut self) {
        self.index = Index::new(&self.scope);
        self.term = new_term();
        self.is_log_unreadable = false;
        self.updates_until_scan = 0;
    }
}

pub(super) fn task_failed(error: JoinError) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the feed could not be brought up to date: {error}"))
}
