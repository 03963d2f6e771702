//! Lines for stdout and stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use homing_workspace::printable;

use super::screen;
use crate::cli::Failure;

static STDOUT_IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());

/// Prints a line to stdout. A reader that has left, as `head` does, is no failure.
pub(crate) fn print(line: impl Display) -> Result<(), Failure> {
    print_while_read(line).map(drop)
}

/// Prints as [`print`] does, and says whether anyone is still reading.
pub(crate) fn print_while_read(line: impl Display) -> Result<bool, Failure> {
    print_part(format_args!("{line}\n"))
}

/// Prints part of a line that is too long to hold, and says whether anyone is still reading.
pub(crate) fn print_part(text: impl Display) -> Result<bool, Failure> {
    if *STDOUT_IS_TERMINAL && screen::above_prompt(|| text.to_string()) {
        return Ok(true);
    }
    match screen::above(|| write!(io::stdout(), "{text}")) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::failed(format_args!("cannot write to stdout: {error}"))),
    }
}

/// Prints a line to stderr. If that fails, there is nowhere left to say so.
pub(crate) fn note(line: impl Display) {
    // One write, so that a line is never split by another process's or by a kill.
    note_bytes(format!("{line}\n").as_bytes());
}

pub(super) fn note_bytes(bytes: &[u8]) {
    if !screen::above_prompt(|| String::from_utf8_lossy(bytes).into_owned()) {
        let _ = screen::above(|| io::stderr().write_all(bytes));
    }
}

pub(crate) fn warn(warnings: &[String]) {
    for warning in warnings {
        // Indented, so that no later line can pass for a message of its own.
        let lines: Vec<String> = warning.lines().map(printable).collect();
        note(format_args!("warning: {}", lines.join("\n  ")));
    }
}

impl Failure {
    pub(crate) fn show(&self) {
        if !self.message.is_empty() {
            note(format_args!("error: {}", self.message));
        }
    }
}
