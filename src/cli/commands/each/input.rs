//! The items, as people and programs write them to stdin.

use std::io::{self, IsTerminal, Read};

use homing_workspace::{List, ListError};

use crate::cli::terminal::stdin::decode_input;
use crate::cli::terminal::{format, note};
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
    if let Some(quoted) = lines.clone().find(|line| is_quoted_by_git(line)) {
        note(format_args!(
            "{} looks like a name that git has quoted, and is passed on as it is. `git -c core.quotePath=off ls-files` gives the real names.",
            format::item(quoted)
        ));
    }
    let list = List::new(lines).explain(global)?;
    if list.repeats() > 0 {
        note(format_args!("Each item is done once. Repeated lines: {}.", list.repeats()));
    }
    Ok(list)
}

/// Git writes `café.js` as `"caf\303\251.js"`. Each byte beyond ASCII becomes `\2..` or `\3..`.
fn is_quoted_by_git(line: &str) -> bool {
    let is_escape = |it: &[u8]| matches!(it, [b'\\', b'2' | b'3', b'0'..=b'7', b'0'..=b'7']);
    line.starts_with('"') && line.ends_with('"') && line.as_bytes().windows(4).any(is_escape)
}
