#![allow(clippy::unwrap_used, missing_docs, unreachable_pub)]

mod commands;
mod crash;
mod edits;
mod files;
#[cfg(feature = "mcp")]
mod mcp;
mod processes;
#[cfg(target_os = "linux")]
mod sandbox;
mod sessions;
mod shortage;
mod support;
mod worktrees;
