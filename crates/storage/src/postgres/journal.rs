//! A leased tree. Every change is conditional on the lease's epoch.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::Timestamp;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use super::db::{DURABLY, Db, Params};
use super::lease::Lease;
use super::mail;
use super::reader::TreeReader;
use super::shared::Shared;
use super::writer::{Append, WriteError};
use crate::{Commit, Journal, Lost, Mail, Position, Reader, Rest, Result, StoreError, format};

/// Half of what PostgreSQL takes in one value.
const MAX_COMMIT: usize = 512 << 20;
const RETRY: Duration = Duration::from_secs(1);
const HELD: &str = "key = $1 AND epoch = $2 AND owner IS NOT NULL";

/// Gives a tree up, and returns a row if it was still held. A null `$3` leaves it as a crash would.
fn release_sql() -> String {
    format!(
        "WITH removed AS (DELETE FROM homing_trees WHERE {HELD} AND head = 0 RETURNING key),
        released AS (
            UPDATE homing_trees SET owner = NULL, expires = NULL, unfinished = coalesce($3, unfinished),
                due = CASE WHEN $3 IS NULL AND unfinished THEN 0 ELSE $4 END
            WHERE {HELD} AND head > 0 RETURNING key
        )
        SELECT key FROM removed UNION ALL SELECT key FROM released"
    )
}

pub(super) struct Leased {
    reader: TreeReader,
    lease: Arc<Lease>,
    handle: u64,
    /// How many events the journal holds.
    head: i64,
    appended: bool,
    /// The host that the tree is pinned to.
    host: Option<String>,
    /// An append failed or was cancelled, so the head is unknown.
    failed: bool,
    given_up: bool,
}

impl Leased {
    pub(super) fn new(
        reader: TreeReader,
        lease: Arc<Lease>,
        handle: u64,
        head: i64,
        host: Option<String>,
    ) -> Self {
        Self { reader, lease, handle, head, appended: false, host, failed: false, given_up: false }
    }

    fn db(&self) -> &Db {
        &self.reader.shared.db
    }

    /// Runs a statement whose first two parameters are those of [`HELD`].
    async fn query(&self, action: &'static str, sql: &str, more: Params<'_>) -> Result<Vec<Row>> {
        self.db().query(action, sql, &[&held(&self.lease), more].concat()).await
    }

    fn check_sound(&self) -> Result<()> {
        let cause = match (self.failed, self.lease.is_held()) {
            (true, _) => WriteError::EarlierFailure,
            (_, false) => WriteError::LeaseLost,
            _ => return Ok(()),
        };
        Err(self.db().failed("write to", cause.to_string()))
    }

    async fn give_up(&mut self, unfinished: Option<bool>, due: Option<i64>) -> Result<()> {
        let params: Params<'_> = &[(&unfinished, Type::BOOL), (&due, Type::INT8)];
        let released = self.query("release a tree in", &release_sql(), params).await?;
        self.given_up = true;
        if released.is_empty() {
            return Err(self.db().failed("release a tree in", WriteError::Taken.to_string()));
        }
        Ok(())
    }
}

fn held(lease: &Lease) -> [(&(dyn ToSql + Sync), Type); 2] {
    [(&lease.key, Type::INT8), (&lease.epoch, Type::INT8)]
}

#[async_trait]
impl Reader for Leased {
    async fn next(&mut self) -> Result<Option<Vec<Commit>>> {
        if self.reader.head() >= self.head {
            Ok(Some(Vec::new()))
        } else {
            self.reader.next().await
        }
    }

    async fn events(&mut self, at: &[Position]) -> Result<Vec<Bytes>> {
        self.reader.events(at).await
    }
}

#[async_trait]
impl Journal for Leased {
    async fn append(&mut self, at: Timestamp, events: &[Bytes]) -> Result<()> {
        self.check_sound()?;
        if self.reader.head() < self.head {
            return Err(StoreError::unread());
        }
        let append = Append {
            events: format::join(events, format::check(events, MAX_COMMIT)?),
            lease: self.lease.clone(),
            first: self.head,
            head: self.head + events.len() as i64,
            at: at.as_millis() as i64,
        };
        self.failed = true;
        let appended = self.reader.shared.writer.append(append).await;
        appended.map_err(|cause| self.db().failed("write to", cause.to_string()))?;
        self.failed = false;
        self.reader.pass(events);
        self.head = self.reader.head();
        if !std::mem::replace(&mut self.appended, true) {
            self.reader.shared.notifier.notify(&self.reader.tree, Some(self.handle));
        }
        Ok(())
    }

    async fn mail(&mut self) -> Result<Vec<Mail>> {
        mail::read(self.db(), &self.reader.tree).await
    }

    async fn remove_mail(&mut self, keys: &[String]) -> Result<()> {
        let keys = mail::row_keys(keys);
        if keys.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "DELETE FROM homing_mail
            WHERE key = ANY ($3) AND tree = (SELECT id FROM homing_trees WHERE {HELD})"
        );
        self.query("remove mail in", &sql, &[(&keys, Type::INT8_ARRAY)]).await.map(drop)
    }

    fn lost(&self) -> Lost {
        let lease = self.lease.clone();
        Box::pin(async move { lease.lost().await })
    }

    fn is_elsewhere(&self) -> bool {
        self.reader.shared.is_elsewhere(self.host.as_deref())
    }

    async fn pin(&mut self) -> Result<()> {
        let Some(host) = self.reader.shared.host.clone().filter(|_| self.host.is_none()) else {
            return Ok(());
        };
        let sql =
            format!("UPDATE homing_trees SET host = $3 WHERE {HELD} AND {DURABLY} RETURNING key");
        if self.query("pin a tree in", &sql, &[(&host, Type::TEXT)]).await?.is_empty() {
            return Err(self.db().failed("pin a tree in", WriteError::LeaseLost.to_string()));
        }
        self.host = Some(host);
        Ok(())
    }

    async fn release(mut self: Box<Self>, rest: Rest) -> Result<()> {
        self.check_sound()?;
        let due = match rest {
            Rest::Runnable => Some(0),
            Rest::Idle(deadline) => deadline.map(|deadline| deadline.as_millis() as i64),
            Rest::Finished => None,
        };
        self.give_up(Some(rest != Rest::Finished), due).await?;
        if rest == Rest::Runnable && self.head > 0 {
            self.reader.shared.notifier.notify(&self.reader.tree, None);
        }
        Ok(())
    }

    async fn delete(mut self: Box<Self>) -> Result<bool> {
        self.check_sound()?;
        let sql = format!(
            "WITH removed AS (
                DELETE FROM homing_trees t WHERE {HELD} AND {DURABLY}
                    AND NOT EXISTS (SELECT FROM homing_mail WHERE tree = t.id) RETURNING key
            ), emptied AS (DELETE FROM homing_commits WHERE tree IN (SELECT key FROM removed))
            SELECT key FROM removed"
        );
        self.given_up = match self.db().try_query(Db::deadline(), &sql, &held(&self.lease)).await {
            Ok(rows) => !rows.is_empty(),
            // Mail came while the statement ran.
            Err(failure) if failure.code() == Some(&SqlState::FOREIGN_KEY_VIOLATION) => false,
            Err(failure) => return Err(self.db().error("delete a tree in", &failure)),
        };
        if self.given_up {
            return Ok(true);
        }
        self.give_up(None, None).await.map(|()| false)
    }
}

impl Drop for Leased {
    fn drop(&mut self) {
        self.reader.shared.leases.remove(&self.lease);
        if let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| !self.given_up)
        {
            runtime.spawn(abandon(self.reader.shared.clone(), self.lease.clone()));
        }
    }
}

/// Spares the next owner the wait for the lease to run out, if the database can be reached in time.
async fn abandon(shared: Arc<Shared>, lease: Arc<Lease>) {
    let crashed: Params<'_> = &[(&None::<bool>, Type::BOOL), (&None::<i64>, Type::INT8)];
    let params = [&held(&lease), crashed].concat();
    while let Err(error) = shared.db.query("release a tree in", &release_sql(), &params).await {
        if !lease.is_held() {
            return tracing::debug!(%error, "the tree will be free when its lease runs out");
        }
        tokio::time::sleep(RETRY).await;
    }
}
