//! How a program ended, and what it printed.

use std::fmt;
use std::time::Duration;

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// This signal killed it.
    Signal(i32),
    /// It was stopped after this long.
    TimedOut(Duration),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => {
                write!(f, "timed out after {}", humantime::format_duration(*limit))
            }
        }
    }
}

/// What a program gave. Invalid UTF-8 and NUL are replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// How it ended.
    pub exit: Exit,
    /// Its standard output. Past the limit, the middle is replaced by a note.
    pub stdout: String,
    /// Its standard error, bounded likewise.
    pub stderr: String,
    /// Whether `stdout` passed the limit.
    pub truncated: bool,
    /// Whether it exited and left processes running, which were then stopped.
    pub had_leftovers: bool,
}

impl Output {
    /// Whether it exited with code 0.
    pub fn success(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// Says how `what` ended, with all that it printed.
    pub(crate) fn describe(&self, what: &str) -> String {
        let mut text = format!("{what} {}", self.exit);
        for printed in [self.stdout.trim(), self.stderr.trim()] {
            if !printed.is_empty() {
                text.extend(["\n", printed]);
            }
        }
        text
    }
}
