//! Keeps agents' changes apart, and undoable.

mod base;
pub(crate) mod checkpoint;
pub(crate) mod claims;
pub(crate) mod diff;
pub(crate) mod git;
pub(crate) mod lock;
pub(crate) mod preview;
pub(crate) mod rewind;
pub(crate) mod seen;
pub(crate) mod worktree;
