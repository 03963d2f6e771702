//! How far the merge of a session's branch has come. It is kept in the state folder.

use std::fs;
use std::path::PathBuf;

use homing_domain::SessionId;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result, blocking};
use crate::state;
use crate::workspace::git::Git;

/// `tip` is always the commit that the session's branch was at.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    /// The checkout is about to move to a commit that has passed its check.
    Landing { tip: String, from: String, to: String },
    /// It landed as `commit`, or had nothing to add.
    Merged { tip: String, commit: Option<String> },
    /// It went back to its session, with conflicts in these files.
    HandedBack { tip: String, files: Vec<String> },
}

fn path(git: &Git<'_>, session: &SessionId) -> PathBuf {
    git.tools.0.state.tree(git.incarnation).join("merges").join(state::key(&[session.as_str()]))
}

impl Record {
    pub(super) fn read(git: &Git<'_>, session: &SessionId) -> Result<Option<Self>> {
        let path = path(git, session);
        let read = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        state::optional(read).state_cannot("read", &path)
    }

    pub(super) async fn write(self, git: &Git<'_>, session: &SessionId) -> Result<()> {
        let path = path(git, session);
        let text = serde_json::json!(self).to_string();
        blocking(move || state::write(&path, text.as_bytes()).state_cannot("write", &path)).await
    }

    pub(super) fn remove(git: &Git<'_>, session: &SessionId) -> Result<()> {
        let path = path(git, session);
        state::remove_file(&path).state_cannot("remove", &path)
    }

    /// The commit that landed it.
    pub(super) fn commit(self) -> Option<String> {
        match self {
            Self::Merged { commit, .. } => commit,
            _ => None,
        }
    }
}
