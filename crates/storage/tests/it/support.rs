use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};
use homing_storage::sim::{SimDatabase, SimDisk};
use homing_storage::*;

/// Two handles on one store, as two processes would have.
pub struct Pair {
    pub a: Arc<dyn Backend>,
    pub b: Arc<dyn Backend>,
    pub _keep: Box<dyn Any + Send + Sync>,
}

pub async fn memory() -> Option<Pair> {
    let store = MemoryStore::new();
    Some(Pair { a: store.clone().backend(), b: store.backend(), _keep: Box::new(()) })
}

pub async fn file() -> Option<Pair> {
    let dir = tempfile::tempdir().unwrap();
    let a = FileStore::open(&dir).await.unwrap().backend();
    let b = FileStore::open(&dir).await.unwrap().backend();
    Some(Pair { a, b, _keep: Box::new(dir) })
}

/// A file store with the cache of times that a large one has.
pub async fn large_file() -> Option<Pair> {
    let pair = file().await?;
    std::fs::write(format!("{}/times.cache", pair.a.location()), [0xa5; 999]).unwrap();
    Some(pair)
}

pub async fn sim() -> Option<Pair> {
    let disk = SimDisk::new(1);
    Some(Pair { a: boot(&disk).await, b: boot(&disk).await, _keep: Box::new(()) })
}

pub async fn sim_database() -> Option<Pair> {
    let database = SimDatabase::new(1, Duration::from_secs(600));
    let [a, b] = [(); 2].map(|()| database.connect(at(1), None).backend());
    Some(Pair { a, b, _keep: Box::new(()) })
}

/// A new process on the disk.
pub async fn boot(disk: &SimDisk) -> Arc<dyn Backend> {
    disk.open().await.unwrap().backend()
}

/// The journal of the tree `t`.
pub const JOURNAL: &str = "trees/t.jsonl";

/// A disk on which `t` has these commits of two events each, and where each commit ends. With no
/// `rest`, its owner died.
pub async fn seeded(commits: usize, rest: Option<Rest>) -> (SimDisk, Vec<usize>) {
    let disk = SimDisk::new(7);
    let (mut journal, mut ends) = (own(&*boot(&disk).await, "t").await, Vec::new());
    for pair in events(commits * 2).chunks(2) {
        journal.append(at(1), pair).await.unwrap();
        ends.push(disk.read(JOURNAL).unwrap().len());
    }
    if let Some(rest) = rest {
        journal.release(rest).await.unwrap();
    }
    (disk, ends)
}

/// Changes a file behind the store's back, and returns what it then holds.
pub fn edit(disk: &SimDisk, path: &str, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = disk.read(path).unwrap();
    change(&mut bytes);
    disk.write(path, &bytes).unwrap();
    bytes
}

/// A tree's events, as a new owner sees them.
pub async fn recover(store: &dyn Backend, tree: &str) -> Result<Vec<Bytes>, StoreError> {
    match store.take(&id(tree), false).await? {
        Take::Owned(mut journal) => drain(&mut *journal).await.map(flat),
        Take::Missing => Ok(Vec::new()),
        Take::Busy => panic!("busy"),
    }
}

pub fn events(count: usize) -> Vec<Bytes> {
    (0..count).map(event).collect()
}

pub fn id(name: &str) -> TreeId {
    name.parse().unwrap()
}

pub fn at(millis: u64) -> Timestamp {
    Timestamp::from_millis(millis)
}

pub fn event(n: impl std::fmt::Display) -> Bytes {
    format!(r#"{{"n":"{n}"}}"#).into()
}

pub fn owned(take: Result<Take, StoreError>) -> Box<dyn Journal> {
    match take.unwrap() {
        Take::Owned(journal) => journal,
        Take::Busy => panic!("busy"),
        Take::Missing => panic!("missing"),
    }
}

/// Takes a tree, which may still be on its way out of a dropped owner, and reads it to the end.
pub async fn own(store: &dyn Backend, tree: &str) -> Box<dyn Journal> {
    let mut journal = soon(async {
        loop {
            match store.take(&id(tree), true).await {
                Ok(Take::Busy) => tokio::time::sleep(Duration::from_millis(2)).await,
                other => return owned(other),
            }
        }
    })
    .await;
    drain(&mut *journal).await.unwrap();
    journal
}

/// Adds a commit of one event for each name, and gives the tree up.
pub async fn write(store: &dyn Backend, tree: &str, events: &[&str], rest: Rest) {
    let mut journal = own(store, tree).await;
    for name in events {
        journal.append(at(1), &[event(name)]).await.unwrap();
    }
    journal.release(rest).await.unwrap();
}

pub async fn drain(reader: &mut dyn Reader) -> Result<Vec<Commit>, StoreError> {
    let mut all = Vec::new();
    loop {
        let commits = reader.next().await?.expect("the tree is there");
        if commits.is_empty() {
            return Ok(all);
        }
        all.extend(commits);
    }
}

pub fn flat(commits: Vec<Commit>) -> Vec<Bytes> {
    commits.into_iter().flat_map(|commit| commit.events).collect()
}

/// A tree's events, as a reader sees them.
pub async fn history(store: &dyn Backend, tree: &str) -> Result<Vec<Bytes>, StoreError> {
    match store.read(&id(tree)).await? {
        Some(mut reader) => drain(&mut *reader).await.map(flat),
        None => Ok(Vec::new()),
    }
}

/// Turns a hang into a failure. It is far too long to race.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work).await.expect("it hangs")
}

/// Waits for a hint that leads to the tree.
pub async fn hinted(watch: &mut dyn Watch, tree: &str) {
    soon(async { while ![Hint::Rescan, Hint::Tree(id(tree))].contains(&watch.next().await) {} })
        .await;
}
