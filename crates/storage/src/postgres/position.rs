//! The sinks' positions in the feed. Each is leased, since a pooler keeps no session for a lock.

use async_trait::async_trait;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::db::{DURABLY, Db};
use crate::Result;
use crate::feed::HeldPosition;

/// Runs as one transaction, when the first sink is used. Earlier releases ignore the table.
const SET_UP: &str = "
    SELECT pg_advisory_xact_lock(114823424994919);
    CREATE TABLE IF NOT EXISTS homing_notified (
        name text PRIMARY KEY,
        position text,
        epoch bigint NOT NULL DEFAULT 1,
        expires timestamptz NOT NULL
    )";

const TAKE: &str = "
    INSERT INTO homing_notified AS n (name, expires) VALUES ($1, now() + interval '30 s')
    ON CONFLICT (name) DO UPDATE SET epoch = n.epoch + 1, expires = excluded.expires
    WHERE n.expires <= now() RETURNING epoch, position";

const RELEASE: &str =
    "UPDATE homing_notified SET expires = '-infinity' WHERE name = $1 AND epoch = $2";

struct LeasedPosition {
    db: Db,
    name: String,
    /// It grows each time that the position is taken, so a holder that was too slow saves nothing.
    epoch: i64,
    saved: Option<String>,
}

pub(super) async fn take(db: &Db, name: &str) -> Result<Option<Box<dyn HeldPosition>>> {
    let failed = |failure| db.error("keep a position in the feed of", &failure);
    let mut rows = db.try_query(Db::deadline(), TAKE, &[(&name, Type::TEXT)]).await;
    if rows.as_ref().is_err_and(|failure| failure.code() == Some(&SqlState::UNDEFINED_TABLE)) {
        db.execute(SET_UP).await.map_err(failed)?;
        rows = db.try_query(Db::deadline(), TAKE, &[(&name, Type::TEXT)]).await;
    }
    let rows = rows.map_err(failed)?;
    let Some(row) = rows.first() else { return Ok(None) };
    let epoch = db.get(row, 0)?;
    let saved = db.get(row, 1)?;
    Ok(Some(Box::new(LeasedPosition { db: db.clone(), name: name.to_owned(), epoch, saved })))
}

#[async_trait]
impl HeldPosition for LeasedPosition {
    fn saved(&self) -> Option<&str> {
        self.saved.as_deref()
    }

    async fn save(&mut self, position: String) -> Result<bool> {
        let sql = format!(
            "UPDATE homing_notified SET position = $3, expires = now() + interval '30 s'
            WHERE name = $1 AND epoch = $2 AND {DURABLY} RETURNING epoch"
        );
        let params: super::db::Params<'_> =
            &[(&self.name, Type::TEXT), (&self.epoch, Type::INT8), (&position, Type::TEXT)];
        Ok(!self.db.query("write to", &sql, params).await?.is_empty())
    }

    async fn release(self: Box<Self>) {
        let params: super::db::Params<'_> = &[(&self.name, Type::TEXT), (&self.epoch, Type::INT8)];
        // If this fails, the lease runs out.
        let _ = self.db.query("write to", RELEASE, params).await;
    }
}
