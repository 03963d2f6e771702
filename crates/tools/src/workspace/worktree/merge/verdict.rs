//! How a merge can turn out.

/// Why nothing more can be merged.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it is")]
pub enum MergeError {
    #[error("the checkout is on no branch; switch to the one that is to get the work")]
    NoBranch,
    #[error("the checkout left the branch {0} during the merge; switch back, and merge again")]
    LeftBranch(String),
    #[error("another merge into this checkout is running; wait for it to end")]
    Running,
    #[error("local changes to {} are in the way; commit or stash them, and merge again", few(.0))]
    InTheWay(Vec<String>),
    #[error("{0}\nPut the command right, and merge again")]
    NoSuchCommand(String),
    #[error("the checkout was left as it is, because {0}")]
    Refused(Box<crate::Error>),
}

/// What became of a branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It landed as this commit or, in a dry run, would.
    Merged(String),
    /// An earlier merge landed it.
    MergedBefore,
    /// It adds nothing to what the checkout has.
    Empty,
    /// It conflicts in these files.
    Conflict(Vec<String>),
    /// The check failed with it.
    Failed {
        /// How, with what the check printed.
        report: String,
        /// Whether the check fails without it too.
        was_failing: bool,
    },
    /// Its worktree is in use or was kept, so it may not hold all the work.
    HasWorktree,
    /// There is no such branch.
    Missing,
}

impl Verdict {
    /// Whether the session that wrote the branch could put it right.
    pub fn can_be_resolved(&self) -> bool {
        matches!(self, Self::Conflict(_) | Self::Failed { was_failing: false, .. })
    }

    /// Why the branch was left out, if it was.
    pub fn cause(&self) -> Option<String> {
        Some(match self {
            Self::Merged(_) | Self::MergedBefore | Self::Empty => return None,
            Self::Conflict(files) => format!("it conflicts in {}", few(files)),
            Self::Failed { report, was_failing: false } => report.clone(),
            Self::Failed { report, .. } => format!("with or without it, {report}"),
            Self::HasWorktree => "its worktree is in use or was kept, and may hold more".to_owned(),
            Self::Missing => "its branch is not in this repository".to_owned(),
        })
    }
}

fn few(files: &[String]) -> String {
    const SHOWN: usize = 5;
    let names = files[..files.len().min(SHOWN)].join(", ");
    match files.len().saturating_sub(SHOWN) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
