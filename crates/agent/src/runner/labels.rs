//! The labels of a tree that the built-in agents read.

/// The label that holds a tree's [`Permissions`](crate::definitions::Permissions).
pub const GRANT: &str = "grant";

/// The label that lists the tools whose results come from outside.
pub const EXTERNAL_TOOLS: &str = "external_tools";
