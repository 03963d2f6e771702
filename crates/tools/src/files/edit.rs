//! `edit_file`.

use homing_agent::tool::{Access, ToolError};
use memchr::{memchr, memmem};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Change, TextFile, check_size, mostly_crlf, stand_ins};
use crate::built_in::BuiltIn;
use crate::error::for_model;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EditFile {
    /// Relative to the workspace
    path: String,
    /// The exact text to replace, without line numbers
    old: String,
    /// What replaces it
    new: String,
    /// Replace every occurrence
    #[serde(default)]
    replace_all: bool,
}

impl BuiltIn for EditFile {
    const NAME: &str = "edit_file";
    const ACCESS: Access = Access::Write;
    const DESCRIPTION: &str =
        "Replace text in a file. `old` must occur exactly once, unless `replace_all` is set.";
}

#[derive(Debug, thiserror::Error)]
enum EditError<'a> {
    #[error("{0} does not exist: use write_file")]
    Missing(&'a str),
    #[error("{0} is a binary file, and edit_file changes only text")]
    Binary(&'a str),
    #[error("{0} is not valid UTF-16, so an edit would change other parts of it too")]
    MalformedUtf16(&'a str),
    #[error(
        "{0} is not UTF-8, and its encoding is not known: add only ASCII to it, or convert it first"
    )]
    UnknownEncoding(&'a str),
    #[error("`old` is empty: give the text to replace, or use write_file")]
    EmptyOld,
    #[error("`old` and `new` are the same, so nothing would change")]
    NoChange,
    #[error(
        "`old` does not occur in {0}: read the file again, and copy the text with its white space and without line numbers"
    )]
    NotFound(&'a str),
    #[error(
        "`old` occurs {count} times in {path}: include more of the text around it, or set `replace_all`"
    )]
    Ambiguous { path: &'a str, count: usize },
}

/// A file with LF for each CRLF, which is how a model saw it.
struct Unified {
    bytes: Vec<u8>,
    /// Where in `bytes` an LF stands for a CRLF.
    shortened: Vec<usize>,
}

impl Unified {
    fn new(original: &[u8]) -> Self {
        let mut bytes = Vec::new();
        let mut shortened = Vec::new();
        let mut from = 0;
        for at in memmem::find_iter(original, b"\r\n") {
            bytes.extend(&original[from..at]);
            shortened.push(bytes.len());
            from = at + 1;
        }
        bytes.extend(&original[from..]);
        Self { bytes, shortened }
    }

    fn original_offset(&self, offset: usize) -> usize {
        offset + self.shortened.partition_point(|at| *at < offset)
    }

    /// Whether the line at `offset` ends in CRLF, if it ends.
    fn is_crlf_at(&self, offset: usize) -> Option<bool> {
        let end = offset + memchr(b'\n', &self.bytes[offset..])?;
        Some(self.shortened.binary_search(&end).is_ok())
    }
}

impl EditFile {
    /// Refuses an edit that would leave the file with a stand-in, or in two encodings.
    fn check_encoding(&self, file: &TextFile<'_>) -> Result<(), ToolError> {
        if !file.is_exact() {
            return Err(for_model(EditError::MalformedUtf16(&self.path)));
        }
        // A stand-in that is in `old` too gets past this, but then `old` does not occur.
        stand_ins::check(&self.path, file, self.old.as_bytes(), self.new.as_bytes())?;
        let adds_non_ascii = self.old.is_ascii() && !self.new.is_ascii();
        if adds_non_ascii && file.is_malformed && !file.has_mark() {
            return Err(for_model(EditError::UnknownEncoding(&self.path)));
        }
        Ok(())
    }

    fn find(&self, file: &[u8], old: &str) -> Result<Vec<usize>, EditError<'_>> {
        let found: Vec<_> = memmem::find_iter(file, old).collect();
        let first = found.first().ok_or(EditError::NotFound(&self.path))?;
        // Searching again also finds an occurrence that overlaps the first.
        if !self.replace_all && memmem::find(&file[first + 1..], old.as_bytes()).is_some() {
            return Err(EditError::Ambiguous { path: &self.path, count: found.len().max(2) });
        }
        Ok(found)
    }
}

impl Change for EditFile {
    const OVERWRITES: bool = false;

    fn path(&self) -> &str {
        &self.path
    }

    fn apply(&self, before: Option<&[u8]>) -> Result<(Vec<u8>, String), ToolError> {
        let path = &self.path;
        let before = before.ok_or_else(|| for_model(EditError::Missing(path)))?;
        let stored = TextFile::decode(before).ok_or_else(|| for_model(EditError::Binary(path)))?;
        let before = &stored.text[..];
        let old = self.old.replace("\r\n", "\n");
        let new = self.new.replace("\r\n", "\n");
        if old.is_empty() {
            return Err(for_model(EditError::EmptyOld));
        }
        if old == new {
            return Err(for_model(EditError::NoChange));
        }
        self.check_encoding(&stored)?;
        let file = Unified::new(before);
        let found = self.find(&file.bytes, &old).map_err(|error| {
            // If `old` holds a stand-in, reading the file again would not help.
            let is_missing = matches!(error, EditError::NotFound(_));
            match stand_ins::check(path, &stored, before, old.as_bytes()) {
                Err(stand_in) if is_missing => stand_in,
                _ => for_model(error),
            }
        })?;
        let new_crlf = new.replace('\n', "\r\n");
        let usual = mostly_crlf(before);
        let mut after = Vec::new();
        let mut from = 0;
        for &at in &found {
            let crlf = new != new_crlf && file.is_crlf_at(at).unwrap_or(usual);
            after.extend(&before[from..file.original_offset(at)]);
            after.extend(if crlf { new_crlf.as_bytes() } else { new.as_bytes() });
            from = file.original_offset(at + old.len());
            check_size(after.len())?;
        }
        after.extend(&before[from..]);
        let after = stored.encode(&after);
        check_size(after.len())?;
        let places = if found.len() == 1 { "place" } else { "places" };
        Ok((after, format!("Edited {path} in {} {places}.", found.len())))
    }
}
