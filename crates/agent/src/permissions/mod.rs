//! Whether a call runs, waits for approval or is refused.
//!
//! A tree's [`Permissions`] and an agent's [`ToolFilter`] each judge a call, first by its tool and
//! then by its argument. The strictest of those verdicts holds.

mod arguments;
mod claude_code;
mod closed;
mod command;
mod command_pattern;
mod filter;
mod function;
mod grant;
mod names;
mod path;
mod path_pattern;
mod rule;
mod script;
mod wrappers;

pub use arguments::ArgumentRules;
pub(crate) use arguments::Layer;
pub use closed::ClosedFiles;
pub use command::judge_command;
pub use filter::ToolFilter;
pub use grant::{Permissions, UnknownTool};
pub use names::ToolNames;
pub(crate) use names::{any_matches, is_pattern, matches};
pub use path::PathRules;
pub(crate) use rule::Subject;
pub use rule::{InvalidRule, Rule};
use serde::{Deserialize, Serialize};

/// The first stored format whose readers know of rules with an argument.
pub const ARGUMENT_RULES_FORMAT: u32 = 2;

/// What becomes of a call, from the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    /// It runs.
    Allow,
    /// It waits for approval.
    Ask,
    /// It is refused.
    Deny,
}
