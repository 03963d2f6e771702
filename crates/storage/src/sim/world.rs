//! The simulated machine: its files, processes, locks and planned faults.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::sync::Weak;
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::watch;

use super::faults::{Counts, Crash};
use super::node::{FileNode, FolderNode, Node, NodeId};
use crate::disk::{Change, Lock, Stamp};

const ROOT: NodeId = 0;
/// When the clock starts. It gains a millisecond at each call.
const EPOCH: Duration = Duration::from_secs(1_700_000_000);

#[derive(Default)]
pub(super) struct Faults {
    pub crash: Option<(u64, Crash)>,
    pub call: Option<u64>,
    pub sync: Option<u64>,
    pub capacity: Option<u64>,
    pub ignore_syncs: bool,
    pub refuse_watches: bool,
}

pub(super) struct Held {
    pub process: u64,
    pub handle: u64,
    pub lock: Lock,
}

pub(super) struct Watcher {
    pub process: u64,
    pub folder: NodeId,
    pub report: Weak<dyn Fn(Change<'_>) + Send + Sync>,
}

pub(super) struct World {
    pub rng: Rng,
    pub faults: Faults,
    pub counts: Counts,
    pub sync_time: Duration,
    pub delay: Duration,
    pub crashes: watch::Sender<()>,
    pub alive: BTreeSet<u64>,
    pub locks: BTreeMap<NodeId, Vec<Held>>,
    pub watchers: Vec<Watcher>,
    /// Each node, and when it was last changed.
    nodes: BTreeMap<NodeId, (Node, Duration)>,
    last_id: u64,
}

/// Counts down, and says whether this is the time.
fn strikes(countdown: &mut u64) -> bool {
    countdown.checked_sub(1).map(|left| *countdown = left).is_none()
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            faults: Faults::default(),
            counts: Counts::default(),
            sync_time: Duration::ZERO,
            delay: Duration::ZERO,
            crashes: watch::Sender::new(()),
            alive: BTreeSet::new(),
            locks: BTreeMap::new(),
            watchers: Vec::new(),
            nodes: [(ROOT, (Node::Folder(FolderNode::default()), EPOCH))].into(),
            last_id: ROOT,
        }
    }

    pub(super) fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn now(&self) -> Duration {
        EPOCH + Duration::from_millis(self.counts.calls)
    }

    /// Begins a call by `process`, which is where planned faults strike.
    pub(super) fn enter(&mut self, process: u64) -> io::Result<()> {
        if self.alive.contains(&process)
            && let Some((_, crash)) = self.faults.crash.take_if(|(calls, _)| strikes(calls))
        {
            self.crash(crash, Some(process));
        }
        if !self.alive.contains(&process) {
            return Err(io::Error::other("the simulated process has crashed"));
        }
        self.counts.calls += 1;
        match self.faults.call.take_if(strikes) {
            Some(_) => Err(io::Error::other("simulated I/O error")),
            None => Ok(()),
        }
    }

    pub(super) fn crash(&mut self, crash: Crash, only: Option<u64>) {
        match only.filter(|_| crash == Crash::Process) {
            Some(process) => drop(self.alive.remove(&process)),
            None => self.alive.clear(),
        }
        for held in self.locks.values_mut() {
            held.retain(|held| self.alive.contains(&held.process));
        }
        self.watchers.retain(|watcher| self.alive.contains(&watcher.process));
        if crash == Crash::Power {
            for (node, _) in self.nodes.values_mut() {
                match node {
                    Node::File(file) => file.lose_power(&mut self.rng),
                    Node::Folder(folder) => folder.lose_power(&mut self.rng),
                }
            }
            let named = self.named();
            self.nodes.retain(|id, _| named.contains(id));
        }
        self.counts.crashes += 1;
        self.crashes.send_replace(());
    }

    /// The nodes that some path leads to.
    fn named(&self) -> BTreeSet<NodeId> {
        let mut named = BTreeSet::new();
        let mut next = vec![ROOT];
        while let Some(id) = next.pop() {
            if let (true, Some((Node::Folder(folder), _))) = (named.insert(id), self.nodes.get(&id))
            {
                next.extend(folder.cache.values());
            }
        }
        named
    }

    pub(super) fn stored_bytes(&self) -> u64 {
        self.named().into_iter().filter_map(|id| self.stamp(id).ok()).map(|stamp| stamp.len).sum()
    }

    pub(super) fn file(&mut self, id: NodeId) -> io::Result<&mut FileNode> {
        match self.nodes.get_mut(&id) {
            Some((Node::File(file), _)) => Ok(file),
            _ => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn folder(&mut self, id: NodeId) -> io::Result<&mut FolderNode> {
        match self.nodes.get_mut(&id) {
            Some((Node::Folder(folder), _)) => Ok(folder),
            _ => Err(ErrorKind::NotADirectory.into()),
        }
    }

    pub(super) fn find(&mut self, path: &str) -> io::Result<NodeId> {
        path.split('/').filter(|&name| name != ".").try_fold(ROOT, |id, name| {
            self.folder(id)?.cache.get(name).copied().ok_or(ErrorKind::NotFound.into())
        })
    }

    pub(super) fn stamp(&self, id: NodeId) -> io::Result<Stamp> {
        let (node, modified) = self.nodes.get(&id).ok_or(ErrorKind::NotFound)?;
        let len = if let Node::File(file) = node { file.cache.len() as u64 } else { 0 };
        Ok(Stamp { id, len, modified: *modified })
    }

    pub(super) fn touch(&mut self, id: NodeId) {
        let now = self.now();
        self.nodes.entry(id).and_modify(|(_, modified)| *modified = now);
    }

    /// Points a name at a node or removes it, and tells the folder's watchers of `change`.
    pub(super) fn set(
        &mut self,
        path: &str,
        node: Option<NodeId>,
        change: Option<fn(&str) -> Change<'_>>,
    ) -> io::Result<()> {
        let (parent, name) = path.rsplit_once('/').unwrap_or((".", path));
        let parent = self.find(parent)?;
        self.folder(parent)?.set(name, node);
        self.touch(parent);
        for watcher in self.watchers.iter().filter(|watcher| watcher.folder == parent) {
            if let Some((report, change)) = watcher.report.upgrade().zip(change) {
                report(change(name));
            }
        }
        Ok(())
    }

    /// Gives a node a name that must be new.
    pub(super) fn link(&mut self, path: &str, id: NodeId) -> io::Result<()> {
        if self.find(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.set(path, Some(id), Some(|name| Change::Created(name)))
    }

    pub(super) fn make(&mut self, path: &str, node: Node) -> io::Result<NodeId> {
        let id = self.new_id();
        self.link(path, id)?;
        self.nodes.insert(id, (node, self.now()));
        Ok(id)
    }

    pub(super) fn write(&mut self, id: NodeId, offset: usize, bytes: &[u8]) -> io::Result<()> {
        let room = self.faults.capacity.map(|all| all.saturating_sub(self.stored_bytes()) as usize);
        let file = self.file(id)?;
        let most = room.map(|room| file.cache.len().saturating_add(room).saturating_sub(offset));
        let fits = bytes.len().min(most.unwrap_or(usize::MAX));
        file.write(offset, &bytes[..fits]);
        self.counts.written += fits as u64;
        self.touch(id);
        if fits < bytes.len() { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    pub(super) fn sync(&mut self, id: NodeId) -> io::Result<()> {
        self.counts.syncs += 1;
        self.delay += self.sync_time;
        let fails = self.faults.sync.take_if(strikes).is_some();
        match self.nodes.get_mut(&id).filter(|_| !self.faults.ignore_syncs) {
            Some((Node::File(file), _)) if fails => file.fail_sync(&mut self.rng),
            Some((Node::File(file), _)) => file.sync(),
            Some((Node::Folder(folder), _)) if !fails => folder.sync(),
            _ => {}
        }
        if fails { Err(io::Error::other("simulated failure to sync")) } else { Ok(()) }
    }

    pub(super) fn names(&mut self, path: &str) -> io::Result<Vec<String>> {
        let id = self.find(path)?;
        Ok(self.folder(id)?.cache.keys().cloned().collect())
    }

    pub(super) fn overflow_watches(&self) {
        for report in self.watchers.iter().filter_map(|watcher| watcher.report.upgrade()) {
            report(Change::Overflowed);
        }
    }

    pub(super) fn contents(&mut self, path: &str) -> Option<Vec<u8>> {
        let id = self.find(path).ok()?;
        Some(self.file(id).ok()?.cache.clone())
    }

    pub(super) fn plant(&mut self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut id = ROOT;
        for end in path.match_indices('/').map(|(at, _)| at).chain([path.len()]) {
            let node = match end == path.len() {
                true => Node::File(FileNode::default()),
                false => Node::Folder(FolderNode::default()),
            };
            let child = self.find(&path[..end]).or_else(|_| self.make(&path[..end], node))?;
            self.folder(id)?.sync();
            id = child;
        }
        self.touch(id);
        let file = self.file(id)?;
        file.truncate(0);
        file.write(0, bytes);
        file.sync();
        Ok(())
    }
}
