//! A task or message that may come from standard input.

use std::borrow::Cow;
use std::io::{self, Read};

use homing_agent::text::{Malformed, decode};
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
    let text = decode_input(&bytes, what)?;
    match text.trim_end_matches(['\r', '\n']) {
        text if text.trim().is_empty() => {
            Err(Failure::usage(format!("the {what} is empty; say what is wanted")))
        }
        text => Ok(text.to_owned()),
    }
}

/// The text in what the user gave as the `what`.
pub(crate) fn decode_input<'a>(bytes: &'a [u8], what: &str) -> Result<Cow<'a, str>, Failure> {
    decode(bytes).map_err(|Malformed { line, encoding }| {
        Failure::usage(format!(
            "line {line} of the {what} is not {encoding} text; convert it first, as with iconv"
        ))
    })
}
