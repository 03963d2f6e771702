//! Homing as a service: the HTTP API, the MCP server and the web page, all on [`Jobs`].
//!
//! Nothing here holds state of its own, so any worker on a store can answer for any tree.
//!
//! [`Jobs`]: homing_runtime::Jobs

mod activity;
mod api;
mod connections;
mod error;
mod guard;
#[cfg(feature = "mcp")]
mod mcp;
mod metrics;
mod page;
mod probes;
mod problem;
mod review;
mod server;
mod service;
mod token;

pub use error::ServeError;
pub use review::{MergeRequest, Refusal, Review};
pub use server::{Listening, Server};
pub use service::{AgentInfo, ProviderErrors, Service};
pub use token::Token;
