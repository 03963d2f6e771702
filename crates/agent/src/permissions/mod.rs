//! Whether a call runs, waits for approval or is refused.

mod filter;
mod grant;
mod names;

pub use filter::ToolFilter;
pub use grant::{InvalidRule, Permission, Permissions, UnknownTool};
pub use names::ToolNames;
pub(crate) use names::{any_matches, is_pattern, matches};
