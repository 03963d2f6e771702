//! The file store's side of the feed.

mod changes;
mod log;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::TreeId;

use self::changes::Tracker;
use self::log::Log;
use super::folder::Folder;
use crate::Result;
use crate::feed::{Batches, ChangedTrees, FeedStore, Scan, Version, Write};
use crate::lock;

pub(super) struct FileFeed {
    folder: Folder,
    /// Each is shared with the blocking thread that works on it.
    tracker: Arc<Mutex<Tracker>>,
    log: Arc<Mutex<Log>>,
}

impl FileFeed {
    pub(super) fn new(folder: &Folder) -> Self {
        Self { folder: folder.clone(), tracker: Arc::default(), log: Arc::default() }
    }
}

#[async_trait]
impl FeedStore for FileFeed {
    async fn changes(&mut self, scan: Scan) -> Result<ChangedTrees> {
        let tracker = self.tracker.clone();
        self.folder.run(move |folder| lock(&tracker).changes(folder, scan)).await
    }

    async fn versions(&mut self, trees: &[TreeId]) -> Result<Vec<Option<Version>>> {
        let trees = trees.to_vec();
        let versions = move |folder: &Folder| {
            trees.iter().map(|tree| changes::version(folder, tree)).collect()
        };
        self.folder.run(versions).await
    }

    async fn read(&mut self) -> Result<Batches> {
        let log = self.log.clone();
        self.folder.run(move |folder| lock(&log).read(folder)).await
    }

    async fn write(&mut self, batch: Bytes, how: Write) -> Result<bool> {
        let log = self.log.clone();
        self.folder.run(move |folder| lock(&log).write(folder, batch, how)).await
    }
}
