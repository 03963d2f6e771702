//! Where the store is, and opening it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use homing_domain::TreeId;
use homing_runtime::Observer;
use homing_runtime::upkeep::{self, Report};
use homing_storage::{FileStore, SessionStore};

use crate::{Error, Result};

/// Trees listed at once.
const PAGE: usize = 1000;

/// A store that has not been opened. It is not `Debug`, since a URL may hold a password.
#[derive(Clone)]
pub enum StoreAddress {
    /// A file store, by its absolute path.
    Folder(PathBuf),
    /// A database, by its URL or its settings.
    Postgres(String),
}

impl StoreAddress {
    /// Reads a folder's name, a URL or a list of connection settings.
    pub fn parse(text: &str) -> Result<Self> {
        let is_setting = |word: &str| word.starts_with("host=") || word.starts_with("dbname=");
        let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
        if is_url || text.split(' ').any(is_setting) {
            return Ok(Self::Postgres(text.to_owned()));
        }
        if text.contains("://") {
            return Err(Error::UnknownStore);
        }
        Ok(Self::Folder(std::path::absolute(text).unwrap_or_else(|_| text.into())))
    }

    /// The folder, if it is a file store.
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Folder(folder) => Some(folder),
            Self::Postgres(_) => None,
        }
    }

    /// Tells the tools which store they work for.
    pub(crate) fn name_in(&self, options: &mut homing_tools::Options) {
        match self {
            Self::Folder(folder) => options.store = Some(folder.clone()),
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => options.database = homing_storage::postgres_identity(url),
            #[cfg(not(feature = "postgres"))]
            Self::Postgres(_) => {}
        }
    }

    /// As `HOMING_STORE` would name it, with any password.
    pub fn to_os_string(&self) -> OsString {
        match self {
            Self::Folder(folder) => folder.into(),
            Self::Postgres(url) => url.into(),
        }
    }

    /// Opens it for work, and creates what it lacks.
    pub async fn open(&self) -> Result<Store> {
        match self {
            Self::Folder(folder) => {
                FileStore::open(folder).await.map(Store::of_files).map_err(Error::StoreSetup)
            }
            Self::Postgres(url) => connect(url).await,
        }
    }

    /// Opens it without creating a folder.
    pub async fn open_existing(&self) -> Result<Store> {
        match self {
            Self::Folder(folder) => {
                let files = FileStore::open_existing(folder).await;
                files.map(Store::of_files).map_err(Error::StoreSetup)
            }
            Self::Postgres(url) => connect(url).await,
        }
    }
}

#[cfg(feature = "postgres")]
async fn connect(url: &str) -> Result<Store> {
    match homing_storage::PostgresStore::connect(url).await {
        Ok(database) => Ok(Store { sessions: Arc::new(database), files: None }),
        // A database that is down is nobody's mistake, and a script may try again.
        Err(error) if error.is_transient() => Err(Error::Store(error)),
        Err(error) => Err(Error::StoreSetup(error)),
    }
}

#[cfg(not(feature = "postgres"))]
async fn connect(_url: &str) -> Result<Store> {
    Err(Error::NoPostgres)
}

/// An open store of either kind.
#[derive(Clone)]
pub struct Store {
    pub(crate) sessions: Arc<dyn SessionStore>,
    files: Option<Arc<FileStore>>,
}

impl Store {
    fn of_files(files: FileStore) -> Self {
        let files = Arc::new(files);
        Self { sessions: files.clone(), files: Some(files) }
    }

    /// Tells it from its copies. It holds no password.
    pub(crate) fn name(&self) -> String {
        let place = self.sessions.backend().location();
        match self.files.as_ref().and_then(|_| Path::new(&place).canonicalize().ok()) {
            Some(folder) => folder.to_string_lossy().into_owned(),
            None => place,
        }
    }

    /// Its files, if it has any.
    pub fn files(&self) -> Option<&FileStore> {
        self.files.as_deref()
    }

    /// A way to read its trees.
    pub fn observer(&self) -> Observer {
        Observer::new(&self.sessions)
    }

    /// Every tree, also those that cannot be read.
    pub async fn trees(&self) -> Result<Vec<TreeId>> {
        match self.files() {
            Some(files) => Ok(upkeep::trees(files).await?),
            None => Ok(listed_trees(&self.observer()).await?),
        }
    }

    /// Checks a tree as deeply as this kind of store allows. `None` if there is no such tree.
    pub async fn verify(&self, tree: &TreeId) -> homing_runtime::Result<Option<Report>> {
        match self.files() {
            Some(files) => upkeep::verify(files, tree).await,
            None => upkeep::verify_events(&self.sessions, tree).await,
        }
    }
}

async fn listed_trees(observer: &Observer) -> homing_runtime::Result<Vec<TreeId>> {
    let mut trees = Vec::new();
    let mut cursor = None;
    loop {
        let page = observer.list(cursor.as_deref(), PAGE).await?;
        trees.extend(page.trees.iter().map(|tree| TreeId::of(&tree.root)));
        let Some(next) = page.next else { return Ok(trees) };
        cursor = Some(next);
    }
}
