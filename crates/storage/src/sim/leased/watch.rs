//! Hints. Polling finds every tree that needs a worker; a notification only makes it sooner.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::connection::Connection;
use crate::hints::Hints;
use crate::{Hint, Watch};

struct PollingWatch {
    hints: Arc<Hints>,
    _polling: JoinSet<()>,
}

#[async_trait]
impl Watch for PollingWatch {
    async fn next(&mut self) -> Hint {
        self.hints.next().await
    }
}

pub(super) fn start(connection: &Arc<Connection>, handle: u64) -> Box<dyn Watch> {
    let hints = connection.database.watchers.add(handle);
    let mut polling = JoinSet::new();
    polling.spawn(poll(connection.clone(), hints.clone()));
    Box::new(PollingWatch { hints, _polling: polling })
}

/// A tree is hinted at only once for each reason, so a worker that drops a hint loses the tree.
async fn poll(connection: Arc<Connection>, hints: Arc<Hints>) {
    let here = connection.host.as_deref();
    let mut known = BTreeMap::new();
    loop {
        let asked = connection.call("look for work in", |t| t.needs(connection.worker, here));
        if let Ok(needs) = asked.await {
            for (tree, need) in &needs {
                if known.get(tree) != Some(need) {
                    hints.push(Hint::Tree(tree.clone()));
                }
            }
            known = needs;
        }
        sleep(connection.database.lease / 5).await;
    }
}
