//! Reading trees without owning them.

mod cache;
mod cursor;
mod events;
mod index;
mod snapshot;
mod view;

use std::sync::Arc;

use homing_domain::{Limits, SessionId, Timestamp, TreeId};
use homing_storage::{Backend, Listed, SessionStore};

pub(crate) use cache::TreeCache;
pub use events::{EventView, Events};
pub use snapshot::Snapshot;
pub use view::{
    Entry, Inbox, InboxItem, ParkedCall, RequestView, SessionView, SleepView, TimerView, TreeView,
};

use crate::shared::Shared;
use crate::signals::Signals;
use crate::{Error, ErrorKind, Result};
use cache::Folded;
use cursor::bad_cursor;

/// Reads a store. It takes no lock, repairs nothing, and shows only what is durable.
///
/// It remembers the large trees that it has read, in a bounded cache that its clones share, and
/// reads only what was added to them since. So keep one, rather than making one for each read.
#[derive(Clone)]
pub struct Observer {
    store: Arc<dyn Backend>,
    signals: Arc<Signals>,
    cache: Arc<TreeCache>,
    max_outcome_bytes: u32,
}

/// A page of [`Observer::list`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The most recently changed first.
    pub trees: Vec<ListedTree>,
    /// The cursor of the next page, if there may be one.
    pub next: Option<String>,
}

/// A tree in a [`Page`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedTree {
    /// Its root.
    pub root: SessionId,
    /// About when it last changed.
    pub changed: Timestamp,
}

impl Observer {
    /// Reads a store with no runtime on it.
    pub fn new(store: &impl SessionStore) -> Self {
        let max_outcome_bytes = Limits::default().max_outcome_bytes;
        Self {
            store: store.backend(),
            signals: Arc::default(),
            cache: Arc::default(),
            max_outcome_bytes,
        }
    }

    pub(crate) fn of(shared: &Shared) -> Self {
        let max_outcome_bytes = shared.limits.max_outcome_bytes;
        Self {
            store: shared.store.clone(),
            signals: shared.signals.clone(),
            cache: shared.tree_cache.clone(),
            max_outcome_bytes,
        }
    }

    /// Reads the tree that holds this session.
    pub async fn snapshot(&self, session: impl AsRef<str>) -> Result<Snapshot> {
        let session: SessionId = session.as_ref().parse()?;
        let snapshot = self.read(&session).await?;
        snapshot.tree.find(&session)?;
        Ok(snapshot)
    }

    /// Reads the events of this session and its descendants, from the start or after a cursor.
    pub async fn events(&self, session: impl AsRef<str>, after: Option<&str>) -> Result<Events> {
        let session: SessionId = session.as_ref().parse()?;
        let snapshot = match self.read(&session).await {
            // The events before the fault can still be shown, and `Events` meets it after them.
            Err(error) if error.kind() == ErrorKind::Damaged => self.open(&session).await?,
            read => read?,
        };
        Events::new(snapshot, session, after).await
    }

    /// Lists up to `limit` trees, of every scope, after the page that gave `cursor`.
    pub async fn list(&self, cursor: Option<&str>, limit: usize) -> Result<Page> {
        let parse = |cursor: &str| {
            let (millis, tree) = cursor.split_once('.')?;
            Some(Listed {
                tree: tree.parse().ok()?,
                changed: Timestamp::from_millis(millis.parse().ok()?),
            })
        };
        let after =
            cursor.map(|cursor| parse(cursor).ok_or_else(|| bad_cursor(cursor))).transpose()?;
        let rows = self.store.list(after.as_ref(), limit).await?;
        let last = rows.last().filter(|_| rows.len() == limit);
        let next = last.map(|row| format!("{}.{}", row.changed.as_millis(), row.tree));
        let tree = |row: &Listed| ListedTree { root: row.tree.root(), changed: row.changed };
        Ok(Page { trees: rows.iter().map(tree).collect(), next })
    }

    /// The roots of the trees that may be unfinished, of every scope. After a crash a few of them
    /// may turn out to be finished or gone.
    pub async fn unfinished(&self) -> Result<Vec<SessionId>> {
        Ok(self.store.unfinished().await?.iter().map(TreeId::root).collect())
    }

    /// The session's tree as it is now.
    async fn read(&self, session: &SessionId) -> Result<Snapshot> {
        let id = TreeId::of(session);
        // Subscribing before the read means that no commit after it goes unnoticed.
        let subscription = self.signals.subscribe(&id);
        let read = self.cache.read(&*self.store, &id).await?;
        let (folded, reader) = read.ok_or_else(|| Error::no_session(session))?;
        Ok(Snapshot::new(self.store.clone(), self.max_outcome_bytes, folded, reader, subscription))
    }

    /// The session's tree before its first commit.
    async fn open(&self, session: &SessionId) -> Result<Snapshot> {
        let id = TreeId::of(session);
        let subscription = self.signals.subscribe(&id);
        let reader = self.store.read(&id).await?.ok_or_else(|| Error::no_session(session))?;
        Ok(Snapshot::new(
            self.store.clone(),
            self.max_outcome_bytes,
            Folded::new(id),
            reader,
            subscription,
        ))
    }
}

impl std::fmt::Debug for Observer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Observer").field("store", &self.store.location()).finish_non_exhaustive()
    }
}
