//! What agents there are: built in, declared in the config, or found in agent files.

mod catalog;
mod config;
mod definition;
mod discover;
mod error;
mod file;
mod filter;
mod front_matter;
mod instructions;
mod permissions;
mod report;
mod text;
mod tool_names;
mod tool_rules;

pub use catalog::{Agent, Definitions, GUARDIAN, SUPERVISOR, UnknownAgent, WORKER};
pub use config::AgentConfig;
pub use definition::{Definition, Guardian, Isolation, Kind};
pub use discover::{Declared, Origin, Sources, Warning};
pub use error::InvalidAgent;
pub use filter::ToolFilter;
pub use instructions::{Instructions, instructions};
pub use permissions::{InvalidRule, Permission, Permissions, UnknownTool};
pub use report::Report;
pub(crate) use text::shorten;
pub use text::{closest, read_text, toml_syntax};
pub use tool_names::{BUILT_IN_TOOLS, ORCHESTRATION_TOOLS};
