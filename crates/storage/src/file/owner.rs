//! Owning a journal: taking, mending, appending and giving up.

use std::io;

use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};

use super::cursor::{Ahead, Cursor, NOT_WHOLE};
use super::folder::{ASIDE, Folder, TREES, journal_path};
use super::watch::{self, Audience};
use super::{mail, marks, times};
use crate::disk::{Lock, Mode, Stamp};
use crate::format::{self, BATCH, MAX_COMMIT};
use crate::{Rest, Result, StoreError};

pub(super) enum Taken {
    Owned(Box<Owner>),
    Busy,
    Missing,
}

/// A locked journal. Dropping it unlocks it.
pub(super) struct Owner {
    pub cursor: Cursor,
    /// The journal's length.
    pub end: u64,
    appended: bool,
    /// A write or sync failed, so what the disk holds is unknown to this owner.
    failed: bool,
}

impl Owner {
    pub(super) fn new(cursor: Cursor, end: u64) -> Self {
        Self { cursor, end, appended: false, failed: false }
    }

    pub(super) fn take(folder: &Folder, tree: &TreeId, create: bool) -> Result<Taken> {
        let mut taken = Self::lock(folder, tree, create)?;
        if matches!(taken, Taken::Missing)
            && (marks::is_marked(folder, tree)? || mail::waits(folder, tree)?)
        {
            // These outlived their journal. Only its lock gives the right to clear them away.
            taken = Self::lock(folder, tree, true)?;
        }
        let Taken::Owned(mut owner) = taken else { return Ok(taken) };
        if marks::is_open(folder, tree)? {
            owner.mend()?;
        }
        if owner.end == 0 && !create {
            owner.discard()?;
            return Ok(Taken::Missing);
        }
        Ok(Taken::Owned(owner))
    }

    /// Locks the journal as it is.
    pub(super) fn lock(folder: &Folder, tree: &TreeId, create: bool) -> Result<Taken> {
        let path = journal_path(tree);
        loop {
            let file = if create {
                Some(folder.create(&path)?)
            } else {
                folder.open(&path, Mode::Write)?
            };
            let Some(mut file) = file else { return Ok(Taken::Missing) };
            if !file.try_lock(Lock::Owner).map_err(folder.failed("lock", &path))? {
                return Ok(Taken::Busy);
            }
            let cursor = Cursor::new(folder, tree, file)?;
            // Between the open and the lock, the last owner may have removed or replaced the file.
            if let Some(stamp) = cursor.stamp()? {
                return Ok(Taken::Owned(Box::new(Self::new(cursor, stamp.len))));
            }
        }
    }

    /// Makes an open journal whole and durable, before anything is decided from it.
    fn mend(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        let mut last = Bytes::new();
        let tail = loop {
            match cursor.ahead(self.end, BATCH)? {
                Ahead::Commits(bytes, frames) => {
                    cursor.offset += bytes.len() as u64;
                    cursor.commits += frames.len() as u64;
                    last = bytes.slice(bytes.len() - frames.last().map_or(0, |frame| frame.1)..);
                }
                Ahead::Tail(tail) => break tail,
                Ahead::Damage(_, detail) => return Err(cursor.damaged(detail)),
            }
        };
        self.end = cursor.offset;
        cursor.offset = 0;
        cursor.commits = 0;
        if !tail.is_empty() {
            self.set_aside(&tail)?;
        }
        // After a failed sync Linux keeps the pages but calls them clean, so only writing them again
        // gets them to the disk.
        let cursor = &self.cursor;
        cursor.file.write(self.end - last.len() as u64, &last).map_err(cursor.failed("write"))?;
        cursor.file.sync().map_err(cursor.failed("sync"))?;
        // A repair may have died between putting this file here and syncing its name.
        cursor.folder.sync(TREES)
    }

    fn set_aside(&self, tail: &[u8]) -> Result<()> {
        let Cursor { folder, tree, file, path, .. } = &self.cursor;
        let kept = folder.aside_path(tree, "torn");
        folder.write_new(&kept, tail)?;
        folder.sync(ASIDE)?;
        file.truncate(self.end).map_err(self.cursor.failed("truncate"))?;
        tracing::warn!(
            "{} ended with an unfinished commit at byte {}; its {} bytes were moved to {}",
            folder.place(path),
            self.end,
            tail.len(),
            folder.place(&kept),
        );
        Ok(())
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.cursor.offset == self.end
    }

    /// Makes the next commits ready. The journal is whole by now, so anything else is damage.
    pub(super) fn read(&mut self) -> Result<()> {
        match self.cursor.ahead(self.end, BATCH)? {
            Ahead::Commits(bytes, frames) => self.cursor.accept(&bytes, &frames),
            Ahead::Tail(_) if self.is_at_end() => {}
            Ahead::Tail(_) => return Err(self.cursor.damaged(NOT_WHOLE)),
            Ahead::Damage(_, detail) => return Err(self.cursor.damaged(detail)),
        }
        Ok(())
    }

    pub(super) fn append(&mut self, at: Timestamp, events: &[Bytes]) -> Result<()> {
        self.check_sound()?;
        if !self.is_at_end() || !self.cursor.ready.is_empty() {
            return Err(StoreError::unread());
        }
        let mut commit = format::join(events, format::check(events, MAX_COMMIT)?);
        let version = format::version_after(self.cursor.version, events);
        format::close(&mut commit, version, self.cursor.commits + 1, at);
        self.failed = true;
        if !self.appended {
            self.prepare()?;
        }
        self.write(&commit)?;
        self.check_named()?;
        self.failed = false;
        self.cursor.version = version;
        self.cursor.pass(events, commit.len());
        self.end = self.cursor.offset;
        if !std::mem::replace(&mut self.appended, true) {
            watch::notify(&self.cursor.folder, &self.cursor.tree, Audience::Others);
        }
        Ok(())
    }

    /// Makes the journal's name and mark durable, so that a crash can tear only a marked journal.
    fn prepare(&self) -> Result<()> {
        let Cursor { folder, tree, .. } = &self.cursor;
        times::forget(folder, tree);
        marks::set_open(folder, tree)?;
        if self.end == 0 { folder.sync(TREES) } else { Ok(()) }
    }

    fn write(&self, commit: &[u8]) -> Result<()> {
        let Self { cursor, end, .. } = self;
        let written = cursor.file.write(*end, commit).map_err(cursor.failed("write"));
        let synced = written.and_then(|()| cursor.file.sync().map_err(cursor.failed("sync")));
        if synced.is_err() {
            // A reader's own sync would now succeed, and it would show what the disk may not hold.
            let _ = cursor.file.truncate(*end);
        }
        synced
    }

    /// Writes to a deleted file succeed, and nobody would ever read them.
    fn check_named(&self) -> Result<()> {
        let Cursor { folder, path, .. } = &self.cursor;
        match self.cursor.stamp()? {
            Some(_) => Ok(()),
            None => Err(folder.gone(path)),
        }
    }

    fn check_sound(&self) -> Result<()> {
        if self.failed {
            let cause = io::Error::other("an earlier write failed, which ended this ownership");
            return Err(self.cursor.failed("write")(cause));
        }
        Ok(())
    }

    pub(super) fn release(self, rest: Rest) -> Result<()> {
        self.check_sound()?;
        if self.end == 0 {
            return self.discard();
        }
        let folder = self.cursor.folder.clone();
        let tree = self.cursor.tree.clone();
        let audience = match rest {
            Rest::Runnable => Some(Audience::All),
            // Another process may outlive this one, and has to learn of the deadline.
            Rest::Idle(Some(_)) if self.appended => Some(Audience::Others),
            _ => None,
        };
        if self.appended {
            times::record(&folder, &tree, || self.cursor.file.stamp().ok().map(Stamp::changed));
        }
        match rest {
            Rest::Finished => marks::clear(&folder, &tree)?,
            Rest::Idle(_) | Rest::Runnable => marks::set_idle(&folder, &tree)?,
        }
        drop(self);
        if let Some(audience) = audience {
            watch::notify(&folder, &tree, audience);
        }
        Ok(())
    }

    /// Removes an empty journal. It goes last, since its name is what keeps other owners out.
    pub(super) fn discard(self) -> Result<()> {
        let Cursor { folder, tree, path, .. } = &self.cursor;
        mail::set_all_aside(folder, tree)?;
        if marks::is_marked(folder, tree)? {
            // The mark may belong to a journal whose deletion is not durable yet.
            folder.sync(TREES)?;
        }
        marks::clear(folder, tree)?;
        folder.remove(path)
    }

    pub(super) fn delete(self) -> Result<bool> {
        self.check_sound()?;
        let Cursor { folder, tree, path, .. } = &self.cursor;
        let gate = mail::gate(folder, Lock::Exclusive)?;
        if mail::waits(folder, tree)? {
            return Ok(false);
        }
        folder.remove(path)?;
        drop(gate);
        folder.sync(TREES)?;
        // The marks go after the journal, so that a crash cannot leave unfinished work unmarked.
        // The name is free by now, so clearing them takes a new lock.
        if marks::is_marked(folder, tree)?
            && let Taken::Owned(empty) = Self::lock(folder, tree, true)?
            && empty.end == 0
        {
            // The new file may be one whose first commit failed, and was cut off without a sync.
            empty.cursor.file.sync().map_err(empty.cursor.failed("sync"))?;
            empty.discard()?;
        }
        Ok(true)
    }
}
