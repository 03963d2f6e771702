//! The feed's log: a file of commits as a journal has them, each with one batch.
//!
//! Readers take no lock, and stop at the first commit that is not intact. A writer holds the
//! file's lock, and writes over whatever follows the intact ones.

use bytes::Bytes;
use homing_domain::{FIRST_FORMAT, Timestamp};

use crate::Result;
use crate::disk::{File, Lock, Mode};
use crate::feed::{Batches, Write};
use crate::file::folder::{Folder, TREES};
use crate::file::mail::DRAFT;
use crate::format::{self, MAX_COMMIT, Parsed};

const PATH: &str = "feed.cache";

/// Enough of a closing line's end to hold its checksum.
const LAST_BYTES: usize = 32;

/// How far one reader has come.
#[derive(Default)]
pub(super) struct Log {
    offset: u64,
    commits: u64,
    /// The bytes before `offset`, by which it sees that the file is no longer the one that it read.
    behind: Vec<u8>,
}

impl Log {
    pub(super) fn read(&mut self, folder: &Folder) -> Result<Batches> {
        let Some(file) = folder.open(PATH, Mode::Read)? else {
            let restarted = std::mem::take(self).commits > 0;
            return Ok(Batches { restarted, batches: Vec::new() });
        };
        let unread = self.unread(folder, &*file)?;
        let restarted = unread.is_none();
        let mut rest = match unread {
            Some(unread) => unread,
            None => {
                *self = Self::default();
                self.unread(folder, &*file)?.unwrap_or_default()
            }
        };
        let mut batches = Vec::new();
        while let Parsed::Commit { closing, len } = format::parse(&rest, self.commits + 1) {
            let commit = rest.split_to(len);
            self.pass(&commit);
            batches.push(commit.slice(..closing.bytes - 1));
        }
        Ok(Batches { restarted, batches })
    }

    pub(super) fn write(&mut self, folder: &Folder, batch: Bytes, how: Write) -> Result<bool> {
        let file = folder.wait_for_lock(PATH, Mode::Create, Lock::Exclusive)?;
        // Between the open and the lock, the last writer may have replaced the file.
        let locked = file.stamp().map_err(folder.failed("look at", PATH))?;
        if folder.stamp(PATH)?.is_none_or(|named| named.id != locked.id) {
            return Ok(false);
        }
        let Some(unread) = self.unread(folder, &*file)? else { return Ok(false) };
        if matches!(format::parse(&unread, self.commits + 1), Parsed::Commit { .. }) {
            return Ok(false);
        }
        if how == Write::Replace {
            *self = Self::default();
        }
        let lines = [batch];
        let mut commit = format::join(&lines, format::check(&lines, MAX_COMMIT)?);
        let now = Timestamp::default().after(folder.disk.now());
        format::close(&mut commit, FIRST_FORMAT, self.commits + 1, now);

        if how == Write::Replace {
            // Beside the journals, where `gc` finds one that a crash left.
            let draft = format!("{TREES}/feed.{}.{DRAFT}", folder.unique_name());
            folder.write_new(&draft, &commit)?;
            folder.rename(&draft, PATH)?;
        } else {
            if !unread.is_empty() {
                file.truncate(self.offset).map_err(folder.failed("truncate", PATH))?;
            }
            file.write(self.offset, &commit).map_err(folder.failed("write", PATH))?;
            if how == Write::AppendDurably {
                file.sync().map_err(folder.failed("sync", PATH))?;
            }
        }
        if self.commits == 0 {
            folder.sync(".")?;
        }
        self.pass(&commit);
        Ok(true)
    }

    /// All that follows the commits passed. `None` if the file does not have those.
    fn unread(&self, folder: &Folder, file: &dyn File) -> Result<Option<Bytes>> {
        let len = file.stamp().map_err(folder.failed("look at", PATH))?.len;
        let start = self.offset - self.behind.len() as u64;
        let bytes = file.read(start, len.saturating_sub(start) as usize);
        let bytes = Bytes::from(bytes.map_err(folder.failed("read", PATH))?);
        Ok(bytes.starts_with(&self.behind).then(|| bytes.slice(self.behind.len()..)))
    }

    fn pass(&mut self, commit: &[u8]) {
        self.offset += commit.len() as u64;
        self.commits += 1;
        self.behind = commit[commit.len().saturating_sub(LAST_BYTES)..].to_vec();
    }
}
