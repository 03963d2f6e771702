//! Connections, statements and their errors.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Client, Manager, Pool, PoolError};
use homing_domain::TreeId;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};

use super::address::Address;
use crate::{Result, StoreError};

const VERSION: i32 = 1;
/// How long a statement may take, unless its caller knows better.
const PATIENCE: Duration = Duration::from_secs(30);

/// A condition that always holds, and makes its statement's commit wait for the disk even on a
/// server that is set not to.
pub(super) const DURABLY: &str = "(current_setting('synchronous_commit') <> 'off' \
    OR set_config('synchronous_commit', 'on', true) = 'on')";

/// Parameters carry their types, so that a statement needs one round trip and is never prepared.
pub(super) type Params<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

/// Why a statement did not return.
#[derive(Debug)]
pub(super) enum Failure {
    Postgres(tokio_postgres::Error),
    Other(String),
}

impl Failure {
    pub(super) fn code(&self) -> Option<&SqlState> {
        if let Self::Postgres(error) = self { error.code() } else { None }
    }

    /// Whether it is the connection, a restart or a conflict, rather than the statement.
    pub(super) fn is_passing(&self) -> bool {
        let passing = ["08", "40", "57", "53300"];
        self.code().is_none_or(|code| passing.iter().any(|class| code.code().starts_with(class)))
    }

    /// Whether waiting will not let this worker in.
    fn is_refusal(&self) -> bool {
        let Self::Postgres(error) = self else { return false };
        match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
            // This is how rustls reports a certificate that it rejects.
            Some(error) => error.kind() == io::ErrorKind::InvalidData,
            None if error.code().is_some() => !self.is_passing(),
            None => !error.is_closed(),
        }
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Postgres(error) => match (error.as_db_error(), error.source()) {
                // Without the detail, which can quote a row.
                (Some(error), _) => error.message().into(),
                (None, Some(source)) => format!("{error}: {source}"),
                (None, None) => error.to_string(),
            },
            Self::Other(text) => text.clone(),
        }
    }
}

/// A pool of connections, which replaces those that break.
#[derive(Clone)]
pub(super) struct Db {
    pub address: Arc<Address>,
    pool: Pool,
}

impl Db {
    pub(super) fn new(address: &Arc<Address>, size: usize) -> Result<Self> {
        let manager = Manager::new(address.config.clone(), address.tls.clone());
        let pool = Pool::builder(manager).max_size(size).build();
        let pool = pool.map_err(|error| failed(address, "connect to", error.to_string()))?;
        Ok(Self { address: address.clone(), pool })
    }

    /// Makes the tables if need be, and checks their version.
    pub(super) async fn set_up(&self) -> Result<()> {
        let place = self.address.place.clone();
        let deadline = Instant::now() + PATIENCE;
        let version = self.with(deadline, async |client| {
            client.batch_execute(include_str!("schema.sql")).await?;
            client.query_typed_one("SELECT max(version) FROM homing_schema", &[]).await?.try_get(0)
        });
        match version.await {
            Ok(..=VERSION) => Ok(()),
            Ok(version) => Err(StoreError::Newer { place, version: version as u32 }),
            Err(failure) if failure.is_refusal() => Err(StoreError::Unusable {
                place,
                cause: failure.describe(),
                advice: "check its address, password and TLS settings, and that the user may create tables",
            }),
            Err(failure) => Err(self.failed("connect to", failure.describe())),
        }
    }

    async fn with<T>(
        &self,
        deadline: Instant,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Failure> {
        let late = |_| Failure::Other("the server did not answer in time".into());
        let client = match timeout_at(deadline, self.pool.get()).await.map_err(late)? {
            Ok(client) => client,
            Err(PoolError::Backend(error)) => return Err(Failure::Postgres(error)),
            Err(error) => return Err(Failure::Other(error.to_string())),
        };
        let result = timeout_at(deadline, work(&client)).await.map_err(late);
        let result = result.and_then(|result| result.map_err(Failure::Postgres));
        // It may be cut off without knowing it, or lead to a server that is no longer the primary.
        if result
            .as_ref()
            .is_err_and(|error| error.code() != Some(&SqlState::FOREIGN_KEY_VIOLATION))
        {
            drop(Client::take(client));
        }
        result
    }

    pub(super) async fn try_query(
        &self,
        deadline: Instant,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Vec<Row>, Failure> {
        self.with(deadline, async |client| client.query_typed(sql, params).await).await
    }

    pub(super) fn deadline() -> Instant {
        Instant::now() + PATIENCE
    }

    /// `action` completes "cannot … the database" in an error.
    pub(super) async fn query(
        &self,
        action: &'static str,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Vec<Row>> {
        let rows = self.try_query(Self::deadline(), sql, params).await;
        rows.map_err(|failure| self.error(action, &failure))
    }

    /// Runs statements as one transaction.
    pub(super) async fn execute(&self, sql: &str) -> Result<(), Failure> {
        self.with(Self::deadline(), async |client| client.batch_execute(sql).await).await
    }

    /// Any failure may pass, unless the database or a table is gone.
    pub(super) fn error(&self, action: &'static str, failure: &Failure) -> StoreError {
        match failure.code() {
            Some(&SqlState::UNDEFINED_TABLE | &SqlState::INVALID_CATALOG_NAME) => {
                StoreError::Unusable {
                    place: self.address.place.clone(),
                    cause: format!("it was deleted while in use ({})", failure.describe()),
                    advice: "restore it and start Homing again",
                }
            }
            _ => self.failed(action, failure.describe()),
        }
    }

    pub(super) fn get<'a, T: FromSql<'a>>(&self, row: &'a Row, column: usize) -> Result<T> {
        row.try_get(column)
            .map_err(|error| self.failed("read", Failure::Postgres(error).describe()))
    }

    pub(super) fn failed(&self, action: &'static str, cause: impl Into<String>) -> StoreError {
        failed(&self.address, action, cause.into())
    }
}

fn failed(address: &Address, action: &'static str, cause: String) -> StoreError {
    StoreError::Io { action, place: address.place.clone(), source: io::Error::other(cause) }
}

/// The first column as a tree's id. A row that Homing did not write may hold anything.
pub(super) fn tree_of(row: &Row) -> Option<TreeId> {
    row.try_get::<_, &str>(0).ok()?.parse().ok()
}
