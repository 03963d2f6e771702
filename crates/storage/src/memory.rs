//! A store that lasts as long as the process.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};

use crate::feed::{
    Batches, ChangedTree, ChangedTrees, FeedStore, LogPosition, MemoryLog, Scan, Version, Write,
};
use crate::format::{self, BATCH, MAX_COMMIT, MAX_MAIL};
use crate::hints::Watchers;
use crate::store::sealed::Sealed;
use crate::{
    Backend, Bookmark, Commit, Hint, Journal, Listed, Mail, Position, Reader, Rest, Result,
    SessionStore, StoreError, Take, Watch, lock,
};

/// Keeps trees in memory, for tests and for work that need not survive the process.
///
/// Clones share their trees.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Shared>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

impl Sealed for MemoryStore {}

impl SessionStore for MemoryStore {
    fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(Handle { id: self.0.unique(), shared: self.0.clone() })
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    watchers: Watchers,
    counter: AtomicU64,
}

impl Shared {
    fn unique(&self) -> u64 {
        self.counter.fetch_add(1, Ordering::Relaxed)
    }
}

#[derive(Default)]
struct State {
    trees: BTreeMap<TreeId, Tree>,
    unfinished: BTreeSet<TreeId>,
    /// Holds no empty mailbox.
    mail: BTreeMap<TreeId, Vec<Mail>>,
    /// The trees with commits that the feed does not cover.
    unfed: BTreeSet<TreeId>,
    feed: MemoryLog,
}

impl State {
    fn committed(&self, tree: &TreeId) -> Option<&Tree> {
        self.trees.get(tree).filter(|tree| !tree.commits.is_empty())
    }

    fn version(&self, tree: &TreeId) -> Option<Version> {
        self.committed(tree).map(|tree| [tree.incarnation, tree.events.len() as u64])
    }
}

#[derive(Default)]
struct Tree {
    incarnation: u64,
    owned: bool,
    events: Vec<Bytes>,
    /// When each commit was made, and where its events end.
    commits: Vec<(Timestamp, usize)>,
}

#[derive(Clone)]
struct Handle {
    id: u64,
    shared: Arc<Shared>,
}

impl Handle {
    fn open(&self, id: &TreeId, tree: &Tree, owner: bool) -> Box<Open> {
        Box::new(Open {
            handle: self.clone(),
            id: id.clone(),
            incarnation: tree.incarnation,
            commits: 0,
            events: 0,
            owner,
            appended: false,
        })
    }
}

#[async_trait]
impl Backend for Handle {
    fn location(&self) -> String {
        "memory".into()
    }

    async fn take(&self, id: &TreeId, create: bool) -> Result<Take> {
        let mut state = lock(&self.shared.state);
        if !create && !state.trees.contains_key(id) {
            return Ok(Take::Missing);
        }
        let new = || Tree { incarnation: self.shared.unique(), ..Tree::default() };
        let tree = state.trees.entry(id.clone()).or_insert_with(new);
        if std::mem::replace(&mut tree.owned, true) {
            return Ok(Take::Busy);
        }
        Ok(Take::Owned(self.open(id, tree, true)))
    }

    async fn read(&self, id: &TreeId) -> Result<Option<Box<dyn Reader>>> {
        Ok(lock(&self.shared.state).committed(id).map(|tree| self.open(id, tree, false) as _))
    }

    async fn read_from(&self, id: &TreeId, bookmark: &Bookmark) -> Result<Option<Box<dyn Reader>>> {
        let Some(place) = bookmark.place::<Place>() else { return Ok(None) };
        let state = lock(&self.shared.state);
        let Some(tree) = state.committed(id).filter(|it| it.incarnation == place.incarnation)
        else {
            return Ok(None);
        };
        let mut reader = self.open(id, tree, false);
        reader.commits = place.commits;
        reader.events = place.events;
        Ok(Some(reader))
    }

    async fn is_owned(&self, id: &TreeId) -> Result<bool> {
        Ok(lock(&self.shared.state).trees.get(id).is_some_and(|tree| tree.owned))
    }

    async fn post(&self, id: &TreeId, body: Bytes) -> Result<bool> {
        format::check(std::slice::from_ref(&body), MAX_MAIL)?;
        let mut state = lock(&self.shared.state);
        if state.committed(id).is_none() {
            return Ok(false);
        }
        let key = self.shared.unique().to_string();
        state.mail.entry(id.clone()).or_default().push(Mail { key, body });
        self.shared.watchers.tell(&Hint::Tree(id.clone()), None);
        Ok(true)
    }

    async fn has_mail(&self, id: &TreeId) -> Result<bool> {
        Ok(lock(&self.shared.state).mail.contains_key(id))
    }

    async fn unfinished(&self) -> Result<Vec<TreeId>> {
        let state = lock(&self.shared.state);
        let trees: BTreeSet<_> = state.unfinished.iter().chain(state.mail.keys()).collect();
        Ok(trees.into_iter().cloned().collect())
    }

    async fn list(&self, after: Option<&Listed>, limit: usize) -> Result<Vec<Listed>> {
        let state = lock(&self.shared.state);
        let row = |(id, tree): (&TreeId, &Tree)| {
            Some(Listed { tree: id.clone(), changed: tree.commits.last()?.0 })
        };
        let mut rows: Vec<_> = state.trees.iter().filter_map(row).collect();
        rows.retain(|row| after.is_none_or(|after| row.rank() > after.rank()));
        rows.sort_unstable_by(|a, b| a.rank().cmp(&b.rank()));
        rows.truncate(limit);
        Ok(rows)
    }

    async fn watch(&self) -> Result<Box<dyn Watch>> {
        Ok(Box::new(self.shared.watchers.add(self.id)))
    }

    async fn feed(&self) -> Result<Box<dyn FeedStore>> {
        Ok(Box::new(MemoryFeed { shared: self.shared.clone(), position: LogPosition::default() }))
    }
}

struct MemoryFeed {
    shared: Arc<Shared>,
    position: LogPosition,
}

#[async_trait]
impl FeedStore for MemoryFeed {
    async fn changes(&mut self, scan: Scan) -> Result<ChangedTrees> {
        let state = lock(&self.shared.state);
        let changed = |tree: &TreeId| Some(ChangedTree::at(tree.clone(), state.version(tree)?));
        let is_all = scan == Scan::All;
        let trees = if is_all {
            state.trees.keys().filter_map(changed).collect()
        } else {
            state.unfed.iter().filter_map(changed).collect()
        };
        Ok(ChangedTrees { trees, is_all })
    }

    async fn confirm(&mut self, trees: &[ChangedTree]) -> Result<()> {
        let mut state = lock(&self.shared.state);
        for ChangedTree { tree, version, .. } in trees {
            if state.version(tree) == *version {
                state.unfed.remove(tree);
            }
        }
        Ok(())
    }

    async fn versions(&mut self, trees: &[TreeId]) -> Result<Vec<Option<Version>>> {
        let state = lock(&self.shared.state);
        Ok(trees.iter().map(|tree| state.version(tree)).collect())
    }

    async fn read(&mut self) -> Result<Batches> {
        Ok(lock(&self.shared.state).feed.read(&mut self.position))
    }

    async fn write(&mut self, batch: Bytes, how: Write) -> Result<bool> {
        Ok(lock(&self.shared.state).feed.write(&mut self.position, batch, how))
    }
}

/// What a [`Bookmark`] holds.
struct Place {
    incarnation: u64,
    commits: usize,
    events: usize,
}

/// A reader or an owner, and how far it has come.
struct Open {
    handle: Handle,
    id: TreeId,
    incarnation: u64,
    commits: usize,
    events: usize,
    owner: bool,
    appended: bool,
}

impl Open {
    fn tree<'a>(&self, state: &'a mut State) -> Option<&'a mut Tree> {
        state.trees.get_mut(&self.id).filter(|tree| tree.incarnation == self.incarnation)
    }

    fn tell(&self, except: Option<u64>) {
        self.handle.shared.watchers.tell(&Hint::Tree(self.id.clone()), except);
    }
}

#[async_trait]
impl Reader for Open {
    async fn next(&mut self) -> Result<Option<Vec<Commit>>> {
        let mut state = lock(&self.handle.shared.state);
        let Some(tree) = self.tree(&mut state) else { return Ok(None) };
        let (mut commits, mut size) = (Vec::new(), 0);
        while let Some(&(at, end)) = tree.commits.get(self.commits).filter(|_| size < BATCH) {
            let events = tree.events[self.events..end].to_vec();
            size += events.iter().map(Bytes::len).sum::<usize>();
            commits.push(Commit { first: self.events as Position, at, events });
            (self.commits, self.events) = (self.commits + 1, end);
        }
        Ok(Some(commits))
    }

    async fn events(&mut self, at: &[Position]) -> Result<Vec<Bytes>> {
        let mut state = lock(&self.handle.shared.state);
        let seen = match self.tree(&mut state) {
            Some(tree) => &tree.events[..self.events],
            None if at.is_empty() => &[],
            None => return Err(StoreError::deleted(&self.id, "memory")),
        };
        let event = |&at| seen.get(at as usize).cloned().ok_or_else(|| StoreError::no_event(at));
        at.iter().map(event).collect()
    }

    fn bookmark(&self) -> Option<Bookmark> {
        let Self { incarnation, commits, events, owner, .. } = *self;
        (!owner).then(|| Bookmark::new(Place { incarnation, commits, events }))
    }
}

#[async_trait]
impl Journal for Open {
    async fn append(&mut self, at: Timestamp, events: &[Bytes]) -> Result<()> {
        format::check(events, MAX_COMMIT)?;
        let mut state = lock(&self.handle.shared.state);
        let tree = self.tree(&mut state).filter(|tree| tree.commits.len() == self.commits);
        let tree = tree.ok_or_else(StoreError::unread)?;
        tree.events.extend_from_slice(events);
        tree.commits.push((at, tree.events.len()));
        (self.commits, self.events) = (tree.commits.len(), tree.events.len());
        state.unfed.insert(self.id.clone());
        if !std::mem::replace(&mut self.appended, true) {
            state.unfinished.insert(self.id.clone());
            self.tell(Some(self.handle.id));
        }
        Ok(())
    }

    async fn mail(&mut self) -> Result<Vec<Mail>> {
        Ok(lock(&self.handle.shared.state).mail.get(&self.id).cloned().unwrap_or_default())
    }

    async fn remove_mail(&mut self, keys: &[String]) -> Result<()> {
        let keys: BTreeSet<_> = keys.iter().collect();
        let mut state = lock(&self.handle.shared.state);
        if let Some(mail) = state.mail.get_mut(&self.id) {
            mail.retain(|mail| !keys.contains(&mail.key));
            if mail.is_empty() {
                state.mail.remove(&self.id);
            }
        }
        Ok(())
    }

    async fn release(self: Box<Self>, rest: Rest) -> Result<()> {
        let (handle, id, appended) = (self.handle.clone(), self.id.clone(), self.appended);
        {
            let mut state = lock(&handle.shared.state);
            match rest {
                _ if state.committed(&id).is_none() => return Ok(()),
                Rest::Finished => state.unfinished.remove(&id),
                Rest::Idle(_) | Rest::Runnable => state.unfinished.insert(id.clone()),
            };
        }
        drop(self);
        match rest {
            Rest::Runnable => handle.shared.watchers.tell(&Hint::Tree(id), None),
            Rest::Idle(Some(_)) if appended => {
                handle.shared.watchers.tell(&Hint::Tree(id), Some(handle.id));
            }
            _ => {}
        }
        Ok(())
    }

    async fn delete(self: Box<Self>) -> Result<bool> {
        let mut state = lock(&self.handle.shared.state);
        let deleted = !state.mail.contains_key(&self.id);
        if deleted {
            state.trees.remove(&self.id);
            state.unfed.remove(&self.id);
            state.unfinished.remove(&self.id);
        }
        Ok(deleted)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if !self.owner {
            return;
        }
        let mut state = lock(&self.handle.shared.state);
        match self.tree(&mut state) {
            Some(tree) if tree.commits.is_empty() => drop(state.trees.remove(&self.id)),
            Some(tree) => tree.owned = false,
            None => {}
        }
    }
}
