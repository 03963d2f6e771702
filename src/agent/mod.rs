//! Homing's own agent loop, with your async functions as its tools. It needs the feature `agent`.
//!
//! ```no_run
//! use homing::Homing;
//! use homing::agent::{Agent, Agents, Tool, ToolCall, ToolError};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Lookup {
//!     /// Such as A-17
//!     order: String,
//! }
//!
//! async fn status(lookup: Lookup, _: ToolCall) -> Result<String, ToolError> {
//!     Ok(format!("{} has shipped", lookup.order))
//! }
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let status = Tool::new("status", "Says where an order is.", status).read_only();
//! let support = Agent::new("support", "You help our customers.").with_tool(status);
//! let homing = Homing::open("state", Agents::new("sonnet", support).build()?).await?;
//! let outcome = homing.start("ticket-1", "Where is A-17?").await?.outcome().await?;
//! # Ok(())
//! # }
//! ```
//!
//! `docs/reference/library-agent.md` is the guide.

mod agents;
mod definition;
mod provider;
mod runner;
mod tool;

use std::fmt;

pub use self::agents::Agents;
pub use self::definition::Agent;
pub use self::provider::{Api, Provider};
pub use self::tool::{Tool, ToolCall, ToolError};

/// A mistake in the agents, tools or providers, or a missing key. The message says what to change.
#[derive(Clone, Debug)]
pub struct SetupError(String);

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SetupError {}
