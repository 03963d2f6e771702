//! Keeps agents' changes apart, and undoable.

mod base;
pub(crate) mod checkpoint;
pub(crate) mod claims;
pub(crate) mod diff;
mod file_lock;
pub(crate) mod git;
mod git_error;
pub(crate) mod lock;
pub(crate) mod preview;
mod repository;
pub(crate) mod rewind;
pub(crate) mod seen;
pub(crate) mod worktree;

pub(crate) use self::file_lock::FileLock;
pub use self::git_error::GitError;
pub(crate) use self::repository::GitState;
