//! An advisory lock on a file, which holds between the processes of one host.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use crate::error::Context;
use crate::{Error, state};

/// A held lock on a file or folder.
#[derive(Debug)]
pub(crate) struct FileLock(pub(super) File);

impl FileLock {
    pub(super) fn exclusive(file: File) -> io::Result<Self> {
        file.lock().map(|()| Self(file))
    }

    /// `None` if someone has it.
    pub(super) fn try_exclusive(path: &Path) -> Result<Option<Self>, Error> {
        let file = open_lock_file(path).state_cannot("open", path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).state_cannot("lock", path),
        }
    }
}

impl Drop for FileLock {
    /// Closing is not enough: a child between fork and exec shares the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

pub(super) fn open_lock_file(path: &Path) -> io::Result<File> {
    state::make_parents(path)?;
    File::options().append(true).create(true).open(path)
}
