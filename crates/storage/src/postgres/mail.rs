//! Mail, and how it is kept from a release that would destroy it.
//!
//! Release 0.1 deletes any mail that it cannot parse, and looks at no version once it has
//! connected. But a row with a null body makes its reading of a mailbox fail, and it then gives the
//! tree up with nothing decided. So mail in a later format is stored together with such a row, its
//! *guard*, whose key is the negative of the mail's.

use bytes::Bytes;
use homing_domain::{FIRST_FORMAT, TreeId, declared_format};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::db::{DURABLY, Db, Params};
use crate::{Mail, Result, StoreError};

const POST: &str = "post mail to";

/// While this waits for its lock, as behind a backup, all other mail waits too.
const ALLOW_GUARDS: &str = "
    SET LOCAL lock_timeout = '2s';
    ALTER TABLE homing_mail ALTER body DROP NOT NULL";

/// Stores mail. `false` if there is no such tree.
pub(super) async fn post(db: &Db, tree: &TreeId, body: &[u8]) -> Result<bool> {
    let params: Params<'_> = &[(&tree.as_str(), Type::TEXT), (&body, Type::BYTEA)];
    let insert = format!(
        "INSERT INTO homing_mail (tree, body)
        SELECT id, $2 FROM homing_trees WHERE id = $1 AND head > 0 AND {DURABLY} FOR KEY SHARE
        RETURNING tree, key"
    );
    if declared_format(body) == FIRST_FORMAT {
        return Ok(!db.query(POST, &insert, params).await?.is_empty());
    }
    let guarded = format!(
        "WITH posted AS ({insert})
        INSERT INTO homing_mail (tree, key) OVERRIDING SYSTEM VALUE SELECT tree, -key FROM posted
        RETURNING key"
    );
    let rows = match db.try_query(Db::deadline(), &guarded, params).await {
        Err(failure) if failure.code() == Some(&SqlState::NOT_NULL_VIOLATION) => {
            allow_guards(db).await?;
            db.query(POST, &guarded, params).await?
        }
        other => other.map_err(|failure| db.error(POST, &failure))?,
    };
    Ok(!rows.is_empty())
}

/// Changes a table that release 0.1 made. This waits for the first guard, so that a worker
/// which uses nothing new needs no right that it did not need before.
async fn allow_guards(db: &Db) -> Result<()> {
    db.execute(ALLOW_GUARDS).await.map_err(|failure| match failure.code() {
        Some(&SqlState::INSUFFICIENT_PRIVILEGE) => StoreError::Unusable {
            place: db.address.place.clone(),
            cause: failure.describe(),
            advice: "have its owner run `ALTER TABLE homing_mail ALTER body DROP NOT NULL`",
        },
        _ => db.error(POST, &failure),
    })
}

/// The tree's mail, oldest first.
pub(super) async fn read(db: &Db, tree: &TreeId) -> Result<Vec<Mail>> {
    let sql = "SELECT key, body FROM homing_mail WHERE tree = $1 AND key > 0 ORDER BY key";
    let mail = |row| {
        let body = Bytes::copy_from_slice(db.get(row, 1)?);
        Ok(Mail { key: db.get::<i64>(row, 0)?.to_string(), body })
    };
    db.query("read mail in", sql, &[(&tree.as_str(), Type::TEXT)]).await?.iter().map(mail).collect()
}

/// The keys of the rows that hold this mail and any guards of it.
pub(super) fn row_keys(keys: &[String]) -> Vec<i64> {
    keys.iter().filter_map(|key| key.parse::<i64>().ok()).flat_map(|key| [key, -key]).collect()
}
