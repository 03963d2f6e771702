//! Homing's file, process and workspace tools.
//!
//! [`Tools`] is the whole of it: the model loop uses it as a `Toolbox`, and the command line calls
//! its other methods. It runs on Unix, and sandboxes on Linux.

mod command;
mod config;
mod env;
mod error;
mod files;
mod inputs;
mod launch;
#[cfg(feature = "mcp")]
mod mcp;
mod process;
mod program;
mod sandbox;
mod shell;
mod state;
mod text;
mod toolbox;
mod workbench;
mod workspace;

pub use command::check::Problem;
pub use config::{
    Config, FixedCommand, Protocol, SandboxConfig, ToolConfig, ToolSessionConfig, WorktreeConfig,
};
pub use env::expand_env;
pub use error::Error;
#[cfg(feature = "mcp")]
pub use mcp::McpConfig;
pub use process::{Exit, Output};
pub use program::Program;
pub use toolbox::{Options, Tools};
pub use workspace::diff::{Diff, EditedFile};
pub use workspace::lock::Writer;
pub use workspace::rewind::Rewound;
