//! The workspace lock: shared by writers in every process, and exclusive for a rewind.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::rewind;
use crate::error::{Context, blocking, lock};
use crate::{Error, Tools, state};

/// A held lock on a file or folder.
#[derive(Debug)]
pub(crate) struct FileLock(File);

impl FileLock {
    pub(super) fn exclusive(file: File) -> io::Result<Self> {
        file.lock().map(|()| Self(file))
    }

    /// `None` if someone has it.
    pub(super) fn try_exclusive(path: &Path) -> Result<Option<Self>, Error> {
        let file = open(path).state_cannot("open", path)?;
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

/// While one exists, in any process, the workspace cannot be rewound.
#[derive(Clone, Debug)]
pub struct Writer {
    _lock: Arc<FileLock>,
}

pub(super) fn open(path: &Path) -> io::Result<File> {
    state::make_parents(path)?;
    File::options().append(true).create(true).open(path)
}

pub(super) fn exclude_writers(tools: &Tools) -> Result<FileLock, Error> {
    FileLock::try_exclusive(&tools.workspace_state().join("writers.lock"))?.ok_or(Error::Busy)
}

impl Tools {
    /// Registers a writer, after any rewind under way or cut short has finished. A run does so by
    /// itself when it first writes; call this to cover a session that is queued or waiting.
    pub async fn register_writer(&self) -> Result<Writer, Error> {
        let tools = self.clone();
        blocking(move || {
            // All writers of this process share one descriptor.
            let mut shared = lock(&tools.0.writers);
            if let Some(held) = shared.upgrade() {
                return Ok(Writer { _lock: held });
            }
            let path = tools.workspace_state().join("writers.lock");
            let file = open(&path).state_cannot("open", &path)?;
            file.lock_shared().state_cannot("lock", &path)?;
            let held = Arc::new(FileLock(file));
            rewind::finish(&tools)?;
            *shared = Arc::downgrade(&held);
            Ok(Writer { _lock: held })
        })
        .await
    }
}
