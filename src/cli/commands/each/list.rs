//! The items, as people and programs write them to stdin.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Read};

use homing::{SessionView, Snapshot};
use homing_agent::Recipe;

use crate::cli::{Failure, format, note};

const MAX_ITEMS: usize = 20_000;
const MAX_BYTES: usize = 4 << 20;
/// An item may become one argument, and Linux bounds those.
const MAX_ITEM_BYTES: usize = 64 << 10;

pub(super) struct Item {
    pub(super) text: String,
    /// Its child's name.
    pub(super) name: String,
}

impl Item {
    /// Its child, if that has been started.
    pub(super) fn child(&self, tree: &Snapshot) -> Option<SessionView> {
        tree.session(format!("{}.{}", tree.root().id, self.name)).ok()
    }

    pub(super) fn shown(&self) -> String {
        format::one_line(&self.text, 60)
    }
}

pub(super) fn read() -> Result<Vec<Item>, Failure> {
    if io::stdin().is_terminal() {
        note("Type the items, one on each line, and end with Ctrl-D. Or pipe them in.");
    }
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| Failure::usage(format!("cannot read the items from stdin: {error}")))?;
    if bytes.len() > MAX_BYTES {
        return Err(Failure::usage(format!("the list is over {} MiB; split it", MAX_BYTES >> 20)));
    }
    parse(&bytes).map_err(Failure::usage)
}

fn parse(bytes: &[u8]) -> Result<Vec<Item>, String> {
    let text = std::str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        format!("line {line} of the list is not UTF-8 text; convert it first, as with iconv")
    })?;
    if text.contains('\0') {
        return Err(
            "the list holds NUL bytes; give one item on each line, without -print0 or -z".into()
        );
    }
    // Files that were joined with `cat` each bring their own byte order mark.
    let lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}').trim());
    let (mut items, mut names, mut repeats) = (Vec::new(), HashMap::new(), 0);
    for line in lines.filter(|line| !line.is_empty()) {
        let item = Item { text: line.to_owned(), name: Recipe::child_name(line) };
        if line.len() > MAX_ITEM_BYTES {
            let limit = MAX_ITEM_BYTES >> 10;
            return Err(format!(
                "the item `{}` is over {limit} KiB; name a file instead",
                item.shown()
            ));
        }
        match names.insert(item.name.clone(), line) {
            None => items.push(item),
            Some(same) if same == line => repeats += 1,
            Some(other) => {
                return Err(format!(
                    "{other:?} and {line:?} would share a name; put them in different lists"
                ));
            }
        }
        if items.len() > MAX_ITEMS {
            return Err(format!("the list has over {MAX_ITEMS} items; split it"));
        }
    }
    if items.is_empty() {
        return Err(
            "there are no items on stdin; pipe in one on each line, as in `ls | homing each ...`"
                .into(),
        );
    }
    if repeats > 0 {
        note(format_args!("Each item is done once. Repeated lines: {repeats}."));
    }
    Ok(items)
}
