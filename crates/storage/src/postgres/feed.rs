//! The database's side of the feed. `feed.sql` has its table and index.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::TreeId;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::db::{DURABLY, Db, Params, tree_of};
use crate::Result;
use crate::feed::{
    Batches, ChangedTree, ChangedTrees, FeedStore, LogPosition, MemoryLog, Scan, Version, Write,
};

const SET_UP: &str = include_str!("feed.sql");

const ALL: &str = "SELECT id, key, head, head > fed FROM homing_trees WHERE head > 0";

const UNFED: &str =
    "SELECT id, key, head, true FROM homing_trees WHERE sign(head - fed) = 1 ORDER BY key";

/// It neither waits for an owner nor makes one wait for the disk. A tree that it skips, or whose
/// change is lost, is only offered again.
const CONFIRM: &str = "
    UPDATE homing_trees t SET fed = covered.head FROM unnest($1, $2) AS covered (key, head)
    WHERE t.key = covered.key AND set_config('synchronous_commit', 'off', true) = 'off'
        AND t.key IN (SELECT key FROM homing_trees WHERE key = ANY ($1) FOR NO KEY UPDATE SKIP LOCKED)";

/// The trees that one such statement locks.
const CONFIRMED_AT_ONCE: usize = 256;

/// The row `$1` without its batch, and all after it.
const READ: &str = "
    SELECT number, tag, previous, CASE WHEN number > $1 THEN batch END FROM homing_feed
    WHERE number >= $1 ORDER BY number";

/// Of two writers after the row `$1`, the second meets the first's row. The lock on `$1` stops one
/// that comes so late that both rows have been replaced.
fn write_sql() -> String {
    format!(
        "WITH added AS (
            INSERT INTO homing_feed SELECT $1 + 1, $3, CASE WHEN $5 THEN 0 ELSE $2 END, $4
            WHERE {DURABLY} AND CASE WHEN $1 = 0 THEN NOT EXISTS (SELECT FROM homing_feed)
                ELSE EXISTS (SELECT FROM homing_feed WHERE number = $1 AND tag = $2 FOR UPDATE) END
            ON CONFLICT DO NOTHING RETURNING number
        ), replaced AS (
            DELETE FROM homing_feed WHERE $5 AND number < (SELECT number FROM added)
        ) SELECT number FROM added"
    )
}

pub(super) async fn open(db: &Db) -> Result<Box<dyn FeedStore>> {
    let db = db.clone();
    match db.execute(SET_UP).await {
        Ok(()) => Ok(Box::new(SharedFeed { db, number: 0, tag: 0, unfed: HashSet::new() })),
        Err(failure) if failure.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            tracing::warn!(
                "cannot keep the feed in {} ({}), so each read of it looks at every tree and may repeat outcomes; read /v1/outcomes once as the tables' owner, and grant this user all on homing_feed",
                db.address.place,
                failure.describe()
            );
            let log = MemoryLog::default();
            Ok(Box::new(PrivateFeed { db, log, position: LogPosition::default() }))
        }
        Err(failure) => Err(db.error("set up the feed in", &failure)),
    }
}

/// Rows that start with `id, key, head`, in order of name.
fn changed_trees(rows: &[Row]) -> Vec<ChangedTree> {
    let changed = |row: &Row| {
        let key: i64 = row.try_get(1).ok()?;
        let head: i64 = row.try_get(2).ok()?;
        Some(ChangedTree::at(tree_of(row)?, [key as u64, head as u64]))
    };
    let mut trees: Vec<_> = rows.iter().filter_map(changed).collect();
    trees.sort_unstable_by(|a, b| a.tree.cmp(&b.tree));
    trees
}

async fn versions(db: &Db, trees: &[TreeId]) -> Result<Vec<Option<Version>>> {
    let sql = "SELECT id, key, head FROM homing_trees WHERE id = ANY ($1) AND head > 0";
    let ids: Vec<&str> = trees.iter().map(TreeId::as_str).collect();
    let rows = db.query("read", sql, &[(&ids, Type::TEXT_ARRAY)]).await?;
    let found: HashMap<_, _> =
        changed_trees(&rows).into_iter().map(|found| (found.tree, found.version)).collect();
    Ok(trees.iter().map(|tree| found.get(tree).copied().flatten()).collect())
}

struct SharedFeed {
    db: Db,
    /// The last row that was read or written, or zeros.
    number: i64,
    tag: i64,
    /// The keys of the last changes that still need confirming.
    unfed: HashSet<i64>,
}

impl SharedFeed {
    /// Runs a statement, and first puts the feed's table back if someone has dropped it.
    async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let action = "use the feed in";
        let mut rows = self.db.try_query(Db::deadline(), sql, params).await;
        if let Err(failure) = &rows
            && let Some(&SqlState::UNDEFINED_TABLE | &SqlState::UNDEFINED_COLUMN) = failure.code()
        {
            self.db.execute(SET_UP).await.map_err(|failure| self.db.error(action, &failure))?;
            rows = self.db.try_query(Db::deadline(), sql, params).await;
        }
        rows.map_err(|failure| self.db.error(action, &failure))
    }

    /// The batches after the last row. `None` unless each row follows from the one before.
    async fn read_on(&mut self) -> Result<Option<Vec<Bytes>>> {
        let rows = self.query(READ, &[(&self.number, Type::INT8)]).await?;
        let mut rows = rows.iter();
        if self.number > 0 {
            let tag = rows.next().map(|row| self.db.get::<i64>(row, 1)).transpose()?;
            if tag != Some(self.tag) {
                return Ok(None);
            }
        }
        let mut batches = Vec::new();
        for row in rows {
            if self.db.get::<i64>(row, 2)? != self.tag {
                return Ok(None);
            }
            self.number = self.db.get(row, 0)?;
            self.tag = self.db.get(row, 1)?;
            batches.push(Bytes::copy_from_slice(self.db.get(row, 3)?));
        }
        Ok(Some(batches))
    }

    fn rewind(&mut self) {
        self.number = 0;
        self.tag = 0;
    }
}

#[async_trait]
impl FeedStore for SharedFeed {
    async fn changes(&mut self, scan: Scan) -> Result<ChangedTrees> {
        let is_all = scan == Scan::All;
        let rows = self.query(if is_all { ALL } else { UNFED }, &[]).await?;
        self.unfed = HashSet::new();
        for row in &rows {
            if self.db.get(row, 3)? {
                self.unfed.insert(self.db.get(row, 1)?);
            }
        }
        Ok(ChangedTrees { trees: changed_trees(&rows), is_all })
    }

    async fn confirm(&mut self, trees: &[ChangedTree]) -> Result<()> {
        let versions = trees.iter().filter_map(|tree| tree.version);
        let covered = versions.map(|[key, head]| (key as i64, head as i64));
        let covered: Vec<_> = covered.filter(|(key, _)| self.unfed.contains(key)).collect();
        for chunk in covered.chunks(CONFIRMED_AT_ONCE) {
            let (keys, heads): (Vec<i64>, Vec<i64>) = chunk.iter().copied().unzip();
            self.query(CONFIRM, &[(&keys, Type::INT8_ARRAY), (&heads, Type::INT8_ARRAY)]).await?;
        }
        Ok(())
    }

    async fn versions(&mut self, trees: &[TreeId]) -> Result<Vec<Option<Version>>> {
        versions(&self.db, trees).await
    }

    async fn read(&mut self) -> Result<Batches> {
        if let Some(batches) = self.read_on().await? {
            return Ok(Batches { restarted: false, batches });
        }
        self.rewind();
        let batches = self.read_on().await?;
        if batches.is_none() {
            // Someone has deleted only some of the rows, and the rest mean nothing without them.
            self.query("DELETE FROM homing_feed", &[]).await?;
            self.rewind();
        }
        Ok(Batches { restarted: true, batches: batches.unwrap_or_default() })
    }

    async fn write(&mut self, batch: Bytes, how: Write) -> Result<bool> {
        // The UUID's variant bits keep this from being 0.
        let tag = uuid::Uuid::new_v4().as_u64_pair().1 as i64;
        let params: Params<'_> = &[
            (&self.number, Type::INT8),
            (&self.tag, Type::INT8),
            (&tag, Type::INT8),
            (&&batch[..], Type::BYTEA),
            (&(how == Write::Replace), Type::BOOL),
        ];
        let is_added = !self.query(&write_sql(), params).await?.is_empty();
        if is_added {
            self.number += 1;
            self.tag = tag;
        }
        Ok(is_added)
    }
}

/// For a user who may use Homing's tables and not add to them: a log that only this reader has.
struct PrivateFeed {
    db: Db,
    log: MemoryLog,
    position: LogPosition,
}

#[async_trait]
impl FeedStore for PrivateFeed {
    async fn changes(&mut self, _: Scan) -> Result<ChangedTrees> {
        let sql = "SELECT id, key, head FROM homing_trees WHERE head > 0";
        let rows = self.db.query("list trees in", sql, &[]).await?;
        Ok(ChangedTrees { trees: changed_trees(&rows), is_all: true })
    }

    async fn versions(&mut self, trees: &[TreeId]) -> Result<Vec<Option<Version>>> {
        versions(&self.db, trees).await
    }

    async fn read(&mut self) -> Result<Batches> {
        Ok(self.log.read(&mut self.position))
    }

    async fn write(&mut self, batch: Bytes, how: Write) -> Result<bool> {
        Ok(self.log.write(&mut self.position, batch, how))
    }
}
