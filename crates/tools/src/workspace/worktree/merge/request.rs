//! What a merge is asked to land, and how it is checked.

use std::time::Duration;

use homing_domain::SessionId;

/// The key of the last line of a commit that lands a branch. It names the session.
pub(super) const SESSION_TRAILER: &str = "Homing-Session";

/// A session's work.
#[derive(Clone, Debug)]
pub struct Branch {
    /// The session, which has a worktree of its own.
    pub session: SessionId,
    /// The message of the commit that lands it.
    pub message: String,
}

/// A shell command that each commit must pass.
#[derive(Clone, Debug)]
pub struct Check {
    /// The command line.
    pub command: String,
    /// When it counts as failed.
    pub timeout: Duration,
}

impl Check {
    /// The time that a check has by default.
    pub const TIMEOUT: Duration = Duration::from_secs(30 * 60);
}
