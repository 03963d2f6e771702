//! Where the store is.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use homing::{FileStore, SessionStore};

use super::{Failure, Global};
use homing_workspace::Paths;

/// A store that has not been opened. It is not `Debug`, since a URL may hold a password.
#[derive(Clone)]
pub(crate) enum Place {
    Folder(PathBuf),
    Postgres(String),
}

impl Global {
    /// The store that the flags name. This reads no config.
    pub(crate) fn place(&self) -> Result<Place, Failure> {
        match self.store.as_deref().filter(|store| !store.is_empty()) {
            None => Ok(Place::Folder(Paths::find(&self.workspace)?.default_store())),
            Some(url) if Place::is_url(url) => Ok(Place::Postgres(url.to_owned())),
            Some(other) if other.contains("://") => {
                Err(Failure::usage("the store must be a folder or a postgres:// URL"))
            }
            Some(folder) => {
                Ok(Place::Folder(std::path::absolute(folder).unwrap_or_else(|_| folder.into())))
            }
        }
    }
}

/// A database that is down is no mistake of the caller's, and a script may try again.
#[cfg(feature = "postgres")]
fn unreachable(error: homing::StoreError) -> Failure {
    if error.is_transient() { Failure::failed(error) } else { Failure::usage(error) }
}

impl Place {
    pub(crate) fn is_url(store: &str) -> bool {
        let is_setting = |word: &str| word.starts_with("host=") || word.starts_with("dbname=");
        store.starts_with("postgres://")
            || store.starts_with("postgresql://")
            || store.split(' ').any(is_setting)
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }

    /// As `HOMING_STORE` would name it.
    pub(crate) fn to_os_string(&self) -> OsString {
        match self {
            Self::Folder(folder) => folder.into(),
            Self::Postgres(url) => url.into(),
        }
    }

    pub(crate) async fn open(&self) -> Result<Arc<dyn SessionStore>, Failure> {
        match self {
            Self::Folder(folder) => {
                Ok(Arc::new(FileStore::open(folder).await.map_err(Failure::usage)?))
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => {
                Ok(Arc::new(homing::PostgresStore::connect(url).await.map_err(unreachable)?))
            }
            #[cfg(not(feature = "postgres"))]
            Self::Postgres(_) => Err(Failure::usage(
                "this build has no PostgreSQL; install Homing with its `postgres` feature",
            )),
        }
    }

    /// Opens it without creating anything.
    pub(crate) async fn open_to_read(&self) -> Result<Arc<dyn SessionStore>, Failure> {
        match self {
            Self::Folder(folder) => {
                Ok(Arc::new(FileStore::open_existing(folder).await.map_err(Failure::usage)?))
            }
            Self::Postgres(_) => self.open().await,
        }
    }
}
