mod connecting;
mod feed;
mod formats;
mod leases;
mod proxy;
mod restores;
mod version_1;

use std::sync::Arc;
use std::time::Duration;

use homing_storage::*;
use homing_testdb::Cluster;

use crate::support::*;

/// Leases that outlast any load on the machine.
fn patient() -> PostgresOptions {
    homing_storage::PostgresOptions::default()
        .lease(Duration::from_secs(600))
        .poll_interval(Duration::from_millis(20))
}

async fn worker(options: PostgresOptions, url: &str) -> Arc<dyn Backend> {
    options.connect(url).await.unwrap().backend()
}

/// Polls so seldom that hints can only come by `NOTIFY`.
async fn direct() -> Option<Pair> {
    let url = Cluster::shared()?.database();
    let options = patient().poll_interval(Duration::from_secs(3600));
    let (a, b) = (worker(options.clone(), &url).await, worker(options, &url).await);
    Some(Pair { a, b, _keep: Box::new(()) })
}

async fn pooled() -> Option<Pair> {
    let cluster = Cluster::shared()?;
    let pooler = cluster.pgbouncer()?;
    let url = cluster.through(&cluster.database(), pooler.port);
    let options = patient().poll_only(true).connections(3);
    let (a, b) = (worker(options.clone(), &url).await, worker(options, &url).await);
    Some(Pair { a, b, _keep: Box::new(pooler) })
}

mod direct {
    conformance!(super::direct());
    bookmarks!(super::direct());
}

mod behind_pgbouncer {
    conformance!(super::pooled());
}
