//! Why a program could not be started or ended.

use std::io;
use std::path::PathBuf;

use crate::fixed_by::FixedBy;
use crate::shortage::is_shortage;

/// Why a program could not be started or ended.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum ProgramError {
    #[error("the command is empty")]
    Empty,
    #[error("{0} is not executable: run chmod +x on it")]
    NotExecutable(String),
    #[error("the program {name} is missing: there is no {}", .path.display())]
    Missing { name: String, path: PathBuf },
    #[error("the program {0} is not on PATH: install it, or give its path")]
    NotOnPath(String),
    #[error("cannot start {name}: {cause}")]
    Start { name: String, cause: io::Error },
    #[error("cannot set up the sandbox: {0}")]
    Sandbox(io::Error),
    #[error("cannot list processes: {0}")]
    Listing(io::Error),
    #[error("cannot read the start time of process {0}")]
    Unlisted(u32),
    #[error("processes {0:?} outlived SIGKILL")]
    OutlivedKill(Vec<i32>),
}

impl ProgramError {
    pub(crate) fn fixed_by(&self) -> FixedBy {
        match self {
            Self::Start { cause, .. } | Self::Sandbox(cause) | Self::Listing(cause)
                if is_shortage(cause) =>
            {
                FixedBy::Waiting
            }
            Self::Sandbox(_) | Self::Listing(_) | Self::Unlisted(_) | Self::OutlivedKill(_) => {
                FixedBy::Operator
            }
            Self::Empty
            | Self::NotExecutable(_)
            | Self::Missing { .. }
            | Self::NotOnPath(_)
            | Self::Start { .. } => FixedBy::Model,
        }
    }
}
