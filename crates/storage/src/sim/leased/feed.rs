//! The simulated database's side of the feed.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::TreeId;

use super::connection::Connection;
use super::tables::Tables;
use crate::Result;
use crate::feed::{
    Batches, ChangedTree, ChangedTrees, FeedStore, LogPosition, Scan, Version, Write,
};

const ACTION: &str = "use the feed in";

pub(super) struct LeasedFeed {
    connection: Arc<Connection>,
    position: LogPosition,
}

impl LeasedFeed {
    pub(super) fn new(connection: &Arc<Connection>) -> Self {
        Self { connection: connection.clone(), position: LogPosition::default() }
    }
}

#[async_trait]
impl FeedStore for LeasedFeed {
    async fn changes(&mut self, scan: Scan) -> Result<ChangedTrees> {
        let is_all = scan == Scan::All;
        let trees = self.connection.call(ACTION, |tables| tables.changes(is_all)).await?;
        Ok(ChangedTrees { trees, is_all })
    }

    async fn confirm(&mut self, trees: &[ChangedTree]) -> Result<()> {
        self.connection.call(ACTION, |tables| tables.confirm(trees)).await
    }

    async fn versions(&mut self, trees: &[TreeId]) -> Result<Vec<Option<Version>>> {
        let versions =
            |tables: &mut Tables| trees.iter().map(|tree| tables.version(tree)).collect();
        self.connection.call(ACTION, versions).await
    }

    async fn read(&mut self) -> Result<Batches> {
        self.connection.call(ACTION, |tables| tables.feed.read(&mut self.position)).await
    }

    async fn write(&mut self, batch: Bytes, how: Write) -> Result<bool> {
        let write = |tables: &mut Tables| tables.feed.write(&mut self.position, batch, how);
        self.connection.call(ACTION, write).await
    }
}
