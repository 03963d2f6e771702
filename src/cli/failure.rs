//! Why a command did not succeed, and its exit code.

use std::cmp::Reverse;
use std::fmt::Display;

use homing_workspace::{ConfigError, FixedBy};

/// The exit codes besides 0, which scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// A tree failed or was cancelled, or a check failed.
    Failed = 1,
    /// A mistake in the command line or the config.
    Usage = 2,
    /// A tree is paused, and nothing else can progress.
    Paused = 3,
    /// Interrupted, and resumable.
    Interrupted = 130,
}

/// Why a command did not succeed.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    /// For stderr.
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn new(fixed_by: FixedBy, message: impl Display) -> Self {
        match fixed_by {
            FixedBy::Caller | FixedBy::ConfigOwner => Self::usage(message),
            FixedBy::Operator | FixedBy::Waiting => Self::failed(message),
        }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self { exit: Exit::Usage, message: message.to_string() }
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self { exit: Exit::Failed, message: message.to_string() }
    }

    /// For a command that has said all there is to say.
    pub(crate) fn silent(exit: Exit) -> Self {
        Self { exit, message: String::new() }
    }

    /// Shows all but the one that gives the exit code, and returns that.
    pub(crate) fn worst(mut failures: Vec<Self>) -> Result<(), Self> {
        // A failure outranks a pause, which would otherwise hide it from a script.
        failures.sort_by_key(|failure| Reverse(failure.exit as u8));
        let Some(worst) = failures.pop() else { return Ok(()) };
        for failure in failures {
            failure.show();
        }
        Err(worst)
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::usage(error)
    }
}

impl From<homing::Error> for Failure {
    fn from(error: homing::Error) -> Self {
        Self::new(FixedBy::of(&error), error)
    }
}
