//! A simulated disk, on which the real file store runs, and a [simulated database](SimDatabase).
//!
//! The disk starts no thread and reads no clock, so on a current-thread runtime a seed replays exactly.
//! Each store operation yields before and after its disk calls, and a fault can strike at any call.

mod faults;
mod leased;
mod node;
mod process;
mod world;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use self::faults::{Counts, Crash};
pub use self::leased::{LeaseCounts, Network, SimDatabase, SimWorker};
use self::process::Process;
use self::world::World;
use crate::{FileStore, StoreError, lock};

/// One disk with one store on it. Clones are the same disk.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<World>>);

impl SimDisk {
    /// An empty disk whose every choice follows from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(World::new(seed))))
    }

    /// Starts a process and opens the store in it. Once it has crashed, all its calls fail.
    pub async fn open(&self) -> Result<FileStore, StoreError> {
        FileStore::on(Arc::new(Process::start(self.0.clone())), "sim").await
    }

    /// Ends every process now, and forgets a crash that was planned.
    pub fn crash(&self, crash: Crash) {
        let mut world = lock(&self.0);
        world.faults.crash = None;
        world.crash(crash, None);
    }

    /// Lets `calls` more calls succeed, and crashes at the next. [`Crash::Process`] ends only the
    /// process that makes it.
    pub fn crash_after(&self, calls: u64, crash: Crash) {
        lock(&self.0).faults.crash = Some((calls, crash));
    }

    /// Resolves at the first crash after this call.
    pub fn next_crash(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut crashes = lock(&self.0).crashes.subscribe();
        async move {
            if crashes.changed().await.is_err() {
                std::future::pending().await
            }
        }
    }

    /// Lets `calls` more calls succeed, and fails the next with an I/O error and no effect.
    pub fn fail_after(&self, calls: u64) {
        lock(&self.0).faults.call = Some(calls);
    }

    /// Lets `syncs` more syncs succeed, and fails the next as Linux does: sectors that did not reach
    /// the disk stay readable, but no later sync writes them.
    pub fn fail_sync_after(&self, syncs: u64) {
        lock(&self.0).faults.sync = Some(syncs);
    }

    /// Limits [`Self::stored_bytes`]. A write past the limit is cut short and fails.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        lock(&self.0).faults.capacity = bytes;
    }

    /// Makes syncs do nothing, to show that a test notices.
    pub fn ignore_syncs(&self) {
        lock(&self.0).faults.ignore_syncs = true;
    }

    /// Makes new watches fail, as when the system has none left.
    pub fn refuse_watches(&self) {
        lock(&self.0).faults.refuse_watches = true;
    }

    /// Tells every watch that it has missed changes.
    pub fn overflow_watches(&self) {
        lock(&self.0).overflow_watches();
    }

    /// Forgets every planned fault and limit.
    pub fn heal(&self) {
        lock(&self.0).faults = Default::default();
    }

    /// Makes each sync take this long on tokio's clock. The default is no time.
    pub fn set_sync_time(&self, time: Duration) {
        lock(&self.0).sync_time = time;
    }

    /// What has been done so far.
    pub fn counts(&self) -> Counts {
        lock(&self.0).counts
    }

    /// The size of all files, each counted once however many names it has.
    pub fn stored_bytes(&self) -> u64 {
        lock(&self.0).stored_bytes()
    }

    /// The contents of a file such as `trees/a.jsonl`, as a process would read them.
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        lock(&self.0).contents(path)
    }

    /// Durably replaces a file's contents, or makes it and its folders, behind the store's back.
    pub fn write(&self, path: &str, bytes: &[u8]) -> std::io::Result<()> {
        lock(&self.0).plant(path, bytes)
    }

    /// The sorted names in a folder such as `aside`.
    pub fn names(&self, folder: &str) -> Vec<String> {
        lock(&self.0).names(folder).unwrap_or_default()
    }
}
