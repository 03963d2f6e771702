#![allow(clippy::unwrap_used, missing_docs, unreachable_pub)]

mod commands;
#[cfg(target_os = "linux")]
mod costs;
mod crash;
mod edits;
mod encodings;
mod files;
mod gates;
#[cfg(feature = "mcp")]
mod mcp;
mod metadata;
mod overwrites;
mod processes;
mod repositories;
#[cfg(target_os = "linux")]
mod sandbox;
mod sessions;
mod shortage;
mod support;
mod worktrees;
