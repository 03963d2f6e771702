//! Cutting a journal back, with an account of what goes.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use homing_domain::TreeId;

use super::cursor::{Ahead, Cursor};
use super::folder::{ASIDE, Folder, TREES};
use super::owner::{Owner, Taken};
use super::{mail, marks};
use crate::disk::{File, Lock};
use crate::format::{self, BATCH, Closing};
use crate::{Position, Result, StoreError};

/// What [`repair`](super::upkeep::repair) or [`cut`] did.
#[derive(Debug, PartialEq, Eq)]
pub enum Repair {
    /// There is no such tree.
    Missing,
    /// The tree has an owner, and was left alone.
    Busy,
    /// Nothing had to go.
    Unchanged,
    /// The journal was cut back, and the tree is unfinished again. If nothing was kept, it is gone.
    Cut(Loss),
}

/// Exactly what a repair kept and what it could not.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// The path of the journal as it was.
    pub original: String,
    /// How many commits were kept.
    pub kept_commits: u64,
    /// How many events those hold.
    pub kept_events: u64,
    /// All the rest of the original, in order.
    pub dropped: Vec<Dropped>,
}

/// A stretch of the original that is not in the repaired journal. Displays as a phrase for users.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// The commits that were there, counted from 1. `None` if the damage hides which.
    pub commits: Option<RangeInclusive<u64>>,
    /// Its lines in the original, counted from 1.
    pub lines: RangeInclusive<u64>,
    /// Its bytes in the original.
    pub bytes: Range<u64>,
    /// Whether it passes its checksums. Such commits are dropped because they build on lost ones.
    pub intact: bool,
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let span = |noun, range: &RangeInclusive<u64>| match (range.start(), range.end()) {
            (first, last) if first == last => format!("{noun} {first}"),
            (first, last) => format!("{noun}s {first} to {last}"),
        };
        let what = self.commits.as_ref().map_or("data".into(), |commits| span("commit", commits));
        let state = if self.intact { "intact" } else { "damaged" };
        let len = self.bytes.end - self.bytes.start;
        let start = self.bytes.start;
        write!(f, "{state} {what} ({}, {len} bytes from byte {start})", span("line", &self.lines))
    }
}

pub(super) fn cut(folder: &Folder, tree: &TreeId, position: Position) -> Result<Repair> {
    let mut owner = match Owner::lock(folder, tree, false)? {
        Taken::Owned(owner) => owner,
        Taken::Busy => return Ok(Repair::Busy),
        Taken::Missing => return Ok(Repair::Missing),
    };
    let kept_events = pass_kept(&mut owner, position)?;
    if owner.is_at_end() {
        return Ok(Repair::Unchanged);
    }
    let cursor = &owner.cursor;
    let rest = cursor.read(cursor.offset, (owner.end - cursor.offset) as usize)?;
    let dropped = account(cursor, kept_events, &rest)?;
    let original = folder.aside_path(tree, "jsonl");
    if folder.disk.link(&cursor.path, &original).is_err() {
        copy(cursor, owner.end, &original)?;
    }
    folder.sync(ASIDE)?;
    replace(cursor)?;
    let original = folder.place(&original);
    let kept_commits = cursor.commits;
    Ok(Repair::Cut(Loss { original, kept_commits, kept_events, dropped }))
}

/// Moves past the intact commits that end before `position`, and counts their events.
fn pass_kept(owner: &mut Owner, position: Position) -> Result<u64> {
    let mut events = 0;
    while let Ahead::Commits(bytes, frames) = owner.cursor.ahead(owner.end, BATCH)? {
        let mut rest = &bytes[..];
        for (closing, len) in frames {
            let count = format::lines(&rest[..closing.bytes]).count() as u64;
            if events + count > position {
                return Ok(events);
            }
            events += count;
            rest = &rest[len..];
            owner.cursor.offset += len as u64;
            owner.cursor.commits += 1;
        }
    }
    Ok(events)
}

/// Puts what the cursor has passed in the journal's place. It is a new file, so readers notice.
fn replace(cursor: &Cursor) -> Result<()> {
    let Cursor { folder, tree, path, offset, .. } = cursor;
    let draft = format!("{TREES}/{tree}.{}.{}", folder.unique_name(), mail::DRAFT);
    let mut file = copy(cursor, *offset, &draft)?;
    // Locked before it has the journal's name, so that nobody builds on it until that is durable.
    file.try_lock(Lock::Owner).map_err(folder.failed("lock", &draft))?;
    // Open, so that if this process dies before the sync, the next owner makes up for it.
    marks::set_open(folder, tree)?;
    folder.rename(&draft, path)?;
    folder.sync(TREES)?;
    if *offset == 0 {
        return Owner::new(Cursor::new(folder, tree, file)?, 0).discard();
    }
    marks::set_idle(folder, tree)
}

/// Copies the journal's first `len` bytes to a new file and syncs it, or leaves nothing.
fn copy(cursor: &Cursor, len: u64, path: &str) -> Result<Box<dyn File>> {
    let folder = &cursor.folder;
    let file = folder.create(path)?;
    let copied = (0..len).step_by(BATCH).try_for_each(|offset| {
        let bytes = cursor.read(offset, BATCH.min((len - offset) as usize))?;
        file.write(offset, &bytes).map_err(folder.failed("write", path))
    });
    let synced = copied.and_then(|()| file.sync().map_err(folder.failed("sync", path)));
    if synced.is_err() {
        let _ = folder.remove(path);
    }
    synced.map(|()| file)
}

/// Divides `rest`, which follows the cursor, into intact and damaged stretches.
fn account(cursor: &Cursor, kept_events: u64, rest: &[u8]) -> Result<Vec<Dropped>> {
    let mut ledger = Ledger {
        dropped: Vec::new(),
        offset: cursor.offset,
        line: kept_events + cursor.commits + 1,
        commit: cursor.commits,
    };
    // Where the ledger ends, and the last closing line and its number.
    let mut done = 0;
    let mut closed = 0;
    let mut highest = cursor.commits;
    for line in format::lines(rest) {
        if let Some(version) = format::newer_version(&rest[line.clone()]) {
            return Err(StoreError::Newer { place: cursor.place(), version });
        }
        let Some((at, closing)) = Closing::ending(&rest[line.clone()]) else { continue };
        let start = (line.start + at).checked_sub(closing.bytes).filter(|&start| start >= closed);
        closed = line.end + 1;
        highest = closing.number;
        if let Some(start) = start.filter(|&start| closing.vouches_for(&rest[start..line.end])) {
            ledger.add(&rest[done..start], closing.number.saturating_sub(1), false);
            ledger.add(&rest[start..closed], closing.number, true);
            done = closed;
        }
    }
    ledger.add(&rest[done..closed], highest, false);
    ledger.add(&rest[closed..], 0, false);
    Ok(ledger.dropped)
}

struct Ledger {
    dropped: Vec<Dropped>,
    offset: u64,
    line: u64,
    commit: u64,
}

impl Ledger {
    /// Records the next stretch, which ends with commit number `last`.
    fn add(&mut self, bytes: &[u8], last: u64, intact: bool) {
        let Some((_, body)) = bytes.split_last() else { return };
        let first = if intact { last } else { self.commit.saturating_add(1) };
        let commits = (first <= last).then_some(first..=last);
        let end = self.offset + bytes.len() as u64;
        let last_line = self.line + format::lines(body).count() as u64;
        match self.dropped.last_mut() {
            Some(Dropped { commits: Some(run), lines, bytes, intact: true })
                if intact && run.end().checked_add(1) == Some(last) =>
            {
                *run = *run.start()..=last;
                *lines = *lines.start()..=last_line;
                bytes.end = end;
            }
            _ => {
                let lines = self.line..=last_line;
                let bytes = self.offset..end;
                self.dropped.push(Dropped { commits, lines, bytes, intact });
            }
        }
        self.offset = end;
        self.commit = last;
        self.line = last_line + u64::from(bytes.ends_with(b"\n"));
    }
}
