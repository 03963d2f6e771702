//! A git command that failed.

use std::io;

use crate::fixed_by::FixedBy;
use crate::process::{Exit, Output};
use crate::shortage::SHORTAGES;

/// A run of git that failed.
#[derive(Debug, thiserror::Error)]
#[error("{}", crate::text::clip(&.0.describe("git"), 4096))]
pub struct GitError(pub(super) Output);

impl GitError {
    pub(crate) fn fixed_by(&self) -> FixedBy {
        // Git exits with 128 whatever the cause, and passes on the system's words for it.
        let names_shortage = SHORTAGES.into_iter().any(|code| {
            let described = io::Error::from_raw_os_error(code).to_string();
            described.split(" (").next().is_some_and(|words| self.0.stderr.contains(words))
        });
        // SIGKILL is how the system gets back memory.
        if names_shortage || self.0.exit == Exit::Signal(libc::SIGKILL) {
            FixedBy::Waiting
        } else {
            FixedBy::Model
        }
    }
}
