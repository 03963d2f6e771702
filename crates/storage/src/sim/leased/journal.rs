//! Reading a tree, and writing one under a lease.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::connection::{Connection, PLACE, failed};
use super::tables::{Claim, Tables, is_elsewhere};
use crate::format::{self, MAX_COMMIT};
use crate::{Commit, Journal, Lost, Mail, Position, Reader, Rest, Result, StoreError, lock};

const TAKEN: &str = "another worker has taken the tree";

pub(super) struct TreeReader {
    connection: Arc<Connection>,
    tree: TreeId,
    key: u64,
    /// How many commits have been passed, and their events.
    commits: usize,
    events: Vec<Bytes>,
}

impl TreeReader {
    pub(super) fn new(connection: &Arc<Connection>, tree: &TreeId, key: u64) -> Self {
        let connection = connection.clone();
        Self { connection, tree: tree.clone(), key, commits: 0, events: Vec::new() }
    }

    fn pass(&mut self, events: &[Bytes]) {
        self.commits += 1;
        self.events.extend_from_slice(events);
    }
}

#[async_trait]
impl Reader for TreeReader {
    async fn next(&mut self) -> Result<Option<Vec<Commit>>> {
        let read = |tables: &mut Tables| tables.commits(&self.tree, self.key, self.commits);
        let commits = self.connection.call("read", read).await?;
        for commit in commits.iter().flatten() {
            self.pass(&commit.events);
        }
        Ok(commits)
    }

    async fn events(&mut self, at: &[Position]) -> Result<Vec<Bytes>> {
        if at.is_empty() {
            return Ok(Vec::new());
        }
        // A real worker keeps no events, so this costs a call and needs the tree to be there.
        if self.connection.call("read", |tables| tables.key(&self.tree)).await? != Some(self.key) {
            return Err(StoreError::deleted(&self.tree, PLACE));
        }
        let event = |&at| self.events.get(at as usize).cloned().ok_or(StoreError::no_event(at));
        at.iter().map(event).collect()
    }
}

/// A lease as its worker sees it. The worker counts from before it asked and stops a fifth early.
struct Lease {
    connection: Arc<Connection>,
    claim: Claim,
    until: Mutex<Instant>,
}

impl Lease {
    fn safe_end(connection: &Connection, asked: Instant) -> Instant {
        asked + connection.database.lease * 4 / 5
    }

    fn until(&self) -> Instant {
        *lock(&self.until)
    }

    fn is_held(&self) -> bool {
        Instant::now() < self.until()
    }

    /// A lease that was once lost stays lost.
    fn renewed(&self, asked: Instant) {
        let mut until = lock(&self.until);
        if Instant::now() < *until {
            *until = (*until).max(Self::safe_end(&self.connection, asked));
        }
    }

    async fn keep(self: Arc<Self>) {
        loop {
            sleep(self.connection.database.lease / 5).await;
            if !self.is_held() {
                return;
            }
            let asked = Instant::now();
            let renewal = self.connection.call("renew a lease in", |t| t.renew(&self.claim));
            if let Ok(true) = renewal.await {
                self.renewed(asked);
            }
        }
    }

    /// Says whether the tree was still held.
    async fn release(&self, rest: Option<Rest>) -> Result<bool> {
        self.connection.call("release a tree in", |tables| tables.release(&self.claim, rest)).await
    }

    /// Spares the next owner the wait for the lease to run out, if the database can be reached.
    async fn abandon(self: Arc<Self>) {
        while self.release(None).await.is_err() && self.is_held() {
            sleep(self.connection.database.lease / 10).await;
        }
    }
}

pub(super) struct LeasedJournal {
    reader: TreeReader,
    lease: Arc<Lease>,
    handle: u64,
    /// How many commits the journal held when it was taken.
    commits: usize,
    /// The host that the tree is pinned to.
    host: Option<String>,
    /// An append failed or was cancelled, so the journal's end is unknown.
    failed: bool,
    given_up: bool,
    _renewing: JoinSet<()>,
}

impl LeasedJournal {
    pub(super) fn new(
        connection: &Arc<Connection>,
        handle: u64,
        claim: Claim,
        commits: usize,
        host: Option<String>,
        asked: Instant,
    ) -> Self {
        let reader = TreeReader::new(connection, &claim.tree, claim.key);
        let until = Mutex::new(Lease::safe_end(connection, asked));
        let lease = Arc::new(Lease { connection: connection.clone(), claim, until });
        let mut _renewing = JoinSet::new();
        _renewing.spawn(lease.clone().keep());
        Self { reader, lease, handle, commits, host, failed: false, given_up: false, _renewing }
    }

    async fn give_up(&mut self, rest: Option<Rest>) -> Result<()> {
        let was_held = self.lease.release(rest).await?;
        self.given_up = true;
        if was_held { Ok(()) } else { Err(failed("release a tree in", TAKEN)) }
    }

    fn check_sound(&self) -> Result<()> {
        if self.failed {
            return Err(failed("write to", "an earlier write failed, which ended this ownership"));
        }
        if !self.lease.is_held() {
            return Err(failed("write to", "this worker's lease on the tree has run out"));
        }
        Ok(())
    }
}

#[async_trait]
impl Reader for LeasedJournal {
    async fn next(&mut self) -> Result<Option<Vec<Commit>>> {
        if self.reader.commits >= self.commits {
            return Ok(Some(Vec::new()));
        }
        self.reader.next().await
    }

    async fn events(&mut self, at: &[Position]) -> Result<Vec<Bytes>> {
        self.reader.events(at).await
    }
}

#[async_trait]
impl Journal for LeasedJournal {
    async fn append(&mut self, at: Timestamp, events: &[Bytes]) -> Result<()> {
        self.check_sound()?;
        if self.reader.commits < self.commits {
            return Err(StoreError::unread());
        }
        format::check(events, MAX_COMMIT)?;
        let Lease { connection, claim, .. } = &*self.lease;
        let asked = Instant::now();
        let mut landed = false;
        self.failed = true;
        let append = |tables: &mut Tables| landed = tables.append(claim, at, events);
        if let Err(error) = connection.call("write to", append).await {
            lock(&connection.database.state).tables.counts.lost_commit_replies += u64::from(landed);
            return Err(error);
        }
        if !landed {
            return Err(failed("write to", TAKEN));
        }
        self.failed = false;
        self.lease.renewed(asked);
        if self.reader.commits == self.commits {
            connection.notify(&claim.tree, Some(self.handle));
        }
        self.reader.pass(events);
        Ok(())
    }

    async fn mail(&mut self) -> Result<Vec<Mail>> {
        let Lease { connection, claim, .. } = &*self.lease;
        connection.call("read mail in", |tables| tables.mail(&claim.tree).to_vec()).await
    }

    async fn remove_mail(&mut self, keys: &[String]) -> Result<()> {
        let Lease { connection, claim, .. } = &*self.lease;
        connection.call("remove mail in", |tables| tables.remove_mail(claim, keys)).await
    }

    fn lost(&self) -> Lost {
        let lease = self.lease.clone();
        Box::pin(async move {
            while lease.is_held() {
                sleep_until(lease.until()).await;
            }
            lock(&lease.connection.database.state).tables.counts.leases_lost += 1;
        })
    }

    fn is_elsewhere(&self) -> bool {
        is_elsewhere(self.lease.connection.host.as_deref(), self.host.as_deref())
    }

    async fn pin(&mut self) -> Result<()> {
        let Lease { connection, claim, .. } = &*self.lease;
        let Some(host) = connection.host.as_ref().filter(|_| self.host.is_none()) else {
            return Ok(());
        };
        if !connection.call("pin a tree in", |tables| tables.pin(claim, host)).await? {
            return Err(failed("pin a tree in", TAKEN));
        }
        self.host = Some(host.clone());
        Ok(())
    }

    async fn release(mut self: Box<Self>, rest: Rest) -> Result<()> {
        self.check_sound()?;
        self.give_up(Some(rest)).await?;
        if rest == Rest::Runnable && self.reader.commits > 0 {
            self.lease.connection.notify(&self.reader.tree, None);
        }
        Ok(())
    }

    async fn delete(mut self: Box<Self>) -> Result<bool> {
        self.check_sound()?;
        let Lease { connection, claim, .. } = &*self.lease;
        let deleted = connection.call("delete a tree in", |tables| tables.delete(claim)).await?;
        if !deleted {
            self.give_up(None).await?;
        }
        self.given_up = true;
        Ok(deleted)
    }
}

impl Drop for LeasedJournal {
    fn drop(&mut self) {
        // A runtime that is being dropped starts no task, so a worker that dies keeps its leases.
        if !self.given_up
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(self.lease.clone().abandon());
        }
    }
}
