//! The items, as people and programs write them to stdin.

use std::io::{self, IsTerminal, Read};

use homing_workspace::{List, ListError};

use crate::cli::terminal::note;
use crate::cli::terminal::stdin::decode_input;
use crate::cli::{Explain, Failure, Global};

pub(super) fn read(global: &Global) -> Result<List, Failure> {
    if io::stdin().is_terminal() {
        note("Type the items, one on each line, and end with Ctrl-D. Or pipe them in.");
    }
    let mut bytes = Vec::new();
    let read = io::stdin().take(List::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| Failure::usage(format!("cannot read the items from stdin: {error}")))?;
    if bytes.len() > List::MAX_BYTES {
        return Err(ListError::TooLarge).explain(global);
    }
    let text = decode_input(&bytes, "list")?;
    // Decoding drops the first byte order mark. Files that were joined with `cat` each bring one.
    let lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}'));
    let list = List::new(lines).explain(global)?;
    if list.repeats() > 0 {
        note(format_args!("Each item is done once. Repeated lines: {}.", list.repeats()));
    }
    Ok(list)
}
