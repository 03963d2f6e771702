//! How far a chat has been shown.

use std::fs;
use std::path::PathBuf;

use homing_runtime::{SessionId, Snapshot};

use crate::Runtime;

/// The cursor of the last event of a conversation that its user was shown. Losing it only shows
/// some again.
#[derive(Debug)]
pub struct Bookmark(PathBuf);

impl Bookmark {
    /// The cursor, if the user has been here before.
    pub fn cursor(&self) -> Option<String> {
        fs::read_to_string(&self.0).ok().filter(|cursor| !cursor.is_empty())
    }

    /// Moves it.
    pub fn set(&self, cursor: &str) {
        let _ = fs::write(&self.0, cursor);
    }
}

impl Runtime {
    /// The bookmark of a conversation with this session.
    pub fn bookmark(&self, tree: &Snapshot, session: &SessionId) -> Bookmark {
        let folder = self.notes.bookmarks(&tree.incarnation());
        let _ = fs::create_dir_all(&folder);
        let _ = fs::write(folder.join(self.notes.claim()), "");
        Bookmark(folder.join(session.as_str()))
    }
}
