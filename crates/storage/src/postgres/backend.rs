//! The operations that need no lease.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};
use tokio::time::Instant;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::db::{DURABLY, Params, tree_of};
use super::journal::Leased;
use super::reader::TreeReader;
use super::shared::Shared;
use super::{feed, mail, watch};
use crate::feed::{FeedStore, HeldPosition};
use crate::format::{self, MAX_MAIL};
use crate::{Backend, Bookmark, Journal, Listed, Reader, Rest, Result, Standing, Take, Watch};

/// Whoever asks whether the store is ready wants a quick no.
const CHECK_PATIENCE: Duration = Duration::from_secs(2);

/// Returns the lease if it was got, else a row of nulls if the tree exists.
fn take_sql() -> String {
    format!(
        "WITH taken AS (
            UPDATE homing_trees SET owner = $2, epoch = epoch + 1, due = NULL,
                expires = now() + make_interval(secs => $3)
            WHERE id = $1 AND (owner IS NULL OR expires < now()) AND {DURABLY}
            RETURNING key, epoch, head, host
        ), made AS (
            INSERT INTO homing_trees (id, owner, expires)
            SELECT $1, $2, now() + make_interval(secs => $3)
            WHERE $4 AND NOT EXISTS (SELECT FROM homing_trees WHERE id = $1) AND {DURABLY}
            ON CONFLICT DO NOTHING RETURNING key, epoch, head, host
        )
        TABLE taken UNION ALL TABLE made
        UNION ALL SELECT NULL, NULL, NULL, NULL FROM homing_trees WHERE id = $1
        ORDER BY key NULLS LAST LIMIT 1"
    )
}

const STANDING: &str = "
    SELECT (expires >= now()) IS TRUE, host,
        owner IS NULL AND NOT unfinished AND NOT EXISTS (SELECT FROM homing_mail WHERE tree = $1)
    FROM homing_trees WHERE id = $1";

#[derive(Clone)]
pub(super) struct Handle {
    pub shared: Arc<Shared>,
    pub id: u64,
}

impl Handle {
    async fn lease(&self, tree: &TreeId, create: bool) -> Result<Take> {
        let Shared { db, worker, options, leases, .. } = &*self.shared;
        let params: Params<'_> = &[
            (&tree.as_str(), Type::TEXT),
            (worker, Type::INT8),
            (&options.lease.as_secs_f64(), Type::FLOAT8),
            (&create, Type::BOOL),
        ];
        let asked = Instant::now();
        let Some(row) = db.query("take a tree in", &take_sql(), params).await?.pop() else {
            // If it was to be made, another worker has just made it.
            return Ok(if create { Take::Busy } else { Take::Missing });
        };
        let Some(key) = db.get(&row, 0)? else { return Ok(Take::Busy) };
        let lease = leases.add(key, db.get(&row, 1)?, asked);
        let head = db.get(&row, 2)?;
        let reader = TreeReader::new(&self.shared, tree, key);
        let journal = Box::new(Leased::new(reader, lease, self.id, head, db.get(&row, 3)?));
        if head == 0 && !create {
            return journal.release(Rest::Finished).await.map(|()| Take::Missing);
        }
        Ok(Take::Owned(journal))
    }

    async fn find(&self, sql: &str, tree: &TreeId) -> Result<Option<Row>> {
        Ok(self.shared.db.query("read", sql, &[(&tree.as_str(), Type::TEXT)]).await?.pop())
    }
}

#[async_trait]
impl Backend for Handle {
    fn location(&self) -> String {
        self.shared.db.address.place.clone()
    }

    async fn check(&self) -> Result<()> {
        let db = &self.shared.db;
        let deadline = Instant::now() + CHECK_PATIENCE;
        let answer = db.try_query(deadline, "SELECT FROM homing_trees LIMIT 0", &[]).await;
        answer.map(drop).map_err(|failure| db.error("read", &failure))
    }

    async fn take(&self, tree: &TreeId, create: bool) -> Result<Take> {
        // A task of its own, so that a lease whose caller has gone is still given back.
        let handle = self.clone();
        let tree = tree.clone();
        let taken = tokio::spawn(async move { handle.lease(&tree, create).await }).await;
        taken.map_err(|error| self.shared.db.failed("take a tree in", error.to_string()))?
    }

    async fn read(&self, tree: &TreeId) -> Result<Option<Box<dyn Reader>>> {
        let sql = "SELECT key FROM homing_trees WHERE id = $1 AND head > 0";
        let Some(row) = self.find(sql, tree).await? else { return Ok(None) };
        Ok(Some(Box::new(TreeReader::new(&self.shared, tree, self.shared.db.get(&row, 0)?))))
    }

    async fn read_from(
        &self,
        tree: &TreeId,
        bookmark: &Bookmark,
    ) -> Result<Option<Box<dyn Reader>>> {
        let reader = TreeReader::resume(&self.shared, tree, bookmark).await?;
        Ok(reader.map(|reader| Box::new(reader) as _))
    }

    async fn is_owned(&self, tree: &TreeId) -> Result<bool> {
        Ok(self.standing(tree).await?.owned)
    }

    async fn standing(&self, tree: &TreeId) -> Result<Standing> {
        let Some(row) = self.find(STANDING, tree).await? else { return Ok(Standing::default()) };
        let db = &self.shared.db;
        let host: Option<String> = db.get(&row, 1)?;
        let elsewhere = self.shared.is_elsewhere(host.as_deref());
        Ok(Standing { owned: db.get(&row, 0)?, finished: db.get(&row, 2)?, host, elsewhere })
    }

    fn is_remote(&self) -> bool {
        true
    }

    async fn post(&self, tree: &TreeId, body: Bytes) -> Result<bool> {
        format::check(std::slice::from_ref(&body), MAX_MAIL)?;
        let posted = mail::post(&self.shared.db, tree, &body).await?;
        if posted {
            self.shared.notifier.notify(tree, None);
        }
        Ok(posted)
    }

    async fn has_mail(&self, tree: &TreeId) -> Result<bool> {
        Ok(self.find("SELECT key FROM homing_mail WHERE tree = $1 LIMIT 1", tree).await?.is_some())
    }

    async fn unfinished(&self) -> Result<Vec<TreeId>> {
        let sql = "SELECT id FROM homing_trees WHERE unfinished UNION SELECT tree FROM homing_mail";
        Ok(self
            .shared
            .db
            .query("list trees in", sql, &[])
            .await?
            .iter()
            .filter_map(tree_of)
            .collect())
    }

    async fn list(&self, after: Option<&Listed>, limit: usize) -> Result<Vec<Listed>> {
        let sql =
            "SELECT id, changed FROM homing_trees WHERE head > 0 AND (-changed, id) > ($1, $2)
            ORDER BY -changed, id LIMIT $3";
        let (time, tree) = after
            .map_or((i64::MIN, ""), |row| (-(row.changed.as_millis() as i64), row.tree.as_str()));
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let params: Params<'_> = &[(&time, Type::INT8), (&tree, Type::TEXT), (&limit, Type::INT8)];
        let listed = |row: &Row| {
            let changed = Timestamp::from_millis(row.try_get::<_, i64>(1).ok()? as u64);
            Some(Listed { tree: tree_of(row)?, changed })
        };
        Ok(self
            .shared
            .db
            .query("list trees in", sql, params)
            .await?
            .iter()
            .filter_map(listed)
            .collect())
    }

    async fn watch(&self) -> Result<Box<dyn Watch>> {
        Ok(watch::start(&self.shared, self.id).await)
    }

    async fn feed(&self) -> Result<Box<dyn FeedStore>> {
        feed::open(&self.shared.db).await
    }

    async fn take_position(&self, name: &str) -> Result<Option<Box<dyn HeldPosition>>> {
        super::position::take(&self.shared.db, name).await
    }
}
