//! What a store does for its feed: it says which trees have changed, and keeps a log of batches.
//!
//! The runtime reads the changed trees and writes the batches. The log is a cache, which may lose
//! its end or vanish at any time. A tree's owner does nothing for the feed, so any release may own it.

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::TreeId;

use crate::StoreError;

/// One reader's side of the feed. No call is cancel safe, and after an error it is only dropped.
#[async_trait]
pub trait FeedStore: Send {
    /// The trees that may have commits which the log does not cover. Ask before [`Self::read`],
    /// since a tree is left out once another reader has logged it.
    async fn changes(&mut self, scan: Scan) -> Result<ChangedTrees, StoreError>;

    /// Says that the log now covers these results of the last [`Self::changes`].
    async fn confirm(&mut self, _trees: &[ChangedTree]) -> Result<(), StoreError> {
        Ok(())
    }

    /// The version of each of these trees now, or `None` if it is gone.
    async fn versions(&mut self, trees: &[TreeId]) -> Result<Vec<Option<Version>>, StoreError>;

    /// The batches that this reader has neither read nor written.
    async fn read(&mut self) -> Result<Batches, StoreError>;

    /// Adds one line of JSON to the log, whole or not at all. `false`, with nothing written, if
    /// [`Self::read`] would find something.
    async fn write(&mut self, batch: Bytes, how: Write) -> Result<bool, StoreError>;
}

/// How far one sink has been told of the feed, held by one process at a time. Unlike the log, this
/// is no cache. A remote store lends it for 30 s from each save.
#[async_trait]
pub trait HeldPosition: Send + Sync {
    /// What had been saved when it was taken.
    fn saved(&self) -> Option<&str>;

    /// Replaces that, durably. `false`, with nothing saved, if another process holds it by now.
    async fn save(&mut self, position: String) -> Result<bool, StoreError>;

    /// Lets another process take it at once.
    async fn release(self: Box<Self>);
}

/// How hard [`FeedStore::changes`] looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// At every tree. A reader starts with this.
    All,
    /// At what was committed before the call. Its cost does not grow with the store.
    Changed,
    /// As `Changed`, but it writes nothing, and may leave the last moment's commits to the next call.
    Quick,
}

/// The result of [`FeedStore::changes`].
#[derive(Debug)]
pub struct ChangedTrees {
    /// In order of name. A deleted tree may be left out.
    pub trees: Vec<ChangedTree>,
    /// Whether these are all the trees that there are.
    pub is_all: bool,
}

/// A tree that may have changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedTree {
    /// The tree.
    pub tree: TreeId,
    /// `None` if it is gone.
    pub version: Option<Version>,
    /// It is to be read even if that version is known. A file's time moves in ticks, so a journal
    /// that was replaced just now can have its old version.
    pub must_read: bool,
}

impl ChangedTree {
    pub(crate) fn at(tree: TreeId, version: Version) -> Self {
        Self { tree, version: Some(version), must_read: false }
    }
}

/// Changes with each commit to a tree. Only its store knows what the numbers mean.
pub type Version = [u64; 2];

/// The result of [`FeedStore::read`].
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Batches {
    /// The log was deleted, cut or replaced. What was read before is void, and these are all of it.
    pub restarted: bool,
    /// The oldest first.
    pub batches: Vec<Bytes>,
}

/// How [`FeedStore::write`] adds a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// At the end. A power cut may lose it.
    Append,
    /// At the end, and with all before it on the disk.
    AppendDurably,
    /// Durably, in place of all others.
    Replace,
}

/// The log of a store that is held in memory.
#[derive(Default)]
pub(crate) struct MemoryLog {
    replacements: u64,
    batches: Vec<Bytes>,
}

/// How far one reader has come in a [`MemoryLog`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct LogPosition {
    replacements: u64,
    batches: usize,
}

impl MemoryLog {
    fn end(&self) -> LogPosition {
        LogPosition { replacements: self.replacements, batches: self.batches.len() }
    }

    pub(crate) fn read(&self, position: &mut LogPosition) -> Batches {
        let from = std::mem::replace(position, self.end());
        let restarted = from.batches > 0 && from.replacements != self.replacements;
        let skipped = if restarted { 0 } else { from.batches };
        Batches { restarted, batches: self.batches[skipped..].to_vec() }
    }

    pub(crate) fn write(&mut self, position: &mut LogPosition, batch: Bytes, how: Write) -> bool {
        if *position != self.end() {
            return false;
        }
        if how == Write::Replace {
            self.replacements += 1;
            self.batches.clear();
        }
        self.batches.push(batch);
        *position = self.end();
        true
    }
}
