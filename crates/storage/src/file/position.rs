//! The sinks' positions in the feed: for each a file, and a lock beside it that is never replaced.

use std::io::ErrorKind;
use std::sync::Arc;

use async_trait::async_trait;

use super::folder::Folder;
use crate::Result;
use crate::disk::{File, Lock, Mode};
use crate::feed::HeldPosition;

const FOLDER: &str = "notified";

struct FilePosition {
    folder: Folder,
    path: String,
    saved: Option<String>,
    /// Shared with a save under way, which goes on if its caller leaves.
    lock: Arc<Box<dyn File>>,
}

pub(super) fn take(folder: &Folder, name: &str) -> Result<Option<Box<dyn HeldPosition>>> {
    match folder.disk.make_folder(FOLDER) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        made => made.map_err(folder.failed("make", FOLDER))?,
    }
    let path = format!("{FOLDER}/{name}");
    let lock_path = format!("{path}.lock");
    let mut lock = folder.create(&lock_path)?;
    if !lock.try_lock(Lock::Exclusive).map_err(folder.failed("lock", &lock_path))? {
        return Ok(None);
    }
    let saved = match folder.open(&path, Mode::Read)? {
        Some(file) => {
            let bytes = file.stamp().and_then(|stamp| file.read(0, stamp.len as usize));
            String::from_utf8(bytes.map_err(folder.failed("read", &path))?).ok()
        }
        None => {
            // Whoever made the folder may have died before it was durable.
            folder.sync(".")?;
            None
        }
    };
    Ok(Some(Box::new(FilePosition { folder: folder.clone(), path, saved, lock: Arc::new(lock) })))
}

#[async_trait]
impl HeldPosition for FilePosition {
    fn saved(&self) -> Option<&str> {
        self.saved.as_deref()
    }

    async fn save(&mut self, position: String) -> Result<bool> {
        let path = self.path.clone();
        let lock = self.lock.clone();
        let replace = move |folder: &Folder| {
            let _lock = lock;
            let draft = format!("{path}.new");
            folder.remove(&draft)?;
            folder.write_new(&draft, position.as_bytes())?;
            folder.rename(&draft, &path)?;
            folder.sync(FOLDER)
        };
        self.folder.run(replace).await.map(|()| true)
    }

    async fn release(self: Box<Self>) {}
}
