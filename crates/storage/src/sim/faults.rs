//! How the simulated machine can crash, and what is counted on it.

/// How a process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    /// The process dies and its locks go. What it wrote stays in the cache, synced or not.
    Process,
    /// Every process dies. Each unsynced sector, length and folder entry is kept or lost on its own.
    Power,
}

/// What a disk has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Calls of any kind, which is what [`SimDisk::crash_after`](super::SimDisk::crash_after) counts.
    pub calls: u64,
    /// Syncs of files and folders.
    pub syncs: u64,
    /// Bytes written.
    pub written: u64,
    /// Bytes read.
    pub read: u64,
    /// Crashes of either kind.
    pub crashes: u64,
}
