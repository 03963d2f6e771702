//! What a session has seen of each file, so that it does not overwrite what it has not.
//!
//! The records are in the state folder, since a read and its write may be in different runs and
//! processes. They are not synced: a read would cost twice as much, and a torn record only makes
//! the model read again.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use homing_agent::tool::{Caller, ToolError};
use homing_domain::sha256;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result, for_model, lock};
use crate::{Tools, state};

const ALL_LINES: Range<usize> = 1..usize::MAX;

/// What one read showed of a file.
pub(crate) struct Shown {
    pub(crate) path: PathBuf,
    /// Of the whole file.
    pub(crate) hash: String,
    /// The lines that were shown whole. What lies past the file's end counts as shown with it.
    pub(crate) lines: Vec<Range<usize>>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// Of the content that the session last read or wrote.
    hash: String,
    was_read: bool,
    /// The lines of that content that it has not seen, in order.
    unseen: Vec<Range<usize>>,
}

impl Record {
    fn unseen(hash: String) -> Self {
        Self { hash, was_read: true, unseen: vec![ALL_LINES] }
    }

    fn mark_seen(&mut self, seen: &Range<usize>) {
        let around = |unseen: &Range<usize>| {
            [unseen.start..unseen.end.min(seen.start), unseen.start.max(seen.end)..unseen.end]
        };
        self.unseen = self.unseen.iter().flat_map(around).filter(|it| !it.is_empty()).collect();
    }
}

#[derive(Debug, thiserror::Error)]
enum OverwriteError<'a> {
    #[error(
        "{} was not written: it has changed since you last saw it, by someone else's hand or by a command. Read it again with read_file, and keep that change",
        .0.display()
    )]
    Changed(&'a Path),
    #[error(
        "{} was not written: you have seen only part of it, and the rest would be lost. Use edit_file, or first read on from line {line}. If read_file cuts that line, only edit_file can change the file",
        .path.display()
    )]
    PartlySeen { path: &'a Path, line: usize },
}

/// One session's records.
pub(crate) struct Seen {
    folder: PathBuf,
    /// Reads overlap, and two pages of one file share a record.
    updating: Mutex<()>,
}

impl Seen {
    pub(crate) fn of(tools: &Tools, caller: &Caller) -> Self {
        let all = tools.0.state.tree(&caller.incarnation).join("seen");
        Self { folder: all.join(state::key(&[caller.session.as_str()])), updating: Mutex::new(()) }
    }

    fn file(&self, path: &Path) -> PathBuf {
        self.folder.join(state::key(&[&path.to_string_lossy()]))
    }

    fn load(&self, path: &Path) -> Result<Option<Record>> {
        let file = self.file(path);
        let bytes = state::optional(fs::read(&file)).state_cannot("read", &file)?;
        let torn = |_| Record::unseen(String::new());
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes).unwrap_or_else(torn)))
    }

    fn store(&self, path: &Path, record: &Record) -> Result<()> {
        let file = self.file(path);
        let write = || {
            state::make_parents(&file)?;
            fs::write(&file, serde_json::to_vec(record)?)
        };
        write().state_cannot("write", &file)
    }

    pub(crate) fn record_read(&self, shown: Shown) -> Result<()> {
        let _updating = lock(&self.updating);
        let mut record = match self.load(&shown.path)? {
            Some(record) if record.hash == shown.hash => Record { was_read: true, ..record },
            _ => Record::unseen(shown.hash),
        };
        for lines in &shown.lines {
            record.mark_seen(lines);
        }
        self.store(&shown.path, &record)
    }

    /// Refuses to replace all of a file that holds something that the session has not seen. One that
    /// it has never looked at, it means to replace whatever it holds.
    pub(crate) fn check_overwrite(
        &self,
        path: &Path,
        before: &[u8],
        after: &[u8],
    ) -> Result<(), ToolError> {
        let _updating = lock(&self.updating);
        let Some(record) = self.load(path)? else { return Ok(()) };
        if record.hash != sha256(before) {
            // Where the session has only ever written the file, it is enough that no text is lost.
            let is_harmless = !record.was_read && memmem::find(after, before).is_some();
            return if is_harmless {
                Ok(())
            } else {
                Err(for_model(OverwriteError::Changed(path)))
            };
        }
        match record.unseen.first() {
            Some(lines) => Err(for_model(OverwriteError::PartlySeen { path, line: lines.start })),
            None => Ok(()),
        }
    }

    /// The session knows all of a file that it wrote whole.
    pub(crate) fn record_overwrite(&self, path: &Path, after: &[u8]) -> Result<()> {
        let _updating = lock(&self.updating);
        let was_read = self.load(path)?.is_some_and(|record| record.was_read);
        self.store(path, &Record { hash: sha256(after), was_read, unseen: Vec::new() })
    }

    /// Follows the session's own edit, and says whether the file had changed before it. If so the
    /// record stays behind, since the session has still not seen that change.
    pub(crate) fn record_edit(&self, path: &Path, before: &[u8], after: &[u8]) -> Result<bool> {
        let _updating = lock(&self.updating);
        let Some(record) = self.load(path)? else { return Ok(false) };
        if record.hash != sha256(before) {
            return Ok(true);
        }
        let hash = sha256(after);
        let record = match record.unseen.is_empty() {
            true => Record { hash, ..record },
            // The edit may have moved the lines.
            false => Record::unseen(hash),
        };
        self.store(path, &record).map(|()| false)
    }
}
