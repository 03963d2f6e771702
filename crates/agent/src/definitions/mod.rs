//! What agents there are: built in, declared in the config, or found in agent files.

mod catalog;
mod config;
mod definition;
mod discover;
mod error;
mod file;
mod front_matter;
mod instructions;
mod opencode;
mod report;
mod text;
mod tool_names;
mod tool_rules;

pub use catalog::{Agent, Definitions, GUARDIAN, SUPERVISOR, UnknownAgent, WORKER};
pub use config::AgentConfig;
pub(crate) use definition::is_default;
pub use definition::{Definition, Guardian, Isolation, Kind};
pub use discover::{Declared, Origin, Sources, Warning};
pub use error::InvalidAgent;
pub use instructions::{Instructions, instructions};
pub use report::Report;
pub use text::{closest, read_text, toml_syntax};
pub(crate) use text::{fold, shorten};
pub(crate) use tool_names::built_in as built_in_tools_named;
pub use tool_names::{BUILT_IN_TOOLS, ORCHESTRATION_TOOLS};

pub use crate::permissions::{Permission, Permissions, ToolFilter};
