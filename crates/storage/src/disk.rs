//! What the file store asks of a disk, so that the same code runs on a simulated one.
//!
//! Paths are relative to the store's folder, with `/` between their parts. The folder itself is `.`.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use homing_domain::Timestamp;

/// A folder on a disk. Every method may block.
pub(crate) trait Disk: Send + Sync + 'static {
    /// Whether to call this disk on the caller's thread rather than on one that may block.
    fn is_inline(&self) -> bool;

    /// For an inline disk, how long the calls since this was last asked would have taken.
    fn take_delay(&self) -> Duration {
        Duration::ZERO
    }

    fn open(&self, path: &str, mode: Mode) -> io::Result<Box<dyn File>>;

    fn stamp(&self, path: &str) -> io::Result<Stamp>;

    /// Gives a file a second name, which must not exist yet.
    fn link(&self, from: &str, to: &str) -> io::Result<()>;

    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    fn remove(&self, path: &str) -> io::Result<()>;

    fn make_folder(&self, path: &str) -> io::Result<()>;

    /// Fails unless the folder is empty.
    fn remove_folder(&self, path: &str) -> io::Result<()>;

    /// Makes the names in a folder durable.
    fn sync_folder(&self, path: &str) -> io::Result<()>;

    /// Shows `each` the names in a folder, in no order, until it returns `false`.
    fn names(&self, path: &str, each: &mut dyn FnMut(&str) -> bool) -> io::Result<()>;

    /// Reports changes to the names in a folder until the result is dropped.
    fn watch(&self, path: &str, watched: Watched, report: Report) -> io::Result<Box<dyn Send>>;

    /// The time since the Unix epoch, on the clock that stamps files.
    fn now(&self) -> Duration;

    fn random(&self) -> u64;
}

/// An open file. Dropping it gives up its lock.
pub(crate) trait File: Send + Sync {
    fn stamp(&self) -> io::Result<Stamp>;

    /// Reads `len` bytes, or fewer if the file ends first.
    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>>;

    /// On failure, any first part of `bytes` may have been written.
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    fn truncate(&self, len: u64) -> io::Result<()>;

    /// Makes the contents and length durable, though not the name.
    fn sync(&self) -> io::Result<()>;

    /// Says whether the lock was got. Never waits.
    fn try_lock(&mut self, lock: Lock) -> io::Result<bool>;

    /// Whether another open file holds [`Lock::Owner`]. Takes no lock itself.
    fn is_owned(&self) -> io::Result<bool>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Also opens a folder, to lock it.
    Read,
    Write,
    /// Like `Write`, and makes the file if it is missing.
    Create,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lock {
    Shared,
    Exclusive,
    /// Exclusive, and visible to [`File::is_owned`].
    Owner,
}

/// Which file a name stands for, and how it was when looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub id: u64,
    pub len: u64,
    /// Since the Unix epoch.
    pub modified: Duration,
}

impl Stamp {
    pub(crate) fn changed(self) -> Timestamp {
        Timestamp::from_millis(self.modified.as_millis() as u64)
    }
}

pub(crate) type Report = Arc<dyn Fn(Change<'_>) + Send + Sync>;

/// Which changes [`Disk::watch`] has to report. Each report wakes a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Watched {
    NewNames,
    /// Removals too.
    AllNames,
}

/// What [`Disk::watch`] reports.
pub(crate) enum Change<'a> {
    Created(&'a str),
    Renamed(&'a str),
    Removed(&'a str),
    /// Some changes were not reported.
    Overflowed,
    /// Later changes may not be reported.
    Broken,
}
