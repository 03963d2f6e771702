//! Homing's client for coding agents that speak version 1 of the Agent Client Protocol.
//!
//! It talks over two pipes, and knows nothing of trees or of how a process is started. What is
//! peculiar to one agent is data in [`Habits`].
//!
//! The few messages that it needs are spelt out here. The protocol's schema crate would switch on
//! `preserve_order` in `serde_json`, and so change the bytes and digests of everything stored.

mod call;
mod client;
mod habits;
mod reset;
mod rpc;
mod tool_server;
mod trouble;
mod turn;

pub use call::{Call, CallKind};
pub use client::{AgentInfo, Client, Error};
pub use habits::{Habits, InvalidSettings};
pub use tool_server::{RELAY_COMMAND, ToolRequest, ToolServer, relay, set_relay_program};
pub use trouble::{Trouble, TroubleKind};
pub use turn::{Event, PermissionRequest, StopReason, Tokens};
