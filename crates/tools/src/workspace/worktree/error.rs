//! Why a worktree cannot be used.

use std::path::PathBuf;

use crate::error::Error;
use crate::fixed_by::FixedBy;
use crate::process::Output;

/// Why a worktree cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum WorktreeError {
    #[error("the workspace is not in a git repository with a commit")]
    NoCommit,
    #[error("its base, the commit {0}, is not in this repository: fetch it, then resume")]
    MissingBase(String),
    #[error("{} leads outside its worktree", .0.display())]
    LeadsOutside(PathBuf),
    #[error("its worktree was removed while in use, and what was not committed is lost")]
    Removed,
    #[error("the folder of its worktree was replaced, and has to be opened again")]
    Replaced,
    #[error("{}", .0.describe("`worktree.setup`"))]
    SetupFailed(Output),
    #[error("{0}\nPut `worktree.setup` right, then resume")]
    SetupBroken(Box<Error>),
}

impl WorktreeError {
    pub(crate) fn fixed_by(&self) -> FixedBy {
        match self {
            Self::NoCommit | Self::LeadsOutside(_) | Self::Removed => FixedBy::Model,
            Self::MissingBase(_) | Self::SetupBroken(_) => FixedBy::Operator,
            Self::Replaced | Self::SetupFailed(_) => FixedBy::Waiting,
        }
    }
}
