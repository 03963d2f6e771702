//! What the state folder notes about trees: chat bookmarks, and lines in the index of reuse.
//!
//! All of it is a cache, so a failure to keep or remove a note is not reported. A copy of a store
//! has the same trees and incarnations as the original, so each note records the store that made it,
//! and deleting a copy's tree leaves the original's notes.

use std::path::{Path, PathBuf};
use std::{fs, io};

use homing_domain::sha256;

use crate::reuse_index::{REUSE_FOLDER, remove_from_index};
use crate::{Paths, Store};

/// Starts the name of the file by which a store claims a tree's bookmarks. No session id does.
const CLAIM: &str = ".store-";

/// The notes of one store.
#[derive(Clone, Debug)]
pub(crate) struct Notes {
    state: PathBuf,
    store_key: String,
}

impl Notes {
    pub(crate) fn new(paths: &Paths, store: &Store) -> Self {
        Self { state: paths.state.clone(), store_key: sha256(store.name())[..24].to_owned() }
    }

    /// Records which file of the index has a line for the tree, so that deletion need not search.
    pub(crate) fn record_indexed(&self, incarnation: &str, index_file: &Path) -> io::Result<()> {
        let pointer = self.index_pointer(incarnation);
        fs::create_dir_all(pointer.with_file_name(""))?;
        fs::write(pointer, index_file.file_name().unwrap_or_default().as_encoded_bytes())
    }

    /// Removes the notes about a deleted tree.
    pub(crate) async fn forget(&self, incarnation: &str) {
        let notes = self.clone();
        let incarnation = incarnation.to_owned();
        let remove = move || {
            let _ = notes.remove_from_index(&incarnation);
            let _ = notes.remove_bookmarks(&incarnation);
        };
        let _ = tokio::task::spawn_blocking(remove).await;
    }

    fn remove_from_index(&self, incarnation: &str) -> io::Result<()> {
        let pointer = self.index_pointer(incarnation);
        let index_file = self.state.join(REUSE_FOLDER).join(fs::read_to_string(&pointer)?);
        remove_from_index(&index_file, incarnation)?;
        fs::remove_file(pointer)
    }

    fn remove_bookmarks(&self, incarnation: &str) -> io::Result<()> {
        let folder = self.bookmarks(incarnation);
        let _ = fs::remove_file(folder.join(self.claim()));
        for file in fs::read_dir(&folder)? {
            if file?.file_name().to_string_lossy().starts_with(CLAIM) {
                return Ok(());
            }
        }
        fs::remove_dir_all(folder)
    }

    fn index_pointer(&self, incarnation: &str) -> PathBuf {
        let name = format!("{incarnation}-{}", self.store_key);
        self.state.join(REUSE_FOLDER).join("trees").join(name)
    }

    pub(crate) fn bookmarks(&self, incarnation: &str) -> PathBuf {
        self.state.join("chats").join(incarnation)
    }

    pub(crate) fn claim(&self) -> String {
        format!("{CLAIM}{}", self.store_key)
    }
}
