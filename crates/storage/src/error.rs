//! What can go wrong in a store.

use std::io;

use homing_domain::TreeId;

/// A store operation that failed. Each message names the place, the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The disk or database refused or failed. It may work later.
    #[error("cannot {action} {place}: {source}")]
    #[non_exhaustive]
    Io {
        /// What was being done, as a verb phrase.
        action: &'static str,
        /// The file, folder or database.
        place: String,
        /// The cause.
        source: io::Error,
    },
    /// Stored bytes are not what was committed. Trying again does not help.
    #[error("{place} is damaged at byte {offset}: {detail}; run `homing store repair`")]
    #[non_exhaustive]
    Damaged {
        /// The journal.
        place: String,
        /// Where the first bad commit begins.
        offset: u64,
        /// What is wrong there.
        detail: String,
    },
    /// A later release wrote this. It is left untouched.
    #[error(
        "{place} has format version {version}, which is newer than this program; upgrade Homing"
    )]
    #[non_exhaustive]
    Newer {
        /// The journal, mail or database.
        place: String,
        /// The version found.
        version: u32,
    },
    /// The store cannot be opened as it is set up.
    #[error("cannot use the store at {place}: {cause}; {advice}")]
    #[non_exhaustive]
    Unusable {
        /// The folder or database.
        place: String,
        /// What went wrong.
        cause: String,
        /// The next step.
        advice: &'static str,
    },
    /// The request breaks the store's contract or a limit. Nothing was stored.
    #[error("the store refused {0}")]
    Refused(String),
}

/// What a later release wrote. It is no method, so that it stays out of the `homing` crate.
pub fn newer_error(place: String, version: u32) -> StoreError {
    StoreError::Newer { place, version }
}

/// A fault that may pass. It is no method, so that it stays out of the `homing` crate.
pub fn io_error(action: &'static str, place: String, source: io::Error) -> StoreError {
    StoreError::Io { action, place, source }
}

impl StoreError {
    /// Whether the same operation may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Io { .. })
    }

    pub(crate) fn unread() -> Self {
        Self::Refused("a commit from an owner that has not read its journal to the end".into())
    }

    /// It is no damage, and it passes: whoever asks again is told that there is no such tree.
    pub(crate) fn deleted(tree: &TreeId, place: &str) -> Self {
        let source =
            io::Error::new(io::ErrorKind::NotFound, "it was deleted while it was being read");
        io_error("read", format!("tree {tree} in {place}"), source)
    }

    pub(crate) fn no_event(position: u64) -> Self {
        Self::Refused(format!("a request for event {position}, which has not been read or written"))
    }
}
