//! What a host offers to the runs of its agents.

use homing_domain::SessionId;

use super::link::Link;

/// The first stored format whose readers know of hosted agents.
pub const FORMAT: u32 = 2;

/// A process that has the code of some agents.
pub trait Host: Send + Sync {
    /// A link for one run. The host hears nothing of it until it is [started](Link::start).
    fn open(&self, target: Target) -> Link;
}

/// The run that a link is for.
#[derive(Clone, Debug)]
pub struct Target {
    /// The agent's name.
    pub agent: String,
    /// The session.
    pub session: SessionId,
    /// Tells its tree from an earlier one of the same name.
    pub incarnation: String,
}
