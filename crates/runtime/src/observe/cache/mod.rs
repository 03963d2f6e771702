//! Folded trees, kept so that the next read of one costs only what was committed since.
//!
//! Nothing tells the cache of a change. Each read asks the store whether the journal still begins
//! with what was folded, so it makes no difference which process wrote, repaired or deleted it.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use homing_domain::{Tree, TreeId};
use homing_storage::{Backend, Bookmark, Commit, Reader};

use super::index::Index;
use crate::{Error, Result, journal, lock};

/// The memory that the trees may take together. A tree that needs more is not kept.
const MAX_BYTES: usize = 256 << 20;
const MAX_TREES: usize = 256;

/// A shorter journal is replayed about as fast as it is looked up. Leaving those out also means that
/// a walk through a large store pushes nothing out.
const WORTH_KEEPING: u64 = 64 << 10;

/// A tree's state and its index as of one commit. Clones share both until one of them moves on.
#[derive(Clone)]
pub(crate) struct Folded {
    pub(crate) tree: Arc<Tree>,
    pub(super) index: Arc<Index>,
}

impl Folded {
    pub(super) fn new(id: TreeId) -> Self {
        Self { tree: Arc::new(Tree::new(id)), index: Arc::default() }
    }
}

/// Folds in commits. What other readers share is copied first, so they stay as of their commit.
pub(super) fn fold(tree: &mut Arc<Tree>, index: &mut Arc<Index>, commits: &[Commit]) -> Result<()> {
    for commit in commits {
        let index = Arc::make_mut(index);
        let mut lengths = commit.events.iter().map(|line| line.len());
        journal::fold(Arc::make_mut(tree), commit, |tree, event| {
            index.add(tree, commit.at, &event, lengths.next().unwrap_or_default());
        })?;
    }
    Ok(())
}

/// The trees that were read last, of one store.
pub(crate) struct TreeCache {
    max_bytes: usize,
    trees: Mutex<Trees>,
}

#[derive(Default)]
struct Trees {
    by_id: BTreeMap<TreeId, Cached>,
    /// Counts uses, to tell which tree was used longest ago.
    uses: u64,
}

struct Cached {
    latest: Arc<Latest>,
    bytes: usize,
    used: u64,
}

/// The furthest that any reader has folded one tree. It is never locked across an `await`.
type Latest = Mutex<Option<(Folded, Bookmark)>>;

impl Default for TreeCache {
    fn default() -> Self {
        Self { max_bytes: MAX_BYTES, trees: Mutex::default() }
    }
}

impl TreeCache {
    /// The tree as it is now, and a reader that has come as far. `None` if there is no such tree.
    pub(crate) async fn read(
        &self,
        store: &dyn Backend,
        id: &TreeId,
    ) -> Result<Option<(Folded, Box<dyn Reader>)>> {
        if let Some((folded, bookmark)) = self.get(id) {
            if let Some(mut reader) = store.read_from(id, &bookmark).await?
                && let Some(folded) = self.catch_up(folded, &mut *reader).await?
            {
                return Ok(Some((folded, reader)));
            }
            lock(&self.trees).by_id.remove(id);
        }
        let Some(mut reader) = store.read(id).await? else { return Ok(None) };
        let folded = self.catch_up(Folded::new(id.clone()), &mut *reader).await?;
        Ok(Some((folded.ok_or_else(|| Error::replaced(id))?, reader)))
    }

    /// Each batch is kept as it is folded, so a read that is cancelled was not in vain. `None` if
    /// the tree was deleted meanwhile.
    async fn catch_up(
        &self,
        mut folded: Folded,
        reader: &mut dyn Reader,
    ) -> Result<Option<Folded>> {
        loop {
            let Some(commits) = reader.next().await? else { return Ok(None) };
            if commits.is_empty() {
                return Ok(Some(folded));
            }
            self.advance(&mut folded, &commits, reader)?;
        }
    }

    fn advance(&self, folded: &mut Folded, commits: &[Commit], reader: &dyn Reader) -> Result<()> {
        let shared = self.latest(&folded.tree.id).unwrap_or_default();
        let mut latest = lock(&shared);
        // Without the cache's handle, the fold need not copy the tree. Other readers wait for the
        // lock meanwhile: were they to find nothing, each would replay the whole journal.
        latest.take_if(|(kept, _)| Arc::ptr_eq(&kept.tree, &folded.tree));
        fold(&mut folded.tree, &mut folded.index, commits)?;
        let is_behind =
            latest.as_ref().is_some_and(|it| it.0.tree.position >= folded.tree.position);
        if is_behind || folded.index.journal_bytes < WORTH_KEEPING {
            return Ok(());
        }
        let Some(bookmark) = reader.bookmark() else { return Ok(()) };
        *latest = Some((folded.clone(), bookmark));
        self.keep(&folded.tree.id, shared.clone(), folded.index.memory);
        Ok(())
    }

    fn get(&self, id: &TreeId) -> Option<(Folded, Bookmark)> {
        let latest = self.latest(id)?;
        lock(&latest).clone()
    }

    fn latest(&self, id: &TreeId) -> Option<Arc<Latest>> {
        let trees = &mut *lock(&self.trees);
        let cached = trees.by_id.get_mut(id)?;
        trees.uses += 1;
        cached.used = trees.uses;
        Some(cached.latest.clone())
    }

    /// Notes a tree's size, and makes room for it.
    fn keep(&self, id: &TreeId, latest: Arc<Latest>, bytes: usize) {
        // Freeing a large tree takes a while, so this is dropped after the lock.
        let mut evicted = Vec::new();
        let trees = &mut *lock(&self.trees);
        if bytes > self.max_bytes {
            trees.by_id.remove(id);
            return;
        }
        trees.uses += 1;
        trees.by_id.insert(id.clone(), Cached { latest, bytes, used: trees.uses });
        while trees.by_id.len() > MAX_TREES || trees.bytes() > self.max_bytes {
            let Some(oldest) = trees.least_recently_used() else { break };
            evicted.push(trees.by_id.remove(&oldest));
        }
    }
}

impl Trees {
    fn bytes(&self) -> usize {
        self.by_id.values().map(|cached| cached.bytes).sum()
    }

    fn least_recently_used(&self) -> Option<TreeId> {
        self.by_id.iter().min_by_key(|(_, cached)| cached.used).map(|(id, _)| id.clone())
    }
}
