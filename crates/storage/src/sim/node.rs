//! Files and folders, each as the cache shows it and as the disk holds it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

/// Far smaller than a real one, so that small commits tear too.
const SECTOR: usize = 32;

pub(super) type NodeId = u64;

pub(super) enum Node {
    File(FileNode),
    Folder(FolderNode),
}

/// Decides which unsynced changes survive. All and none are as likely as a mixture.
fn survival(rng: &mut Rng) -> impl FnMut() -> bool + use<> {
    let odds = [0.0, 0.5, 0.9, 1.0][rng.usize(..4)];
    let mut rng = rng.fork();
    move || rng.f64() < odds
}

#[derive(Default)]
pub(super) struct FileNode {
    pub cache: Vec<u8>,
    /// How many syncs have failed. Each is reported once to every handle that was open then.
    pub failures: u64,
    disk: Vec<u8>,
    dirty: BTreeSet<usize>,
    /// The shortest unsynced truncation.
    cut: Option<usize>,
}

impl FileNode {
    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let end = offset + bytes.len();
        self.cache.resize(self.cache.len().max(end), 0);
        self.cache[offset..end].copy_from_slice(bytes);
        self.dirty.extend(offset / SECTOR..end.div_ceil(SECTOR));
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.cache.resize(len, 0);
        self.cut = Some(self.cut.map_or(len, |cut| cut.min(len)));
    }

    pub(super) fn sync(&mut self) {
        self.write_back(self.cache.len(), || true);
    }

    pub(super) fn fail_sync(&mut self, rng: &mut Rng) {
        self.write_back(self.cache.len(), survival(rng));
        self.failures += 1;
    }

    pub(super) fn lose_power(&mut self, rng: &mut Rng) {
        if rng.bool() {
            self.cut = None;
        }
        let old = self.disk.len();
        let new = self.cache.len();
        let between = rng.usize(old.min(new)..=old.max(new));
        let len = [old, new, new, if new > old { between } else { old }][rng.usize(..4)];
        if len > new {
            self.cut = None;
        }
        self.write_back(len, survival(rng));
        self.cache.clone_from(&self.disk);
    }

    /// Leaves no sector dirty, whether or not it reached the disk.
    fn write_back(&mut self, len: usize, mut survives: impl FnMut() -> bool) {
        self.disk.truncate(self.cut.take().unwrap_or(len));
        self.disk.resize(len, 0);
        for sector in std::mem::take(&mut self.dirty) {
            let range = sector * SECTOR..((sector + 1) * SECTOR).min(len).min(self.cache.len());
            if !range.is_empty() && survives() {
                self.disk[range.clone()].copy_from_slice(&self.cache[range]);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct FolderNode {
    pub cache: BTreeMap<String, NodeId>,
    disk: BTreeMap<String, NodeId>,
    unsynced: Vec<(String, Option<NodeId>)>,
}

impl FolderNode {
    pub(super) fn set(&mut self, name: &str, node: Option<NodeId>) {
        set(&mut self.cache, name.to_owned(), node);
        self.unsynced.push((name.to_owned(), node));
    }

    pub(super) fn sync(&mut self) {
        for (name, node) in self.unsynced.drain(..) {
            set(&mut self.disk, name, node);
        }
    }

    pub(super) fn lose_power(&mut self, rng: &mut Rng) {
        let mut survives = survival(rng);
        self.unsynced.retain(|_| survives());
        self.sync();
        self.cache.clone_from(&self.disk);
    }
}

fn set(entries: &mut BTreeMap<String, NodeId>, name: String, node: Option<NodeId>) {
    match node {
        Some(node) => entries.insert(name, node),
        None => entries.remove(&name),
    };
}
