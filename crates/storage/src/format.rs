//! A commit on disk: event lines, then a closing line that vouches for them. That line has the
//! highest version of the format that any line so far has declared.
//!
//! ```text
//! {"homing":1,"commit":7,"at":1790000000000,"bytes":412,"crc":"9f3c01aa"}
//! ```

use std::ops::Range;

use bytes::Bytes;
use homing_domain::{FIRST_FORMAT, LATEST_FORMAT, Timestamp, declared_format};
use memchr::{memchr, memchr_iter, memmem};

use crate::{Result, StoreError};

/// The most that one commit's event lines may hold.
pub(crate) const MAX_COMMIT: usize = 1 << 30;
/// The most that one piece of mail may hold.
pub(crate) const MAX_MAIL: usize = 64 << 20;
/// No closing line that this release reads is longer.
pub(crate) const MAX_CLOSING: usize = 128;
/// About how much a reader returns at once.
pub(crate) const BATCH: usize = 2 << 20;

/// How the closing line of every version starts. No event may.
const PREFIX: &[u8] = br#"{"homing":"#;
/// The length of what follows the checksummed part of a closing line.
const SUFFIX: usize = r#","crc":"00000000"}"#.len();

/// Refuses what a journal could not give back unchanged. Returns the size of the lines.
pub(crate) fn check(events: &[Bytes], limit: usize) -> Result<usize> {
    let size = events.iter().map(|event| event.len() + 1).sum();
    let fault = if events.is_empty() {
        "a commit with no events".into()
    } else if size > limit {
        format!("{size} bytes at once, since its limit is {} MiB", limit >> 20)
    } else if events.iter().any(|event| memchr(b'\n', event).is_some()) {
        "a line of JSON with a line break in it".into()
    } else if events.iter().any(|event| event.starts_with(PREFIX)) {
        "a line whose first key is \"homing\", which is reserved".into()
    } else {
        return Ok(size);
    };
    Err(StoreError::Refused(fault))
}

/// The events, each followed by a line break. `size` comes from [`check`].
pub(crate) fn join(events: &[Bytes], size: usize) -> Vec<u8> {
    let mut lines = Vec::with_capacity(size + MAX_CLOSING);
    for event in events {
        lines.extend_from_slice(event);
        lines.push(b'\n');
    }
    lines
}

/// Where each complete line lies, without its line break.
pub(crate) fn lines(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    memchr_iter(b'\n', bytes).map(move |end| std::mem::replace(&mut start, end + 1)..end)
}

/// The version that these lines need, after lines that needed `before`.
pub(crate) fn version_after(before: u32, lines: &[Bytes]) -> u32 {
    lines.iter().map(|line| declared_format(line)).fold(before, u32::max)
}

/// Turns event lines into commit number `number`.
pub(crate) fn close(lines: &mut Vec<u8>, version: u32, number: u64, at: Timestamp) {
    let at = at.as_millis();
    let bytes = lines.len();
    let fields = format!(r#"{{"homing":{version},"commit":{number},"at":{at},"bytes":{bytes}"#);
    lines.extend_from_slice(fields.as_bytes());
    let crc = crc32fast::hash(lines);
    lines.extend_from_slice(format!(",\"crc\":\"{crc:08x}\"}}\n").as_bytes());
}

/// What a closing line says.
#[derive(Clone, Copy)]
pub(crate) struct Closing {
    pub version: u32,
    pub number: u64,
    pub at: Timestamp,
    /// The size of the event lines before it.
    pub bytes: usize,
    crc: u32,
}

impl Closing {
    fn parse(mut line: &[u8]) -> Option<Self> {
        let version = field(&mut line, PREFIX)?.try_into().ok()?;
        if !(FIRST_FORMAT..=LATEST_FORMAT).contains(&version) {
            return None;
        }
        let number = field(&mut line, br#","commit":"#)?;
        let at = Timestamp::from_millis(field(&mut line, br#","at":"#)?);
        let bytes = field(&mut line, br#","bytes":"#)?.try_into().ok()?;
        let hex = line.strip_prefix(br#","crc":""#)?.strip_suffix(br#""}"#)?;
        if hex.len() != 8 || !hex.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) {
            return None;
        }
        let crc = u32::from_str_radix(str::from_utf8(hex).ok()?, 16).ok()?;
        Some(Self { version, number, at, bytes, crc })
    }

    /// The closing line with which `line` ends, and where it starts. Damage may have taken the line
    /// break before it. An event cannot end this way: it would need one more closing brace.
    pub(crate) fn ending(line: &[u8]) -> Option<(usize, Self)> {
        let from = line.len().saturating_sub(MAX_CLOSING);
        let start = from + memmem::rfind(&line[from..], PREFIX)?;
        Some((start, Self::parse(&line[start..])?))
    }

    /// Whether `commit`, which ends with this line but not its line break, is as it was written.
    pub(crate) fn vouches_for(&self, commit: &[u8]) -> bool {
        crc32fast::hash(&commit[..commit.len() - SUFFIX]) == self.crc
    }
}

/// Takes `name` and a decimal number off the front of `text`.
fn field(text: &mut &[u8], name: &[u8]) -> Option<u64> {
    let rest = text.strip_prefix(name)?;
    let (digits, rest) = rest.split_at(rest.iter().take_while(|c| c.is_ascii_digit()).count());
    *text = rest;
    str::from_utf8(digits).ok()?.parse().ok()
}

/// The version, if `line` is a closing line from a later release.
pub(crate) fn newer_version(mut line: &[u8]) -> Option<u32> {
    let version = field(&mut line, PREFIX)?.try_into().unwrap_or(u32::MAX);
    (version > LATEST_FORMAT).then_some(version)
}

/// What the front of a buffer holds.
pub(crate) enum Parsed {
    /// An intact commit of `len` bytes.
    Commit { closing: Closing, len: usize },
    /// No closing line.
    Unclosed,
    /// A closing line that ends at `len` and does not vouch for what is before it.
    Bad { detail: &'static str, len: usize },
    /// A later version's closing line.
    Newer(u32),
}

/// Reads commit number `number` from the front of `bytes`.
pub(crate) fn parse(bytes: &[u8], number: u64) -> Parsed {
    let Some(line) = lines(bytes).find(|line| bytes[line.clone()].starts_with(PREFIX)) else {
        return Parsed::Unclosed;
    };
    let text = &bytes[line.clone()];
    let len = line.end + 1;
    if let Some(version) = newer_version(text) {
        return Parsed::Newer(version);
    }
    let detail = match Closing::parse(text) {
        None => "has an unreadable closing line",
        Some(closing) if closing.number != number => "is missing or out of order",
        Some(closing) if closing.bytes != line.start || line.start == 0 => "has the wrong length",
        Some(closing) if !closing.vouches_for(&bytes[..line.end]) => "fails its checksum",
        Some(closing) => return Parsed::Commit { closing, len },
    };
    Parsed::Bad { detail, len }
}

/// Whether `tail`, which runs to the end of a journal, can be commit `number` partly written.
///
/// Any part of a write can be lost, but nothing is written after a commit until that is durable.
/// So a trace of a later commit, or of bytes beyond this one's closing line, proves damage.
pub(crate) fn could_be_torn(tail: &[u8], number: u64) -> bool {
    let unterminated = memchr::memrchr(b'\n', tail).map_or(0, |at| at + 1)..tail.len();
    lines(tail).chain([unterminated]).all(|range| {
        let line = &tail[range.clone()];
        let is_last = range.end + 1 >= tail.len();
        match Closing::ending(line).filter(|_| range.end < tail.len()) {
            Some((start, closing)) => {
                is_last && closing.number == number && closing.bytes == range.start + start
            }
            None => !line.starts_with(PREFIX) || (is_last && line.len() <= MAX_CLOSING),
        }
    })
}
