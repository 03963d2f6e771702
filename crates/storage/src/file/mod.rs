//! The file store. `docs/internals/storage.md` has its format and the argument for why it survives crashes.

mod cursor;
mod feed;
mod folder;
mod list;
mod mail;
mod marks;
mod open;
mod owner;
mod position;
mod salvage;
mod times;
pub mod upkeep;
mod watch;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, path};

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::TreeId;

use self::cursor::Cursor;
use self::feed::FileFeed;
use self::folder::{FOLDERS, Folder, found, journal_path};
use self::open::Open;
use self::owner::{Owner, Taken};
use crate::disk::{Disk, Mode};
use crate::feed::{FeedStore, HeldPosition};
use crate::os::OsDisk;
use crate::store::sealed::Sealed;
use crate::{Backend, Bookmark, Listed, Reader, Result, SessionStore, StoreError, Take, Watch};

/// Keeps trees in a folder on a local disk, which several processes may share.
///
/// Clones use the same folder.
#[derive(Clone)]
pub struct FileStore(Folder);

impl FileStore {
    /// Opens the store in a folder. A missing folder is made, private to the user.
    ///
    /// Fails if the folder cannot be written.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let advice = "make that folder writable, or choose another store";
        Self::on_os(path.as_ref(), advice, |disk| {
            disk.make_root()?;
            lay_out(disk)?;
            FOLDERS.iter().try_for_each(|folder| disk.check_writable(folder))
        })
        .await
    }

    /// Opens the store in order to look at it. Nothing is made, the folder may be read-only, and a
    /// missing folder reads as an empty store.
    pub async fn open_existing(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let advice = "make that folder readable, or choose another store";
        let readable = |disk: &OsDisk| found(disk.names(".", &mut |_| false)).map(drop);
        let mut store = Self::on_os(path.as_ref(), advice, readable).await?;
        store.0.may_be_missing = true;
        Ok(store)
    }

    #[cfg(feature = "sim")]
    pub(crate) async fn on(disk: Arc<dyn Disk>, place: &str) -> Result<Self> {
        let folder = Folder::new(disk, place);
        folder.run(|folder| lay_out(&*folder.disk).map_err(folder.failed("set up", "."))).await?;
        Ok(Self(folder))
    }

    async fn on_os(
        path: &Path,
        advice: &'static str,
        prepare: fn(&OsDisk) -> io::Result<()>,
    ) -> Result<Self> {
        let unusable = move |place: String, error: io::Error| {
            let cause = match error.kind() {
                ErrorKind::AlreadyExists | ErrorKind::NotADirectory => "it is not a folder".into(),
                _ => error.to_string(),
            };
            StoreError::Unusable { place, cause, advice }
        };
        let root = path::absolute(path).map_err(|error| unusable(format!("{path:?}"), error))?;
        let place = root.display().to_string();
        let disk = Arc::new(OsDisk::new(root));
        let folder = Folder::new(disk.clone(), &place);
        folder.run(move |_| prepare(&disk).map_err(|error| unusable(place, error))).await?;
        Ok(Self(folder))
    }
}

/// Makes the store's own folders, durably, also if an earlier process died while doing so.
fn lay_out(disk: &dyn Disk) -> io::Result<()> {
    for folder in FOLDERS {
        match disk.make_folder(folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made?,
        }
    }
    disk.sync_folder(".")
}

impl fmt::Debug for FileStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FileStore").field(&self.0.root).finish()
    }
}

impl Sealed for FileStore {}

impl SessionStore for FileStore {
    fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(self.0.new_handle())
    }
}

#[async_trait]
impl Backend for Folder {
    fn location(&self) -> String {
        self.root.to_string()
    }

    async fn check(&self) -> Result<()> {
        self.run(Folder::check_present).await
    }

    async fn take(&self, tree: &TreeId, create: bool) -> Result<Take> {
        let tree = tree.clone();
        let take = move |folder: &Folder| {
            let taken = Owner::take(folder, &tree, create);
            if matches!(taken, Ok(Taken::Missing) | Err(_)) {
                folder.check_present()?;
            }
            taken
        };
        Ok(match self.run(take).await? {
            Taken::Owned(owner) => Take::Owned(Box::new(Open::new(self, *owner))),
            Taken::Busy => Take::Busy,
            Taken::Missing => Take::Missing,
        })
    }

    async fn read(&self, tree: &TreeId) -> Result<Option<Box<dyn Reader>>> {
        let tree = tree.clone();
        let follow = move |folder: &Folder| match Cursor::follow(folder, &tree)? {
            Some(cursor) => Ok(Some(cursor)),
            None => folder.check_present().map(|()| None),
        };
        let cursor = self.run(follow).await?;
        Ok(cursor.map(|cursor| Box::new(Open::new(self, cursor)) as _))
    }

    async fn read_from(
        &self,
        tree: &TreeId,
        bookmark: &Bookmark,
    ) -> Result<Option<Box<dyn Reader>>> {
        let Some(place) = bookmark.place() else { return Ok(None) };
        let tree = tree.clone();
        let cursor = self.run(move |folder| Cursor::resume(folder, &tree, &place)).await?;
        Ok(cursor.map(|cursor| Box::new(Open::new(self, cursor)) as _))
    }

    async fn is_owned(&self, tree: &TreeId) -> Result<bool> {
        let path = journal_path(tree);
        self.run(move |folder| match folder.open(&path, Mode::Read)? {
            Some(file) => file.is_owned().map_err(folder.failed("check the lock on", &path)),
            None => Ok(false),
        })
        .await
    }

    async fn post(&self, tree: &TreeId, body: Bytes) -> Result<bool> {
        let tree = tree.clone();
        self.run(move |folder| mail::post(folder, &tree, body)).await
    }

    async fn has_mail(&self, tree: &TreeId) -> Result<bool> {
        let tree = tree.clone();
        self.run(move |folder| mail::waits(folder, &tree)).await
    }

    async fn unfinished(&self) -> Result<Vec<TreeId>> {
        self.run(list::unfinished).await
    }

    async fn list(&self, after: Option<&Listed>, limit: usize) -> Result<Vec<Listed>> {
        let after = after.cloned();
        self.run(move |folder| list::page(folder, after.as_ref(), limit)).await
    }

    async fn watch(&self) -> Result<Box<dyn Watch>> {
        self.run(|folder| Ok(watch::start(folder))).await
    }

    async fn feed(&self) -> Result<Box<dyn FeedStore>> {
        Ok(Box::new(FileFeed::new(self)))
    }

    async fn take_position(&self, name: &str) -> Result<Option<Box<dyn HeldPosition>>> {
        let name = name.to_owned();
        self.run(move |folder| position::take(folder, &name)).await
    }
}
