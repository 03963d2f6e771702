//! Why a path cannot be used, and the bounds on paths and files.

use std::path::PathBuf;

use crate::text;

pub(super) const MAX_PATH: usize = 4096;

/// The largest file that is changed, and so held in memory and checkpointed.
pub(super) const MAX_FILE: usize = 16 << 20;

/// Why a tool may not use a path.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum PathError {
    #[error("a path may have at most {MAX_PATH} bytes")]
    TooLong,
    #[error("{path} is outside the workspace: use a path under {}", .workspace.display())]
    Outside { path: String, workspace: PathBuf },
    #[error("{0} is part of Homing's own state, which no tool may use")]
    Private(String),
    #[error("a permission rule denies {0}")]
    Denied(String),
    #[error("{0} is another name of a file that needs approval: use that file's own path")]
    NeedsApproval(String),
    #[error("{0:?} names a folder: give the path of a file")]
    Folder(String),
    #[error("{0} is inside .git, which only git may change")]
    InsideGit(String),
    #[error("cannot write {0}: you may not change any file")]
    ReadOnly(String),
    #[error("cannot write {path}: you may write only in {}", text::paths(.allowed))]
    NotAllowed { path: String, allowed: Vec<PathBuf> },
    #[error("{} now leads through a link", .0.display())]
    ThroughLink(PathBuf),
    #[error("{} is not valid UTF-8: rename it", .0.display())]
    NotUtf8(PathBuf),
}
