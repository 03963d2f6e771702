#![allow(clippy::unwrap_used, missing_docs, unreachable_pub)]

mod commands;
mod definitions;
