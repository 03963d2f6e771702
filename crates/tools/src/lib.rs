//! Homing's file, process and workspace tools.
//!
//! [`Tools`] is the whole of it: the model loop uses it as a `Toolbox`, and the command line calls
//! its other methods. It runs on Unix, and sandboxes on Linux.

mod built_in;
mod command;
mod config;
mod connect;
mod env;
mod error;
mod files;
mod fixed_by;
mod inputs;
mod launch;
mod live_outputs;
#[cfg(feature = "mcp")]
mod mcp;
mod placeholders;
mod problem;
mod process;
mod program;
mod retention;
mod sandbox;
mod shared;
mod shell;
mod shortage;
mod state;
mod text;
mod toolbox;
mod workbench;
mod workspace;

pub use config::{
    Config, FixedCommand, Protocol, SandboxConfig, ToolConfig, ToolSessionConfig, WorktreeConfig,
};
pub use env::expand_env;
pub use error::Error;
pub use files::PathError;
#[cfg(feature = "mcp")]
pub use mcp::{McpConfig, McpError};
pub use problem::Problem;
pub use process::{Exit, Output, ProgramError};
pub use program::Program;
pub use retention::KeptTree;
pub use sandbox::landlock_warning;
pub use shared::Tools;
pub use toolbox::Options;
pub use workspace::GitError;
pub use workspace::diff::{Diff, EditedFile};
pub use workspace::git::is_in_repository;
pub use workspace::lock::Writer;
pub use workspace::preview::Preview;
pub use workspace::rewind::Rewound;
pub use workspace::worktree::{
    Branch, BranchState, Branches, Check, Landing, MergeError, NO_CHANGES, Verdict, WorktreeError,
};

/// How [`Diff::unrecorded`] ends for a session whose edits are in a worktree.
pub const USED_WORKTREE: &str = "a worktree, whose changes are on its branch";
