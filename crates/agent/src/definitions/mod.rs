//! What agents there are: built in, declared in the config, or found in agent files. And what they
//! are told besides: instructions and skills.

mod app;
mod catalog;
mod config;
mod definition;
mod discover;
mod error;
mod file;
mod findings;
mod front_matter;
mod instructions;
mod listing;
mod report;
mod repository;
mod skills;
mod text;
mod tool_names;
mod tool_rules;

pub use app::{AppAgent, InvalidAppAgent};
pub use catalog::{Agent, Definitions, GUARDIAN, Origin, SUPERVISOR, UnknownAgent, WORKER};
pub use config::AgentConfig;
pub use definition::{Definition, Flavour, Guardian, Isolation, Kind};
pub use discover::{Declared, Sources};
pub use error::InvalidAgent;
pub use findings::{Unused, Warning};
pub use instructions::{InstructionFile, Instructions};
pub use report::Report;
pub use repository::Repository;
pub use skills::{Skill, Skills, UnreadableSkill};
pub use text::{closest, read_text, toml_syntax};
pub(crate) use text::{fold, shorten};
pub use tool_names::{
    BUILT_IN_TOOLS, MERGE_TOOL, ORCHESTRATION_TOOLS, SKILL_TOOL, TIMER_TOOLS, is_mcp,
};
pub(crate) use tool_names::{built_in as built_in_tools_named, common_spelling};

pub use crate::permissions::{Permission, Permissions, ToolFilter};
