//! The workspace lock: shared by writers in every process, and exclusive for a rewind.

use std::sync::Arc;

use super::file_lock::{FileLock, open_lock_file};
use super::rewind;
use crate::error::{Context, blocking, lock};
use crate::{Error, Tools};

/// While one exists, in any process, the workspace cannot be rewound.
#[derive(Clone, Debug)]
pub struct Writer {
    _lock: Arc<FileLock>,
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
            let file = open_lock_file(&path).state_cannot("open", &path)?;
            file.lock_shared().state_cannot("lock", &path)?;
            let held = Arc::new(FileLock(file));
            rewind::finish(&tools)?;
            *shared = Arc::downgrade(&held);
            Ok(Writer { _lock: held })
        })
        .await
    }
}
