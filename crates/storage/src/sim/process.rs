//! The disk as one simulated process sees it.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::node::{Node, NodeId};
use super::world::{Held, Watcher, World};
use crate::disk::{Change, Disk, File, Lock, Mode, Report, Stamp, Watched};
use crate::lock;

#[derive(Clone)]
pub(super) struct Process {
    world: Arc<Mutex<World>>,
    id: u64,
}

impl Process {
    pub(super) fn start(world: Arc<Mutex<World>>) -> Self {
        let id = lock(&world).new_id();
        lock(&world).alive.insert(id);
        Self { world, id }
    }

    fn call(&self) -> io::Result<MutexGuard<'_, World>> {
        let mut world = lock(&self.world);
        world.enter(self.id)?;
        Ok(world)
    }

    /// Begins a call on a path that must exist.
    fn call_on(&self, path: &str) -> io::Result<(MutexGuard<'_, World>, NodeId)> {
        let mut world = self.call()?;
        let node = world.find(path)?;
        Ok((world, node))
    }
}

impl Disk for Process {
    fn is_inline(&self) -> bool {
        true
    }

    fn take_delay(&self) -> Duration {
        std::mem::take(&mut lock(&self.world).delay)
    }

    fn open(&self, path: &str, mode: Mode) -> io::Result<Box<dyn File>> {
        let mut world = self.call()?;
        let node = match world.find(path) {
            Err(_) if mode == Mode::Create => world.make(path, Node::File(Default::default()))?,
            found => found?,
        };
        let failures = world.file(node).map_or(0, |file| file.failures).into();
        Ok(Box::new(SimFile { process: self.clone(), id: world.new_id(), node, failures }))
    }

    fn stamp(&self, path: &str) -> io::Result<Stamp> {
        let (world, node) = self.call_on(path)?;
        world.stamp(node)
    }

    fn link(&self, from: &str, to: &str) -> io::Result<()> {
        let (mut world, node) = self.call_on(from)?;
        world.link(to, node)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (mut world, node) = self.call_on(from)?;
        world.set(to, Some(node), Some(|name| Change::Renamed(name)))?;
        world.set(from, None, Some(|name| Change::Renamed(name)))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let (mut world, node) = self.call_on(path)?;
        world.file(node)?;
        world.set(path, None, Some(|name| Change::Removed(name)))
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        self.call()?.make(path, Node::Folder(Default::default())).map(drop)
    }

    fn remove_folder(&self, path: &str) -> io::Result<()> {
        let (mut world, node) = self.call_on(path)?;
        if !world.folder(node)?.cache.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        world.set(path, None, None)
    }

    fn sync_folder(&self, path: &str) -> io::Result<()> {
        let (mut world, node) = self.call_on(path)?;
        world.sync(node)
    }

    fn names(&self, path: &str, each: &mut dyn FnMut(&str) -> bool) -> io::Result<()> {
        let mut world = self.call()?;
        let mut names = world.names(path)?;
        world.rng.shuffle(&mut names);
        drop(world);
        let _ = names.iter().all(|name| each(name));
        Ok(())
    }

    fn watch(&self, path: &str, _: Watched, report: Report) -> io::Result<Box<dyn Send>> {
        let (mut world, folder) = self.call_on(path)?;
        if world.faults.refuse_watches {
            return Err(io::Error::other("simulated limit on watches"));
        }
        world.watchers.push(Watcher { process: self.id, folder, report: Arc::downgrade(&report) });
        Ok(Box::new(report))
    }

    fn now(&self) -> Duration {
        lock(&self.world).now()
    }

    fn random(&self) -> u64 {
        lock(&self.world).rng.u64(..)
    }
}

struct SimFile {
    process: Process,
    id: u64,
    node: NodeId,
    /// How many of the file's failed syncs this handle has been told of, or came too late for.
    failures: AtomicU64,
}

impl File for SimFile {
    fn stamp(&self) -> io::Result<Stamp> {
        self.process.call()?.stamp(self.node)
    }

    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut world = self.process.call()?;
        let rest = world.file(self.node)?.cache.get(offset as usize..).unwrap_or_default();
        let bytes = rest[..len.min(rest.len())].to_vec();
        world.counts.read += bytes.len() as u64;
        Ok(bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        // Two calls, so that a process can die in the middle of a write.
        let (first, second) = bytes.split_at(lock(&self.process.world).rng.usize(..=bytes.len()));
        self.process.call()?.write(self.node, offset as usize, first)?;
        self.process.call()?.write(self.node, offset as usize + first.len(), second)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let mut world = self.process.call()?;
        world.file(self.node)?.truncate(len as usize);
        world.touch(self.node);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut world = self.process.call()?;
        let synced = world.sync(self.node);
        let failures = world.file(self.node)?.failures;
        if self.failures.swap(failures, Ordering::Relaxed) != failures {
            return synced.and(Err(io::Error::other("simulated failure of another handle's sync")));
        }
        synced
    }

    fn try_lock(&mut self, lock: Lock) -> io::Result<bool> {
        let mut world = self.process.call()?;
        let held = world.locks.entry(self.node).or_default();
        let free = held.iter().all(|held| held.lock == Lock::Shared && lock == Lock::Shared);
        if free {
            held.push(Held { process: self.process.id, handle: self.id, lock });
        }
        Ok(free)
    }

    fn is_owned(&self) -> io::Result<bool> {
        let world = self.process.call()?;
        let mut held = world.locks.get(&self.node).into_iter().flatten();
        Ok(held.any(|held| held.lock == Lock::Owner && held.handle != self.id))
    }
}

impl Drop for SimFile {
    fn drop(&mut self) {
        if let Some(held) = lock(&self.process.world).locks.get_mut(&self.node) {
            held.retain(|held| held.handle != self.id);
        }
    }
}
