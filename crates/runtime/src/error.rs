//! The error of a call to Homing.

use std::fmt;

use homing_domain::{InvalidId, Refusal, RefusalKind};
use homing_storage::StoreError;

/// The result of a call to Homing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A call that failed. The message names the cause and the next step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    needs_upgrade: bool,
}

/// What kind of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is malformed, empty or too large.
    Invalid,
    /// There is no such session, child or request.
    NotFound,
    /// It disagrees with what is already recorded.
    Conflict,
    /// It would pass a limit.
    Limit,
    /// It comes from a run that is over, or names an earlier tree of the same id.
    Stale,
    /// It cannot be done yet.
    Busy,
    /// The store failed or did not answer, so the call may or may not have taken effect. Repeat it
    /// with the same id or key.
    Unavailable,
    /// The stored tree cannot be used as it is: it is damaged, its store is gone, or it needs a
    /// later release.
    Damaged,
    /// This runtime is shutting down.
    ShuttingDown,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), needs_upgrade: false }
    }

    pub(crate) fn no_session(id: impl fmt::Display) -> Self {
        Self::new(ErrorKind::NotFound, format!("there is no session `{id}`"))
    }

    pub(crate) fn damaged(tree: impl fmt::Display, detail: impl fmt::Display) -> Self {
        let message = format!("tree `{tree}` is stopped: {detail}; run `homing store verify`");
        Self::new(ErrorKind::Damaged, message)
    }

    pub(crate) fn newer(place: String, format: u32) -> Self {
        homing_storage::newer_error(place, format).into()
    }

    pub(crate) fn unknown_command(tree: impl fmt::Display, key: &str) -> Self {
        let message = format!(
            "mail {key} for tree `{tree}` holds a command that this program does not know; upgrade Homing"
        );
        Self { needs_upgrade: true, ..Self::new(ErrorKind::Damaged, message) }
    }

    pub(crate) fn replaced(tree: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Stale, format!("`{tree}` was deleted; this names the old tree"))
    }

    pub(crate) fn shutting_down() -> Self {
        Self::new(ErrorKind::ShuttingDown, "Homing is shutting down; open it again to go on")
    }

    pub(crate) fn json(what: &str, error: serde_json::Error) -> Self {
        Self::new(ErrorKind::Invalid, format!("{what} does not convert to or from JSON: {error}"))
    }

    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the tree is intact, and it or its mail is only too new for this release.
    #[doc(hidden)]
    pub fn needs_upgrade(&self) -> bool {
        self.needs_upgrade
    }

    /// Whether the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind, ErrorKind::Busy | ErrorKind::Unavailable | ErrorKind::ShuttingDown)
    }
}

#[doc(hidden)]
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match refusal.kind() {
            RefusalKind::NotFound => ErrorKind::NotFound,
            RefusalKind::Conflict => ErrorKind::Conflict,
            RefusalKind::Limit => ErrorKind::Limit,
            RefusalKind::Stale => ErrorKind::Stale,
            RefusalKind::Busy => ErrorKind::Busy,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, refusal.to_string())
    }
}

impl From<InvalidId> for Error {
    fn from(error: InvalidId) -> Self {
        Self::new(ErrorKind::Invalid, error.to_string())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let kind = if error.is_transient() { ErrorKind::Unavailable } else { ErrorKind::Damaged };
        let needs_upgrade = matches!(error, StoreError::Newer { .. });
        Self { kind, message: error.to_string(), needs_upgrade }
    }
}
