//! A task or message that may come from standard input.

use std::io::{self, Read};

use homing_domain::MAX_TEXT;

use crate::cli::Failure;

/// The argument, or standard input for `-`.
pub(crate) fn text_or_stdin(argument: String, what: &str) -> Result<String, Failure> {
    let mut bytes = argument.into_bytes();
    if bytes == b"-" {
        bytes.clear();
        let read = io::stdin().take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| {
            Failure::usage(format!("cannot read the {what} from stdin: {error}"))
        })?;
    }
    if bytes.len() > MAX_TEXT {
        return Err(Failure::usage(format!(
            "the {what} is over the limit of {} MiB; put it in a file and name that",
            MAX_TEXT >> 20
        )));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Failure::usage(format!("the {what} is not UTF-8 text; convert it first")))?;
    match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        text if text.trim().is_empty() => {
            Err(Failure::usage(format!("the {what} is empty; say what is wanted")))
        }
        text => Ok(text.to_owned()),
    }
}
