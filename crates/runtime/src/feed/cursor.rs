//! A reader's place in the feed, which outlasts the log that it came from.

use std::collections::BTreeSet;
use std::fmt;

use homing_domain::{Timestamp, sha256};

use super::batch::{EntryKind, Mark, Seq, Term, mark};
use super::index::{Index, Placed};
use super::selection::Topic;
use crate::{Error, ErrorKind, Result};

/// How a cursor that goes by time starts. Release 0.1 gave no others.
const BY_TIME: char = 'c';

/// The most outcomes above its floor that such a cursor names.
const MAX_ABOVE: usize = 128;

#[derive(Clone)]
pub(super) struct Cursor {
    topic: Topic,
    /// Says which log `seq` counts in. No log has the term 0.
    term: Term,
    pub(super) seq: Seq,
    /// Of all the outcomes up to `seq`, in any order. It finds the same place in another log.
    digest: u64,
    given: Option<Given>,
}

/// What a cursor that went by time had given. It lasts until the reader is past `until`.
#[derive(Clone)]
struct Given {
    /// The feed's end when that cursor was presented. Later entries are new, whatever their time.
    until: Seq,
    floor: Mark,
    above: BTreeSet<u64>,
}

impl Given {
    fn parse(until: Seq, numbers: &[u64]) -> Option<Self> {
        let [millis, bits, above @ ..] = numbers else { return None };
        let floor = (Timestamp::from_millis(*millis), *bits);
        Some(Self { until, floor, above: above.iter().copied().take(MAX_ABOVE).collect() })
    }
}

impl Cursor {
    /// The cursor of the outcomes from `time` on.
    pub(super) fn since(time: Timestamp) -> String {
        sealed(&format!("{BY_TIME}{:x}-0", time.as_millis()))
    }

    /// No text is the feed's start.
    pub(super) fn parse(topic: Topic, text: Option<&str>) -> Result<Self> {
        let start = Self { topic, term: 0, seq: 0, digest: 0, given: None };
        let Some(text) = text else { return Ok(start) };
        start.with_text(text).ok_or_else(|| {
            Error::new(ErrorKind::Invalid, "that is not a cursor; pass one as it was given")
        })
    }

    fn with_text(self, text: &str) -> Option<Self> {
        let body = text.rsplit_once('.').filter(|(body, _)| sealed(body) == text)?.0;
        let mut chars = body.chars();
        let letter = chars.next()?;
        let numbers = chars.as_str().split('-').map(|n| u64::from_str_radix(n, 16).ok());
        let numbers: Vec<u64> = numbers.collect::<Option<_>>()?;
        if letter == BY_TIME && self.topic == Topic::Outcomes {
            return Some(Self { given: Some(Given::parse(Seq::MAX, &numbers)?), ..self });
        }
        let [term, seq, digest, ref rest @ ..] = numbers[..] else { return None };
        let given = match rest {
            [] => None,
            [until, rest @ ..] => Some(Given::parse(*until, rest)?),
        };
        (letter == self.letter()).then_some(Self { term, seq, digest, given, ..self })
    }

    fn letter(&self) -> char {
        match self.topic {
            Topic::All => 'f',
            Topic::Outcomes => 'o',
            Topic::Requests => 'r',
        }
    }

    /// Finds its place in this log. Where that is in doubt it goes back, and so repeats entries.
    pub(super) fn enter(&mut self, index: &Index) {
        // How far this log is known to be the one that the cursor came from.
        let shared = match self.term {
            0 => index.last,
            term => index.terms.get(&term).copied().unwrap_or(0),
        };
        if self.seq > shared {
            self.find_by_digest(index, shared);
        }
        if let Some(given) = &mut self.given {
            given.until = given.until.min(shared);
        }
        self.term = index.term;
    }

    /// Goes to just after the same outcomes as it has passed, or else back to `shared`.
    fn find_by_digest(&mut self, index: &Index, shared: Seq) {
        let passed = std::mem::take(&mut self.digest);
        self.seq = shared;
        let mut digest = 0;
        for entry in index.entries(self.topic, 0) {
            if entry.seq <= shared {
                digest ^= fingerprint(entry);
                self.digest = digest;
                continue;
            }
            // The digest cannot tell whether a request or a pause was given.
            if !matches!(entry.item.kind, EntryKind::Outcome { .. }) {
                return;
            }
            digest ^= fingerprint(entry);
            if digest == passed {
                self.seq = entry.seq;
                self.digest = digest;
                return;
            }
        }
    }

    /// Whether a cursor that went by time has given this entry.
    pub(super) fn has_given(&self, entry: Placed<'_>) -> bool {
        let mark = mark(entry.summary.incarnation, entry.item);
        let given = self.given.as_ref().filter(|given| entry.seq <= given.until);
        given.is_some_and(|given| mark <= given.floor || given.above.contains(&mark.1))
    }

    pub(super) fn pass(&mut self, entry: Placed<'_>) {
        self.seq = entry.seq;
        self.digest ^= fingerprint(entry);
        self.given.take_if(|given| entry.seq >= given.until);
    }

    /// Called when no entry follows it.
    pub(super) fn reach_end(&mut self) {
        self.given = None;
    }
}

/// 44 bits for an outcome. Requests and pauses leave the feed, so they count for nothing.
fn fingerprint(entry: Placed<'_>) -> u64 {
    if !matches!(entry.item.kind, EntryKind::Outcome { .. }) {
        return 0;
    }
    let hash = sha256(entry.item.id(entry.summary.incarnation));
    u64::from_str_radix(&hash[..11], 16).unwrap_or_default()
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut numbers = vec![self.term, self.seq, self.digest];
        if let Some(Given { until, floor, above }) = &self.given {
            numbers.extend([*until, floor.0.as_millis(), floor.1]);
            numbers.extend(above);
        }
        let numbers: Vec<String> = numbers.iter().map(|number| format!("{number:x}")).collect();
        f.write_str(&sealed(&format!("{}{}", self.letter(), numbers.join("-"))))
    }
}

/// Adds a checksum. Models copy cursors by hand, and a slip would repeat or skip an outcome unseen.
fn sealed(body: &str) -> String {
    format!("{body}.{}", &sha256(body)[..4])
}
