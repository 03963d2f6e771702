//! A cache of when journals last changed, which spares a listing one `stat` for each tree.
//!
//! It is a table of fixed size with no lock and no sync. A tree whose slot is empty, torn or taken
//! by another is simply looked at, so deleting the file loses nothing. Small stores do without it.

use homing_domain::{Timestamp, TreeId};

use super::folder::{Folder, TREES};
use crate::Result;
use crate::disk::Mode;

const PATH: &str = "times.cache";
const SLOTS: u64 = 1 << 19;
/// A time, then a check that ties it to one tree.
const SLOT: usize = 16;
/// The size that `trees/` itself reaches with a few thousand names in it.
const WORTHWHILE: u64 = 64 << 10;

/// FNV-1a, which unlike the standard library's hashes is the same in every release.
fn hash(tree: &str) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    tree.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

fn offset(hash: u64) -> u64 {
    (hash ^ (hash >> 32)) % SLOTS * SLOT as u64
}

/// Called before a journal changes.
pub(super) fn forget(folder: &Folder, tree: &TreeId) {
    if let Ok(Some(table)) = folder.open(PATH, Mode::Write) {
        let _ = table.write(offset(hash(tree.as_str())), &[0; SLOT]);
    }
}

/// Called when a journal has stopped changing.
pub(super) fn record(folder: &Folder, tree: &TreeId, changed: impl FnOnce() -> Option<Timestamp>) {
    let is_large = || folder.disk.stamp(TREES).is_ok_and(|stamp| stamp.len >= WORTHWHILE);
    let create = |_| is_large().then(|| folder.create(PATH).ok()).flatten();
    if let Some(table) = folder.disk.open(PATH, Mode::Write).map_or_else(create, Some)
        && let Some(millis) = changed().map(Timestamp::as_millis)
    {
        let hash = hash(tree.as_str());
        let _ =
            table.write(offset(hash), [millis, millis ^ hash].map(u64::to_le_bytes).as_flattened());
    }
}

#[derive(Default)]
pub(super) struct Times(Vec<u8>);

impl Times {
    pub(super) fn load(folder: &Folder) -> Result<Self> {
        let Some(table) = folder.open(PATH, Mode::Read)? else { return Ok(Self::default()) };
        table.read(0, SLOTS as usize * SLOT).map(Self).map_err(folder.failed("read", PATH))
    }

    pub(super) fn get(&self, tree: &str) -> Option<Timestamp> {
        let hash = hash(tree);
        let (millis, rest) = self.0.get(offset(hash) as usize..)?.split_first_chunk()?;
        let millis = u64::from_le_bytes(*millis);
        let check = u64::from_le_bytes(*rest.first_chunk()?);
        (millis ^ hash == check).then(|| Timestamp::from_millis(millis))
    }
}
