//! The store's folder: its layout, and disk calls whose errors name the place.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use homing_domain::TreeId;

use crate::disk::{Disk, File, Lock, Mode, Stamp};
use crate::{Result, StoreError};

pub(super) const TREES: &str = "trees";
pub(super) const ACTIVE: &str = "active";
pub(super) const MAIL: &str = "mail";
pub(super) const ASIDE: &str = "aside";
pub(super) const FOLDERS: [&str; 4] = [TREES, ACTIVE, MAIL, ASIDE];
/// How a journal's name ends.
pub(super) const JOURNAL: &str = ".jsonl";

/// A lock that is waited for is held for only a few calls. A holder this slow is frozen.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn journal_path(tree: &TreeId) -> String {
    format!("{TREES}/{tree}{JOURNAL}")
}

/// One handle on a store.
#[derive(Clone)]
pub(super) struct Folder {
    pub disk: Arc<dyn Disk>,
    pub root: Arc<str>,
    /// Tells this handle's hints from those of others.
    pub handle: u64,
    /// Whether a missing folder reads as an empty store, rather than as one that was deleted.
    pub may_be_missing: bool,
    last_name: Arc<AtomicU64>,
}

impl Folder {
    pub(super) fn new(disk: Arc<dyn Disk>, root: &str) -> Self {
        Self {
            disk,
            root: root.into(),
            handle: 0,
            may_be_missing: false,
            last_name: Arc::default(),
        }
    }

    pub(super) fn new_handle(&self) -> Self {
        Self { handle: self.disk.random(), ..self.clone() }
    }

    /// Does one whole operation where it may block. Once begun it finishes, awaited or not.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.disk.is_inline() {
            self.give_way().await;
            let result = work(self);
            let delay = self.disk.take_delay();
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            self.give_way().await;
            return result;
        }
        let folder = self.clone();
        match tokio::task::spawn_blocking(move || work(&folder)).await {
            Ok(result) => result,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(error) => Err(self.failed("use", ".")(io::Error::other(error))),
        }
    }

    /// Lets other tasks run for a seeded while, as they would during real I/O.
    async fn give_way(&self) {
        for _ in 0..=self.disk.random() % 3 {
            tokio::task::yield_now().await;
        }
    }

    pub(super) fn place(&self, path: &str) -> String {
        format!("{}/{path}", self.root)
    }

    pub(super) fn failed(
        &self,
        action: &'static str,
        path: &str,
    ) -> impl FnOnce(io::Error) -> StoreError {
        move |source| StoreError::Io { action, place: self.place(path), source }
    }

    /// Fails if a folder with work in it has gone since the store was opened. People may tidy away
    /// what was set aside.
    pub(super) fn check_present(&self) -> Result<()> {
        if self.may_be_missing {
            return Ok(());
        }
        for folder in [TREES, ACTIVE, MAIL] {
            if !self.exists(folder)? {
                return Err(self.gone(folder));
            }
        }
        Ok(())
    }

    pub(super) fn gone(&self, path: &str) -> StoreError {
        StoreError::Unusable {
            place: self.root.to_string(),
            cause: format!("it, or its {path}, was deleted or moved while in use"),
            advice: "put it back and resume, or start the work again",
        }
    }

    /// A name that is never used again, and sorts by age.
    pub(super) fn unique_name(&self) -> String {
        let now = self.disk.now().as_nanos() as u64;
        let next = |last: u64| now.max(last + 1);
        let last = self.last_name.update(Ordering::Relaxed, Ordering::Relaxed, next);
        format!("{:020}-{:016x}", next(last), self.disk.random())
    }

    /// When the unique part of a name such as `<tree>.<unique>.tmp` was made.
    pub(super) fn time_in_name(name: &str) -> Option<Duration> {
        name.split('.').nth(1)?.split_once('-')?.0.parse().ok().map(Duration::from_nanos)
    }

    pub(super) fn open(&self, path: &str, mode: Mode) -> Result<Option<Box<dyn File>>> {
        found(self.disk.open(path, mode)).map_err(self.failed("open", path))
    }

    pub(super) fn create(&self, path: &str) -> Result<Box<dyn File>> {
        self.disk.open(path, Mode::Create).map_err(self.failed("create", path))
    }

    /// Opens a file or folder, and waits for its lock.
    pub(super) fn wait_for_lock(
        &self,
        path: &str,
        mode: Mode,
        lock: Lock,
    ) -> Result<Box<dyn File>> {
        let acquire = || {
            let mut file = self.disk.open(path, mode)?;
            let start = Instant::now();
            while !file.try_lock(lock)? {
                if start.elapsed() > LOCK_PATIENCE {
                    let cause = "a stopped process holds the lock";
                    return Err(io::Error::new(ErrorKind::TimedOut, cause));
                }
                std::thread::sleep(Duration::from_micros(100));
            }
            Ok(file)
        };
        acquire().map_err(self.failed("lock", path))
    }

    /// Writes a file with a new name and syncs it, or leaves nothing.
    pub(super) fn write_new(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let file = self.create(path)?;
        let written = file.write(0, bytes).and_then(|()| file.sync());
        if written.is_err() {
            let _ = self.disk.remove(path);
        }
        written.map_err(self.failed("write", path))
    }

    pub(super) fn stamp(&self, path: &str) -> Result<Option<Stamp>> {
        found(self.disk.stamp(path)).map_err(self.failed("look at", path))
    }

    pub(super) fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.stamp(path)?.is_some())
    }

    /// Removes a file if it is there.
    pub(super) fn remove(&self, path: &str) -> Result<()> {
        found(self.disk.remove(path)).map(drop).map_err(self.failed("remove", path))
    }

    pub(super) fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.disk.rename(from, to).map_err(self.failed("move", from))
    }

    pub(super) fn sync(&self, folder: &str) -> Result<()> {
        self.disk.sync_folder(folder).map_err(self.failed("sync", folder))
    }

    /// Makes sure that a name exists. Its contents mean nothing: a link is only the cheapest file.
    pub(super) fn touch(&self, path: &str, tree: &TreeId) -> Result<()> {
        match self.disk.link(&journal_path(tree), path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => self.create(path).map(drop),
            _ => Ok(()),
        }
    }

    /// See [`Disk::names`]. A missing folder is empty.
    pub(super) fn visit(&self, folder: &str, mut each: impl FnMut(&str) -> bool) -> Result<()> {
        found(self.disk.names(folder, &mut each)).map(drop).map_err(self.failed("list", folder))
    }

    /// The names in a folder that `pick` accepts, sorted.
    pub(super) fn names<T: Ord>(
        &self,
        folder: &str,
        mut pick: impl FnMut(&str) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut picked = Vec::new();
        self.visit(folder, |name| {
            picked.extend(pick(name));
            true
        })?;
        picked.sort_unstable();
        Ok(picked)
    }

    /// A new path at which to keep something of a tree's that cannot be used.
    pub(super) fn aside_path(&self, tree: &TreeId, kind: &str) -> String {
        format!("{ASIDE}/{tree}.{}.{kind}", self.unique_name())
    }
}

pub(super) fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
