//! Keeps out of files the text that a model was shown in place of the real thing.

use homing_agent::tool::ToolError;
use memchr::memmem;

use super::TextFile;
use crate::error::for_model;
use crate::text::{CUT, MAX_RESULT};

/// No tool cuts a line that is shorter.
const SHORTEST_CUT_LINE: usize = 400;

struct StandIn {
    text: &'static str,
    stands_for: &'static str,
    /// Whether a model may have seen it when it looked at this file.
    applies_to: fn(&TextFile<'_>) -> bool,
}

static STAND_INS: [StandIn; 4] = [
    // Keys are hidden after a tool has answered, so any file may have held one.
    StandIn { text: "[API key hidden]", stands_for: "an API key", applies_to: |_| true },
    StandIn {
        text: "\u{fffd}",
        stands_for: "bytes that are not valid text",
        applies_to: |file| file.is_malformed || file.text.contains(&0),
    },
    StandIn {
        text: CUT,
        stands_for: "the rest of a long line",
        applies_to: |file| {
            file.text.split(|byte| *byte == b'\n').any(|line| line.len() > SHORTEST_CUT_LINE)
        },
    },
    StandIn {
        text: " bytes left out]",
        stands_for: "the middle of a long output",
        applies_to: |file| file.text.len() > MAX_RESULT,
    },
];

#[derive(Debug, thiserror::Error)]
#[error(
    "{path} was not changed: \"{text}\" is only what you are shown in place of {stands_for}, and the file must keep the real thing. Use edit_file on the text around it"
)]
struct StandInError<'a> {
    path: &'a str,
    text: &'static str,
    stands_for: &'static str,
}

impl StandIn {
    fn count(&self, text: &[u8]) -> usize {
        memmem::find_iter(text, self.text).count()
    }
}

/// Refuses `new` in the place of `old`, a part of `file`, if that adds a stand-in to the file.
pub(super) fn check(
    path: &str,
    file: &TextFile<'_>,
    old: &[u8],
    new: &[u8],
) -> Result<(), ToolError> {
    for stand_in in &STAND_INS {
        let real = if file.is_exact() { stand_in.count(old) } else { 0 };
        if stand_in.count(new) > real && (stand_in.applies_to)(file) {
            let StandIn { text, stands_for, .. } = *stand_in;
            return Err(for_model(StandInError { path, text, stands_for }));
        }
    }
    Ok(())
}

/// A warning about a new file, which may be a copy of what was shown or may only speak of it.
pub(super) fn warning(content: &[u8]) -> Option<String> {
    let StandIn { text, stands_for, .. } = STAND_INS.iter().find(|it| it.count(content) > 0)?;
    Some(format!(
        "It holds \"{text}\", which is what you are shown in place of {stands_for}. If you copied that from another file, this is not a true copy."
    ))
}
