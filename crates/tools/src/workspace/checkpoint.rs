//! A tree's log of edits. Each is durable, with the file's content before and after, before it is made.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use homing_domain::SessionId;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::files::{Content, Losses, Root};
use crate::{Tools, state};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Edit(Edit),
    Unrecorded(Unrecorded),
    /// The ids of edits that were rewound, or failed.
    Undone(Vec<String>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Edit {
    pub(super) id: String,
    pub(super) turn: u64,
    pub(super) session: SessionId,
    workspace: String,
    pub(super) path: PathBuf,
    /// Hashes of the content. `None` is no file.
    pub(super) before: Option<String>,
    pub(super) after: String,
    /// The file's mode before.
    pub(super) mode: Option<u32>,
    /// How many folders were made for it.
    pub(super) folders: usize,
}

/// A call that may have changed files in ways that the log does not know.
#[derive(Serialize, Deserialize)]
struct Unrecorded {
    turn: u64,
    session: SessionId,
    what: String,
}

/// What the log holds for a session and its descendants.
pub(super) struct History {
    /// Those not undone, in the order in which they were made.
    pub(super) edits: Vec<Edit>,
    /// Sentences for the user.
    pub(super) unrecorded: Vec<String>,
}

pub(crate) struct Log(PathBuf);

impl Log {
    pub(crate) fn of(tools: &Tools, incarnation: &str) -> Self {
        Self(tools.0.state.tree(incarnation))
    }

    fn file(&self) -> PathBuf {
        self.0.join("edits.jsonl")
    }

    fn append(&self, line: &Line) -> Result<()> {
        let path = self.file();
        let append = || -> io::Result<()> {
            state::make_parents(&path)?;
            let mut file = File::options().append(true).create(true).open(&path)?;
            // One write, so that runs do not interleave; the leading newline ends a torn line.
            file.write_all(format!("\n{}", serde_json::to_string(line)?).as_bytes())?;
            file.sync_data()?;
            state::sync_parent(&path)
        };
        append().state_cannot("write a checkpoint to", &path)
    }

    /// Stores a file's content, unless it is stored already, and gives its hash.
    pub(crate) fn keep(&self, bytes: &[u8]) -> Result<String> {
        let hash = homing_domain::sha256(bytes);
        let path = self.0.join("contents").join(&hash);
        if !path.exists() {
            state::write(&path, bytes).state_cannot("write a checkpoint to", &path)?;
        }
        Ok(hash)
    }

    pub(super) fn content(&self, hash: &str) -> Result<Vec<u8>> {
        let path = self.0.join("contents").join(hash);
        match fs::read(&path).state_cannot("read the checkpoint", &path)? {
            bytes if homing_domain::sha256(&bytes) == hash => Ok(bytes),
            _ => Err(Error::DamagedCheckpoint(path)),
        }
    }

    /// Logs an edit and makes it.
    pub(crate) fn edit(
        &self,
        (session, turn): (&SessionId, u64),
        root: &Root,
        path: &Path,
        staged: &str,
        before: Option<&Content>,
        after: &[u8],
    ) -> Result<Losses> {
        let id = state::unique();
        let mode = before.map(|content| content.mode);
        self.append(&Line::Edit(Edit {
            id: id.clone(),
            turn,
            session: session.clone(),
            workspace: root.path().to_string_lossy().into_owned(),
            path: path.to_owned(),
            before: before.map(|content| self.keep(&content.bytes)).transpose()?,
            after: self.keep(after)?,
            mode,
            folders: root.missing_folders(path),
        }))?;
        let replaced = root.replace(path, staged, after).cannot("write", path);
        // If this note is lost too, a rewind still sees from the file that the edit was not made.
        replaced.inspect_err(|_| drop(self.undone(vec![id])))
    }

    pub(crate) fn unrecorded(&self, session: SessionId, turn: u64, what: String) -> Result<()> {
        self.append(&Line::Unrecorded(Unrecorded { turn, session, what }))
    }

    pub(super) fn undone(&self, ids: Vec<String>) -> Result<()> {
        self.append(&Line::Undone(ids))
    }

    /// What `top` and its descendants did after turn `after`.
    pub(super) fn history(&self, root: &Root, top: &SessionId, after: u64) -> Result<History> {
        let path = self.file();
        let bytes =
            state::optional(fs::read(&path)).state_cannot("read", &path)?.unwrap_or_default();
        let wanted = |session: &SessionId, turn| turn > after && session.is_within(top);
        let mut edits = Vec::new();
        let mut unrecorded = Vec::new();
        let mut undone = HashSet::new();
        // A line that does not parse was torn, so its edit was never made.
        for line in bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice) {
            match line {
                Line::Edit(edit) if edit.workspace != root.path().to_string_lossy() => {
                    return Err(Error::OtherWorkspace(edit.workspace));
                }
                Line::Edit(edit) if wanted(&edit.session, edit.turn) => edits.push(edit),
                Line::Unrecorded(call) if wanted(&call.session, call.turn) => {
                    let sentence = format!("{} used {}", call.session, call.what);
                    if !unrecorded.contains(&sentence) {
                        unrecorded.push(sentence);
                    }
                }
                Line::Undone(ids) => undone.extend(ids),
                Line::Edit(_) | Line::Unrecorded(_) => {}
            }
        }
        edits.retain(|edit| !undone.contains(&edit.id));
        Ok(History { edits, unrecorded })
    }
}
