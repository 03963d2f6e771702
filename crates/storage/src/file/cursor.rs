//! Reading a journal, which its owner may be writing or mending meanwhile.

use std::io;

use bytes::Bytes;
use homing_domain::{FIRST_FORMAT, TreeId};

use super::folder::{Folder, journal_path};
use super::marks;
use crate::disk::{File, Mode, Stamp};
use crate::format::{self, BATCH, MAX_CLOSING, MAX_COMMIT, Parsed};
use crate::{Commit, Position, Result, SharedList, StoreError};

/// Events this near each other are fetched with one read.
const NEAR: u64 = 8 << 10;
/// Enough for a usual first commit.
const PEEK: usize = 16 << 10;

pub(super) const NOT_WHOLE: &str = "is not whole";

/// Where an event's line lies. The checksum catches damage done since its commit was checked.
#[derive(Clone, Copy)]
struct Span {
    offset: u64,
    len: u32,
    crc: u32,
}

impl Span {
    fn end(self) -> u64 {
        self.offset + u64::from(self.len)
    }
}

/// What lies at a cursor.
pub(super) enum Ahead {
    /// Intact commits, and their bytes.
    Commits(Bytes, Vec<Frame>),
    /// The rest of the file, which could be one partly written commit. Empty at a clean end.
    Tail(Vec<u8>),
    /// Bytes that no crash explains, and what is wrong with the commit that should be there.
    Damage(Vec<u8>, &'static str),
}

/// A commit's closing line, and its whole length.
pub(super) type Frame = (format::Closing, usize);

/// What a [`Bookmark`](crate::Bookmark) holds: a follower's cursor without its file.
pub(super) struct Place {
    stamp: Stamp,
    offset: u64,
    commits: u64,
    version: u32,
    spans: SharedList<Span>,
    behind: Vec<u8>,
}

/// An open journal and how far it has been read.
pub(super) struct Cursor {
    pub folder: Folder,
    pub tree: TreeId,
    pub path: String,
    pub file: Box<dyn File>,
    /// The end of the last commit passed.
    pub offset: u64,
    pub commits: u64,
    /// The version of the format that those commits need.
    pub version: u32,
    /// Commits that were read and have not been handed over.
    pub ready: Vec<Commit>,
    id: u64,
    spans: SharedList<Span>,
    /// The file's stamp at the last poll.
    polled: Option<Stamp>,
    /// The bytes before `offset`, by which a follower sees that its history was cut.
    behind: Vec<u8>,
    /// The file's stamp and last bytes when a follower stopped at an unfinished tail.
    stalled: Option<(Stamp, Vec<u8>)>,
}

impl Cursor {
    pub(super) fn new(folder: &Folder, tree: &TreeId, file: Box<dyn File>) -> Result<Self> {
        let path = journal_path(tree);
        let id = file.stamp().map_err(folder.failed("look at", &path))?.id;
        Ok(Self {
            folder: folder.clone(),
            tree: tree.clone(),
            path,
            file,
            offset: 0,
            commits: 0,
            version: FIRST_FORMAT,
            ready: Vec::new(),
            id,
            spans: SharedList::default(),
            polled: None,
            behind: Vec::new(),
            stalled: None,
        })
    }

    pub(super) fn open(folder: &Folder, tree: &TreeId) -> Result<Option<Self>> {
        let file = folder.open(&journal_path(tree), Mode::Read)?;
        file.map(|file| Self::new(folder, tree, file)).transpose()
    }

    /// Opens a journal that holds a commit, with its first commits ready.
    pub(super) fn follow(folder: &Folder, tree: &TreeId) -> Result<Option<Self>> {
        let Some(mut cursor) = Self::open(folder, tree)? else { return Ok(None) };
        cursor.poll(BATCH)?;
        Ok((cursor.commits > 0).then_some(cursor))
    }

    /// Opens a journal at a place that was reached earlier, unless its history has changed since.
    pub(super) fn resume(folder: &Folder, tree: &TreeId, place: &Place) -> Result<Option<Self>> {
        let Some(mut cursor) = Self::open(folder, tree)? else { return Ok(None) };
        let Some(stamp) = cursor.stamp()? else { return Ok(None) };
        // A write that added nothing, as by an editor, may have changed any byte.
        let is_rewritten = stamp.len == place.stamp.len && stamp.modified != place.stamp.modified;
        if stamp.id != place.stamp.id || is_rewritten {
            return Ok(None);
        }
        // With the file closed meanwhile, a new one may have been given its number. So both ends
        // are compared too: the last commit's checksum, and the first event, with its incarnation.
        if cursor.last_bytes(place.offset)? != place.behind {
            return Ok(None);
        }
        cursor.offset = place.offset;
        cursor.commits = place.commits;
        cursor.version = place.version;
        cursor.spans = place.spans.clone();
        cursor.behind = place.behind.clone();
        match cursor.events(&[0]) {
            Err(StoreError::Damaged { .. }) => Ok(None),
            first => first.map(|_| Some(cursor)),
        }
    }

    /// Where a follower is, once it has handed over all that it read.
    pub(super) fn place_reached(&self) -> Option<Place> {
        let stamp = self.polled.filter(|_| self.ready.is_empty())?;
        Some(Place {
            stamp,
            offset: self.offset,
            commits: self.commits,
            version: self.version,
            spans: self.spans.clone(),
            behind: self.behind.clone(),
        })
    }

    /// Whether the journal holds a durable commit. Reads it only if the marks leave a doubt.
    pub(super) fn has_commit(&mut self) -> Result<bool> {
        if self.stamp()?.is_none_or(|stamp| stamp.len == 0) {
            return Ok(false);
        }
        Ok(!marks::is_open(&self.folder, &self.tree)? || (self.poll(PEEK)? && self.commits > 0))
    }

    /// The file's stamp, if the journal's name still stands for this file.
    pub(super) fn stamp(&self) -> Result<Option<Stamp>> {
        Ok(self.folder.stamp(&self.path)?.filter(|stamp| stamp.id == self.id))
    }

    /// Makes the next durable commits ready, without a lock. `false` if the journal is gone.
    pub(super) fn poll(&mut self, batch: usize) -> Result<bool> {
        let mut suspect = None;
        loop {
            let Some(stamp) = self.stamp()? else { return Ok(false) };
            self.polled = Some(stamp);
            if stamp.len == self.offset || self.is_stalled(stamp)? {
                return Ok(true);
            }
            if self.last_bytes(self.offset)? != self.behind {
                return Ok(false);
            }
            let ahead = self.ahead(stamp.len, batch)?;
            // Asked after reading: if the journal is not open now, all that was read is durable.
            let open = marks::is_open(&self.folder, &self.tree)?;
            let (bytes, detail) = match ahead {
                Ahead::Commits(bytes, frames) => {
                    if open && !self.is_followed(self.offset + bytes.len() as u64)? {
                        self.file.sync().map_err(self.failed("sync"))?;
                    }
                    self.accept(&bytes, &frames);
                    return Ok(true);
                }
                Ahead::Tail(tail) if open || tail.is_empty() => {
                    let last = tail[tail.len().saturating_sub(MAX_CLOSING)..].to_vec();
                    self.stalled = (!last.is_empty()).then_some((stamp, last));
                    return Ok(true);
                }
                Ahead::Tail(tail) => (tail, NOT_WHOLE),
                Ahead::Damage(bytes, detail) => (bytes, detail),
            };
            // An owner may have been at work under this read. Damage is what looks the same twice.
            let seen = Some((stamp, crc32fast::hash(&bytes)));
            if std::mem::replace(&mut suspect, seen) == seen || self.is_settled(&bytes, stamp)? {
                return Err(self.damaged(detail));
            }
        }
    }

    /// A commit with anything after it was synced before that was written. The length is taken
    /// afresh, since the one from before the read may have counted a torn tail that is gone now.
    fn is_followed(&self, end: u64) -> Result<bool> {
        Ok(self.file.stamp().map_err(self.failed("look at"))?.len > end)
    }

    /// Whether bad bytes are still there in a file that has only grown, as under a busy owner.
    fn is_settled(&self, bytes: &[u8], stamp: Stamp) -> Result<bool> {
        let closed = matches!(format::parse(bytes, self.commits + 1), Parsed::Bad { len, .. }
            if self.offset + (len as u64) < stamp.len);
        Ok(closed && self.read(self.offset, bytes.len())? == bytes)
    }

    /// The file's length, if the last poll stopped at an unfinished tail.
    pub(super) fn stalled_at(&self) -> Option<u64> {
        self.stalled.as_ref().map(|(stamp, _)| stamp.len).filter(|&len| len > self.offset)
    }

    fn is_stalled(&self, stamp: Stamp) -> Result<bool> {
        match &self.stalled {
            Some((then, last)) if *then == stamp => {
                Ok(self.read(stamp.len - last.len() as u64, last.len())? == *last)
            }
            _ => Ok(false),
        }
    }

    fn last_bytes(&self, end: u64) -> Result<Vec<u8>> {
        let len = end.min(32);
        self.read(end - len, len as usize)
    }

    /// Looks at about `batch` bytes, or at one larger commit, of a file that is `end` long.
    pub(super) fn ahead(&self, end: u64, batch: usize) -> Result<Ahead> {
        let left = usize::try_from(end.saturating_sub(self.offset)).unwrap_or(usize::MAX);
        let mut bytes = self.read(self.offset, left.min(batch))?;
        loop {
            let (frames, len, stop) = self.frames(&bytes);
            let mut is_all = bytes.len() == left;
            let detail = match stop {
                _ if len > 0 => {
                    bytes.truncate(len);
                    return Ok(Ahead::Commits(bytes.into(), frames));
                }
                Parsed::Newer(version) => {
                    return Err(StoreError::Newer { place: self.place(), version });
                }
                Parsed::Bad { detail, .. } => Some(detail),
                _ if is_all || bytes.len() > MAX_COMMIT + MAX_CLOSING => None,
                _ => {
                    let wanted = (left - bytes.len()).min(bytes.len().max(batch));
                    let more = self.read(self.offset + bytes.len() as u64, wanted)?;
                    bytes.extend_from_slice(&more);
                    // Nothing more means that the file was cut meanwhile.
                    is_all = more.is_empty();
                    if !is_all {
                        continue;
                    }
                    None
                }
            };
            return Ok(if is_all && format::could_be_torn(&bytes, self.commits + 1) {
                Ahead::Tail(bytes)
            } else {
                Ahead::Damage(bytes, detail.unwrap_or(NOT_WHOLE))
            });
        }
    }

    /// The intact commits at the front of `bytes`, their length, and what follows them.
    fn frames(&self, bytes: &[u8]) -> (Vec<Frame>, usize, Parsed) {
        let mut frames = Vec::new();
        let mut done = 0;
        loop {
            match format::parse(&bytes[done..], self.commits + 1 + frames.len() as u64) {
                Parsed::Commit { closing, len } => {
                    frames.push((closing, len));
                    done += len;
                }
                stop => return (frames, done, stop),
            }
        }
    }

    /// Moves past commits that [`Self::ahead`] found, and makes them ready.
    pub(super) fn accept(&mut self, bytes: &Bytes, frames: &[Frame]) {
        let mut start = 0;
        for &(closing, len) in frames {
            let lines = bytes.slice(start..start + closing.bytes);
            let events: Vec<_> = format::lines(&lines).map(|line| lines.slice(line)).collect();
            let first = self.spans.len() as Position;
            self.pass(&events, len);
            self.version = self.version.max(closing.version);
            self.ready.push(Commit { first, at: closing.at, events });
            start += len;
        }
        self.behind = bytes[bytes.len().saturating_sub(32)..].to_vec();
    }

    /// Moves past one commit of `len` bytes.
    pub(super) fn pass(&mut self, events: &[Bytes], len: usize) {
        let mut offset = self.offset;
        self.spans.extend(events.iter().map(|event| {
            let span = Span { offset, len: event.len() as u32, crc: crc32fast::hash(event) };
            offset = span.end() + 1;
            span
        }));
        self.offset += len as u64;
        self.commits += 1;
    }

    /// Fetches events that were passed, with one read for each run of neighbours.
    pub(super) fn events(&self, at: &[Position]) -> Result<Vec<Bytes>> {
        let mut wanted = Vec::with_capacity(at.len());
        for (index, &position) in at.iter().enumerate() {
            let span = self.spans.get(position as usize);
            wanted.push((*span.ok_or_else(|| StoreError::no_event(position))?, index));
        }
        wanted.sort_unstable_by_key(|(span, _)| span.offset);
        let mut events = vec![Bytes::new(); at.len()];
        for run in wanted.chunk_by(|(a, _), (b, _)| b.offset <= a.end() + NEAR) {
            let start = run[0].0.offset;
            let end = run[run.len() - 1].0.end();
            let bytes = Bytes::from(self.read(start, (end - start) as usize)?);
            for &(span, index) in run {
                let line = (span.offset - start) as usize..(span.end() - start) as usize;
                if bytes.get(line.clone()).map(crc32fast::hash) != Some(span.crc) {
                    let detail = format!("event {} has changed since it was read", at[index]);
                    let place = self.place();
                    let offset = span.offset;
                    return Err(StoreError::Damaged { place, offset, detail });
                }
                events[index] = bytes.slice(line);
            }
        }
        Ok(events)
    }

    pub(super) fn events_passed(&self) -> u64 {
        self.spans.len() as u64
    }

    pub(super) fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        self.file.read(offset, len).map_err(self.failed("read"))
    }

    pub(super) fn damaged(&self, detail: &str) -> StoreError {
        let detail = format!("commit {} {detail}", self.commits + 1);
        StoreError::Damaged { place: self.place(), offset: self.offset, detail }
    }

    pub(super) fn failed(&self, action: &'static str) -> impl FnOnce(io::Error) -> StoreError {
        self.folder.failed(action, &self.path)
    }

    pub(super) fn place(&self) -> String {
        self.folder.place(&self.path)
    }
}
