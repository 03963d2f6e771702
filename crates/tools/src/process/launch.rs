//! What to start, and for whom.

use std::path::PathBuf;
use std::time::Duration;

use homing_agent::tool::Caller;

use crate::sandbox::Policy;
use crate::state;

/// The time between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(2);

/// Whose a process or folder is: as a rule, one assignment's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Holder {
    pub(crate) incarnation: String,
    pub(crate) key: String,
}

impl Holder {
    pub(crate) fn of(caller: &Caller) -> Self {
        let key = state::key(&[caller.session.as_str(), &caller.assignment.to_string()]);
        Self { incarnation: caller.incarnation.clone(), key }
    }

    /// For what belongs to no tree.
    pub(crate) fn unattached() -> Self {
        Self { incarnation: "unattached".to_owned(), key: state::unique() }
    }
}

pub(crate) struct Launch {
    pub(crate) holder: Holder,
    pub(crate) argv: Vec<String>,
    pub(crate) folder: PathBuf,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) has_input: bool,
    /// Sends standard error to standard output, which keeps their order.
    pub(crate) merge_output: bool,
    pub(crate) sandbox: Option<Policy>,
    /// Outlives `stop_calls`.
    pub(crate) lasting: bool,
}

impl Launch {
    pub(crate) fn new(holder: Holder, argv: Vec<String>, folder: impl Into<PathBuf>) -> Self {
        Self {
            holder,
            argv,
            folder: folder.into(),
            env: Vec::new(),
            has_input: false,
            merge_output: false,
            sandbox: None,
            lasting: false,
        }
    }
}
