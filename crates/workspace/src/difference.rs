//! How the default supervisor differs from the one that a command asks for.

use std::fmt;

/// How the default supervisor differs from what was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// It is this agent.
    Agent(String),
    /// It uses this model.
    Model(String),
    /// It may write and run programs itself.
    NotOrchestrationOnly,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(name) => write!(f, "is the agent `{name}`"),
            Self::Model(name) => write!(f, "uses the model `{name}`"),
            Self::NotOrchestrationOnly => f.write_str("is not orchestration-only"),
        }
    }
}
