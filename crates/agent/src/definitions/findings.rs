//! What loading has to say about the files that it met.

use std::fmt;
use std::path::{Path, PathBuf};

/// Something that was passed over or not understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// The file, or the first of several.
    pub file: PathBuf,
    /// What happened.
    pub message: String,
    /// Whether the whole file was left out.
    pub skipped: bool,
}

impl Warning {
    pub(super) fn new(file: &Path, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), message: message.to_string(), skipped: false }
    }

    pub(super) fn skipped(file: &Path, why: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), message: format!("skipped: {why}"), skipped: true }
    }

    pub(super) fn of_walk(root: &Path, error: &walkdir::Error) -> Option<Self> {
        // An error with no cause is a loop of links, and whatever that leads to has been read.
        Some(Self::skipped(error.path().unwrap_or(root), error.io_error()?))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.file.display(), self.message)
    }
}

/// Something that is in good order, and has no effect in Homing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unused {
    /// The file or folder.
    pub file: PathBuf,
    /// What of it is not used, and why.
    pub reason: String,
}

impl Unused {
    /// `reason` is a clause, such as "hooks are not run".
    pub fn new(file: &Path, reason: impl Into<String>) -> Self {
        Self { file: file.to_owned(), reason: reason.into() }
    }
}
