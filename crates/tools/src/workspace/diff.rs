//! Shows what agents changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use homing_domain::SessionId;
use similar::TextDiff;

use super::checkpoint::{Edit, Log};
use crate::error::{Result, blocking};
use crate::files::TextFile;
use crate::{Tools, text};

/// The changes of a session and its descendants.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diff {
    /// A unified diff, which `git apply` takes.
    pub patch: String,
    /// Each edit in the workspace that has not been rewound, in order.
    pub edits: Vec<EditedFile>,
    /// What may have changed files unseen, such as "audit.fix used shell".
    pub unrecorded: Vec<String>,
}

/// One use of `write_file` or `edit_file`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EditedFile {
    /// The tree's turn.
    pub turn: u64,
    /// Who made the edit.
    pub session: SessionId,
    /// The file, relative to the workspace.
    pub path: PathBuf,
}

impl Tools {
    /// The edits of `session` and its descendants or, if it has a worktree of its own, what its
    /// branch holds. Takes no lock.
    pub async fn diff(&self, incarnation: &str, session: &SessionId) -> Result<Diff> {
        if let Some(patch) = self.branch_patch(incarnation, session).await? {
            return Ok(Diff { patch, ..Diff::default() });
        }
        let log = Log::of(self, incarnation);
        let root = self.0.root.clone();
        let session = session.clone();
        blocking(move || {
            let history = log.history(&root, &session, 0)?;
            let patch = patch(&log, &history.edits)?;
            let edited = |Edit { turn, session, path, .. }| EditedFile { turn, session, path };
            let edits = history.edits.into_iter().map(edited).collect();
            Ok(Diff { patch, edits, unrecorded: history.unrecorded })
        })
        .await
    }
}

fn patch(log: &Log, edits: &[Edit]) -> Result<String> {
    let mut files = BTreeMap::<&Path, Vec<&Edit>>::new();
    for edit in edits {
        files.entry(&edit.path).or_default().push(edit);
    }
    let mut patch = String::new();
    for (path, edits) in files {
        // A break in the chain is somebody else's change, which is not to be shown as the agent's.
        for chain in edits.chunk_by(|a, b| b.before.as_ref() == Some(&a.after)) {
            let before = chain[0].before.as_deref().map(|hash| log.content(hash)).transpose()?;
            let after = log.content(&chain[chain.len() - 1].after)?;
            patch.push_str(&file_patch(path, before.as_deref(), &after));
        }
    }
    Ok(patch)
}

/// A UTF-8 file keeps its mark, without which the patch would not apply.
fn readable(bytes: &[u8]) -> String {
    match TextFile::decode(bytes) {
        Some(file) if file.is_utf16() => text::lossy(&file.text),
        _ => text::lossy(bytes),
    }
}

pub(super) fn file_patch(path: &Path, before: Option<&[u8]>, after: &[u8]) -> String {
    let path = path.display();
    let from = if before.is_some() { format!("a/{path}") } else { "/dev/null".to_owned() };
    let old = readable(before.unwrap_or_default());
    let new = readable(after);
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&old, &new);
    diff.unified_diff().header(&from, &format!("b/{path}")).to_string()
}
