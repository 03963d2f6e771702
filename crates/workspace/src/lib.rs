//! Homing in one workspace: its config and trust, the wiring of agents and tools to a runtime, and
//! the rules that hold whichever way a caller comes in.
//!
//! A caller goes through three steps, and stops at the first that is enough:
//!
//! 1. A [`Location`] names a workspace and a store. It reads trees without reading any config.
//! 2. A [`Workspace`] has the config, agents and tools. It plans work and starts nothing.
//! 3. A [`Runtime`] is a workspace that is open on its store. It starts and continues trees.
//!
//! Nothing here prints, or knows a command line. An [`Error`] holds the facts from which a caller
//! words its own advice.

mod acp;
mod agents;
mod app;
mod bookmark;
mod config;
mod deletion;
mod difference;
mod edits;
mod error;
mod grant;
mod guidance;
mod inventory;
mod limits;
mod list;
mod location;
mod mcp_check;
mod merge;
mod model_check;
mod named_config;
mod naming;
mod notes;
mod notify;
mod results;
mod reuse;
mod reuse_index;
mod runner;
mod runtime;
mod store;
mod supervisor;
#[cfg(feature = "otel")]
mod traces;
mod trees;
mod waiting;
mod workspace;

pub use homing_runtime::hints::is_question;

pub use self::agents::{AgentListing, SkillListing};
pub use self::app::{App, needed_app};
pub use self::bookmark::Bookmark;
pub use self::config::{
    Claim, ClaudeSettings, ConfigError, Mistake, Paths, Setup, TOKEN_VARIABLE, TokenConfig,
    TrustRecord, printable,
};
pub use self::deletion::{Deleted, Deletion};
pub use self::difference::Difference;
pub use self::edits::Changes;
pub use self::error::{Error, FixedBy, Result};
pub use self::guidance::Guidance;
pub use self::inventory::{InstructionListing, Inventory, RulesListing, UnusedListing};
pub use self::list::{Item, List, ListError, ListPlan, ListRequest, StartedList, is_list};
pub use self::location::Location;
pub use self::merge::{Landed, Merge, MergeOptions, MergeProgress};
pub use self::model_check::ModelCheck;
pub use self::named_config::named_config;
pub use self::naming::within;
pub use self::results::{Results, Row};
pub use self::reuse::{Reusable, Work};
pub use self::runtime::{Followed, Role, Runtime};
pub use self::store::{Store, StoreAddress};
pub use self::supervisor::{Supervisor, SupervisorOptions, refuse_if_replaced};
pub use self::trees::{
    Unfinished, subtree, take_continued, task_in_words, waiting_approvals, waits_for_timer,
    where_to_continue,
};
pub use self::waiting::until_settled;
pub use self::workspace::{Overrides, Workspace};
