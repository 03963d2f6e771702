//! What can go wrong, and who can put it right.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use homing_agent::tool::ToolError;
use homing_domain::SessionId;

use crate::Problem;
use crate::files::PathError;
use crate::fixed_by::FixedBy;
use crate::process::ProgramError;
use crate::shortage::is_shortage;
use crate::workspace::GitError;
use crate::workspace::worktree::{MergeError, WorktreeError};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation did not happen. The message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum Error {
    #[error("cannot {verb} {}: {cause}", .path.display())]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },
    /// The same in the state folder, which no model can reach.
    #[error("cannot {verb} {}: {cause}", .path.display())]
    State { verb: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Worktree(#[from] WorktreeError),
    #[error(transparent)]
    Merge(#[from] MergeError),
    #[cfg(feature = "mcp")]
    #[error(transparent)]
    Mcp(#[from] crate::mcp::McpError),
    #[error("{0}")]
    Config(Problem),
    #[error("{0} is not set: export it, or write ${{{0}:-default}}")]
    UnsetVariable(String),
    #[error("the script {name} is missing: there is no {}", .path.display())]
    MissingScript { name: String, path: PathBuf },
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error(
        "the workspace {} was moved or replaced after Homing opened it: start Homing again, then resume",
        .0.display()
    )]
    WorkspaceReplaced(PathBuf),

    #[error("an agent may still write in this workspace: wait for it to end, or cancel it")]
    Busy,
    #[error(
        "nothing was rewound, because these files have changed since the edits to undo: {}. Revert those changes first",
        crate::text::paths(.0)
    )]
    Changed(Vec<PathBuf>),
    #[error("the checkpoint {} is damaged", .0.display())]
    DamagedCheckpoint(PathBuf),
    #[error("this tree worked in {0}: use -C {0}")]
    OtherWorkspace(String),
    #[error(
        "a rewind is unfinished: {0}. Put that right, and it goes on with the next rewind or edit"
    )]
    UnfinishedRewind(Box<Error>),

    #[error("another process is running a copy of it")]
    CopyIsRunning,
    #[error(
        "they belong to the store {store}, which may be running a copy of it. They go when it deletes the tree; if it is gone, remove {}",
        .folder.display()
    )]
    OtherStore { store: String, folder: PathBuf },

    #[error("cannot make a worktree for {0}: {1}")]
    WorktreeNotMade(SessionId, Box<Error>),
    #[error("the worktree {} was kept: {}", .0.display(), .1)]
    WorktreeKept(PathBuf, Box<Error>),
    /// A failure that is remembered, and given to everyone who asks.
    #[error(transparent)]
    Remembered(Arc<Error>),
    /// What a tool that was run with no model gave.
    #[error("{0}")]
    Tool(ToolError),
    /// What a tool that was run with no model left behind.
    #[error("{0}")]
    Cleanup(String),
    #[error("the work did not finish: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
}

impl Error {
    pub(crate) fn fixed_by(&self) -> FixedBy {
        match self {
            Self::Io { cause, .. } | Self::State { cause, .. } if is_shortage(cause) => {
                FixedBy::Waiting
            }
            Self::Busy | Self::CopyIsRunning => FixedBy::Waiting,
            Self::Program(error) => error.fixed_by(),
            Self::Git(error) => error.fixed_by(),
            Self::Worktree(error) => error.fixed_by(),
            #[cfg(feature = "mcp")]
            Self::Mcp(error) => error.fixed_by(),
            Self::WorktreeNotMade(_, cause) | Self::WorktreeKept(_, cause) => cause.fixed_by(),
            Self::Remembered(cause) => cause.fixed_by(),
            Self::UnfinishedRewind(cause) if cause.is_transient() => FixedBy::Waiting,
            Self::State { .. }
            | Self::Config(_)
            | Self::WorkspaceReplaced(_)
            | Self::Changed(_)
            | Self::DamagedCheckpoint(_)
            | Self::OtherWorkspace(_)
            | Self::UnfinishedRewind(_)
            | Self::OtherStore { .. }
            | Self::Cleanup(_)
            | Self::Tool(ToolError::NeedsOperator(_)) => FixedBy::Operator,
            Self::Tool(ToolError::Transient(_)) => FixedBy::Waiting,
            Self::Io { .. }
            | Self::Path(_)
            | Self::Merge(_)
            | Self::UnsetVariable(_)
            | Self::MissingScript { .. }
            | Self::Glob(_)
            | Self::Tool(ToolError::Model(_))
            | Self::Interrupted(_) => FixedBy::Model,
        }
    }

    /// Whether it should pass by itself.
    pub fn is_transient(&self) -> bool {
        self.fixed_by() == FixedBy::Waiting
    }
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        match error.fixed_by() {
            FixedBy::Model => Self::Model(error.to_string()),
            FixedBy::Operator => Self::NeedsOperator(error.to_string()),
            FixedBy::Waiting => Self::Transient(error.to_string()),
        }
    }
}

/// For a tool's own errors, which only a model ever sees.
pub(crate) fn for_model(error: impl std::error::Error) -> ToolError {
    ToolError::Model(error.to_string())
}

pub(crate) trait Context<T> {
    /// Turns an error into "cannot VERB PATH: CAUSE".
    fn cannot(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T>;

    /// The same for a path in the state folder.
    fn state_cannot(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::Io { verb, path: path.as_ref().to_owned(), cause })
    }

    fn state_cannot(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::State { verb, path: path.as_ref().to_owned(), cause })
    }
}

/// Runs file work off the async threads. It finishes even if the future is dropped.
pub(crate) async fn blocking<T, E>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E>
where
    T: Send + 'static,
    E: From<Error> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await.map_err(Error::Interrupted)?
}

/// Locks data that is valid after every statement, so that one run's panic spreads to no other.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
