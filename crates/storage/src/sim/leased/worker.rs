//! One worker's store, and the operations that need no lease.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};
use tokio::time::Instant;

use super::connection::{Connection, PLACE};
use super::database::Database;
use super::feed::LeasedFeed;
use super::journal::{LeasedJournal, TreeReader};
use super::tables::{Tables, Taken};
use super::watch;
use crate::feed::FeedStore;
use crate::format::{self, MAX_MAIL};
use crate::store::sealed::Sealed;
use crate::{
    Backend, Journal, Listed, Reader, Rest, Result, SessionStore, Standing, Take, Watch, lock,
};

/// A worker's store. Clones are the same worker.
#[derive(Clone)]
pub struct SimWorker(Arc<Connection>);

impl SimWorker {
    pub(super) fn start(database: Arc<Database>, now: Timestamp, host: Option<&str>) -> Self {
        let worker = lock(&database.state).tables.unique();
        Self(Arc::new(Connection {
            database,
            worker,
            host: host.map(str::to_owned),
            start: now,
            began: Instant::now(),
            is_cut_off: AtomicBool::new(false),
        }))
    }

    pub(super) fn id(&self) -> u64 {
        self.0.worker
    }

    /// Has every call of this worker fail, or work again.
    pub fn set_cut_off(&self, is_cut_off: bool) {
        self.0.is_cut_off.store(is_cut_off, Ordering::Relaxed);
    }
}

impl Sealed for SimWorker {}

impl SessionStore for SimWorker {
    fn backend(&self) -> Arc<dyn Backend> {
        let id = lock(&self.0.database.state).tables.unique();
        Arc::new(Handle { connection: self.0.clone(), id })
    }
}

struct Handle {
    connection: Arc<Connection>,
    id: u64,
}

#[async_trait]
impl Backend for Handle {
    fn location(&self) -> String {
        PLACE.to_owned()
    }

    async fn take(&self, tree: &TreeId, create: bool) -> Result<Take> {
        let connection = &self.connection;
        let asked = Instant::now();
        let take = |tables: &mut Tables| tables.take(tree, create, connection.worker);
        let (claim, commits, host) = match connection.call("take a tree in", take).await? {
            Taken::Leased { claim, commits, host } => (claim, commits, host),
            Taken::Busy => return Ok(Take::Busy),
            Taken::Missing => return Ok(Take::Missing),
        };
        let journal = LeasedJournal::new(connection, self.id, claim, commits, host, asked);
        if commits == 0 && !create {
            Box::new(journal).release(Rest::Finished).await?;
            return Ok(Take::Missing);
        }
        Ok(Take::Owned(Box::new(journal)))
    }

    async fn read(&self, tree: &TreeId) -> Result<Option<Box<dyn Reader>>> {
        let key = self.connection.call("read", |tables| tables.key(tree)).await?;
        Ok(key.map(|key| Box::new(TreeReader::new(&self.connection, tree, key)) as _))
    }

    async fn is_owned(&self, tree: &TreeId) -> Result<bool> {
        Ok(self.standing(tree).await?.owned)
    }

    async fn standing(&self, tree: &TreeId) -> Result<Standing> {
        let here = self.connection.host.as_deref();
        self.connection.call("read", |tables| tables.standing(tree, here)).await
    }

    fn is_remote(&self) -> bool {
        true
    }

    async fn post(&self, tree: &TreeId, body: Bytes) -> Result<bool> {
        format::check(std::slice::from_ref(&body), MAX_MAIL)?;
        let posted = self.connection.call("post mail to", |tables| tables.post(tree, body)).await?;
        if posted {
            self.connection.notify(tree, None);
        }
        Ok(posted)
    }

    async fn has_mail(&self, tree: &TreeId) -> Result<bool> {
        self.connection.call("read", |tables| !tables.mail(tree).is_empty()).await
    }

    async fn unfinished(&self) -> Result<Vec<TreeId>> {
        self.connection.call("list trees in", |tables| tables.unfinished()).await
    }

    async fn list(&self, after: Option<&Listed>, limit: usize) -> Result<Vec<Listed>> {
        self.connection.call("list trees in", |tables| tables.list(after, limit)).await
    }

    async fn watch(&self) -> Result<Box<dyn Watch>> {
        Ok(watch::start(&self.connection, self.id))
    }

    async fn feed(&self) -> Result<Box<dyn FeedStore>> {
        Ok(Box::new(LeasedFeed::new(&self.connection)))
    }
}
