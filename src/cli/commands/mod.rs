//! One module for each command: it parses, calls and prints.

pub(crate) mod agents;
pub(crate) mod approvals;
pub(crate) mod chat;
pub(crate) mod check;
pub(crate) mod each;
pub(crate) mod edits;
pub(crate) mod events;
pub(crate) mod inspect;
pub(crate) mod ls;
#[cfg(feature = "server")]
pub(crate) mod mcp;
pub(crate) mod resume;
pub(crate) mod run;
pub(crate) mod send;
#[cfg(feature = "server")]
pub(crate) mod serve;
pub(crate) mod show;
pub(crate) mod store;
pub(crate) mod trust;
