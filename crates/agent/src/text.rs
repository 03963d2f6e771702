//! Turning bytes into text. A byte order mark picks UTF-8 or UTF-16 and is dropped; with none, the
//! bytes are UTF-8.

use std::borrow::Cow;

use encoding_rs::UTF_8;

/// Bytes that are not text in the encoding that they claim.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not {encoding}; save the file as UTF-8")]
pub struct Malformed {
    /// The first line with a fault, counted from 1.
    pub line: usize,
    /// The name of the encoding, such as `UTF-8`.
    pub encoding: &'static str,
}

/// The text that `bytes` hold.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Malformed> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text);
    }
    let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    Err(Malformed { line: before.matches('\n').count() + 1, encoding: encoding.name() })
}

/// The same with U+FFFD for whatever is malformed, for text that is of use even so, such as a
/// program's output or the start of a file.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}
