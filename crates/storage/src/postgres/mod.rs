//! The PostgreSQL store, for workers on several machines.
//!
//! Every operation is one statement. So a frozen worker holds no row lock, and nothing depends on a
//! session, which is what lets it run behind a pooler.

mod address;
mod backend;
mod db;
mod feed;
mod identity;
mod journal;
mod lease;
mod libpq;
mod mail;
mod notifier;
mod options;
mod position;
mod reader;
mod setting_error;
mod settings;
mod shared;
mod tls;
mod version_1;
mod watch;
mod writer;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::task::JoinSet;

use self::address::Address;
use self::backend::Handle;
use self::db::Db;
pub use self::identity::postgres_identity;
use self::lease::Leases;
use self::notifier::Notifier;
pub use self::options::PostgresOptions;
use self::shared::Shared;
use self::writer::Writer;
use crate::store::sealed::Sealed;
use crate::{Backend, Result, SessionStore, StoreError};

/// Keeps trees in a PostgreSQL database, which workers on several machines may share.
///
/// Clones share their connections.
#[derive(Clone)]
pub struct PostgresStore(Arc<Shared>);

impl PostgresStore {
    /// Connects with the default options. See [`PostgresOptions::connect`].
    pub async fn connect(address: &str) -> Result<Self, StoreError> {
        PostgresOptions::default().connect(address).await
    }
}

impl PostgresOptions {
    /// Connects, and makes Homing's tables if they are missing.
    ///
    /// `address` is a `postgres://` URL or a list of `key=value` settings. The `PG*` variables and
    /// the password file fill in what it leaves out. The error is transient if the server is down.
    pub async fn connect(self, address: &str) -> Result<PostgresStore, StoreError> {
        let (address, options) = Address::parse(address, self)?;
        let address = Arc::new(address);
        let db = Db::new(&address, options.connections)?;
        db.set_up().await?;

        let mut tasks = JoinSet::new();
        let worker = uuid::Uuid::new_v4().as_u64_pair().1 as i64;
        // Neither waits for the pool, so a rush of reads cannot cost a lease or hold up a commit.
        let leases = Leases::start(Db::new(&address, 1)?, options.lease, &mut tasks);
        let writer = Writer::start(Db::new(&address, 1)?, options.lease, &mut tasks);
        let notifier =
            Notifier::start((!options.poll_only).then(|| db.clone()), worker, &mut tasks);
        let node = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        Ok(PostgresStore(Arc::new(Shared {
            host: (!options.shared_workspace).then(|| options.host.clone().unwrap_or_else(node)),
            options,
            db,
            worker,
            leases,
            writer,
            notifier,
            handles: AtomicU64::new(0),
            _tasks: tasks,
        })))
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresStore").field(&self.0.db.address.place).finish()
    }
}

impl Sealed for PostgresStore {}

impl SessionStore for PostgresStore {
    fn backend(&self) -> Arc<dyn Backend> {
        let id = self.0.handles.fetch_add(1, Ordering::Relaxed);
        Arc::new(Handle { shared: self.0.clone(), id })
    }
}
