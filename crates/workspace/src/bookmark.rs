//! How much of a conversation its user has seen.

use std::fs;
use std::path::PathBuf;

use homing_runtime::{SessionId, Snapshot};

use crate::Workspace;

/// The cursor of the last event that a user was shown. Losing it only shows some again, so no
/// failure to keep it is reported.
#[derive(Debug)]
pub struct Bookmark(PathBuf);

impl Workspace {
    /// The bookmark of a conversation with this session.
    pub fn bookmark(&self, tree: &Snapshot, session: &SessionId) -> Bookmark {
        let folder = self.setup.paths.state.join("chats").join(tree.incarnation());
        let _ = fs::create_dir_all(&folder);
        Bookmark(folder.join(session.as_str()))
    }
}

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
