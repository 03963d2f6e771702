//! What a store command prints, and how many trees it failed on.

use homing_domain::TreeId;
use homing_workspace::printable;

use crate::cli::Failure;
use crate::cli::terminal::print;

/// What a command has to say: lines for people, or else one JSON object at the end.
pub(super) struct Summary {
    pub(super) json: bool,
    pub(super) failures: usize,
}

impl Summary {
    pub(super) fn say(&self, line: impl std::fmt::Display) -> Result<(), Failure> {
        if self.json { Ok(()) } else { print(printable(&line.to_string())) }
    }

    pub(super) fn fail(&mut self, tree: &TreeId, why: &str) -> Result<(), Failure> {
        self.failures += 1;
        self.say(format_args!("{tree}: {why}"))
    }
}

pub(super) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
