//! Homing's model loop, orchestration tools and agent definitions.

mod access;
pub mod connect;
pub mod definitions;
pub mod fill;
pub mod functions;
pub mod mcp_tools;
pub mod model;
pub mod permissions;
mod runner;
pub mod schema;
pub mod shell_syntax;
mod stored;
pub mod text;
pub mod tool;
pub mod variables;
mod warning;

#[cfg(feature = "acp")]
pub use runner::acp::{Abilities, AcpConfig, AcpHost};
pub use runner::{
    Again, AgentRunner, EXTERNAL_TOOLS, GRANT, Interruption, Item, Items, OPENING, Recipe, STOPPED,
    Settings, TooMuchWork, Unfillable, Verify, caller_of, hosted, may_write,
};
pub use warning::warn_once;
