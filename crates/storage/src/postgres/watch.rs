//! Hints. Polling finds every tree that needs a worker; `NOTIFY` only makes it sooner.

use std::collections::HashMap;
use std::future::poll_fn;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use homing_domain::TreeId;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_postgres::types::Type;
use tokio_postgres::{AsyncMessage, Row};

use super::db::{Failure, Params, tree_of};
use super::shared::Shared;
use crate::hints::Hints;
use crate::{Hint, Watch};

const RECONNECT: Duration = Duration::from_secs(1);
const CONNECT: Duration = Duration::from_secs(10);

/// The most trees that one poll returns. The next goes on after them, so that trees which nobody
/// takes cannot hide the rest.
const PAGE: usize = 4096;

/// Expired leases, due deadlines, and mail that no other worker will see to. The second column
/// changes whenever there is a new reason to look at the tree.
const NEEDY: &str = "
    SELECT id, hashtextextended(concat_ws(' ', key, epoch, CASE WHEN expires < now() THEN expires END,
        due <= (extract(epoch FROM now()) * 1000)::bigint,
        (SELECT max(key) FROM homing_mail WHERE tree = t.id)), 0)
    FROM (
        SELECT * FROM homing_trees WHERE owner IS NOT NULL AND expires < now()
        UNION SELECT * FROM homing_trees WHERE due <= (extract(epoch FROM now()) * 1000)::bigint
        UNION SELECT * FROM homing_trees
            WHERE id IN (SELECT tree FROM homing_mail) AND (owner = $1) IS NOT FALSE
    ) t WHERE (host = $2) IS NOT FALSE AND id > $3 ORDER BY id LIMIT $4";

struct DbWatch {
    hints: Arc<Hints>,
    _tasks: JoinSet<()>,
}

#[async_trait]
impl Watch for DbWatch {
    async fn next(&mut self) -> Hint {
        self.hints.next().await
    }
}

pub(super) async fn start(shared: &Arc<Shared>, handle: u64) -> Box<dyn Watch> {
    let hints = shared.notifier.local.add(handle);
    let mut tasks = JoinSet::new();
    tasks.spawn(poll(shared.clone(), hints.clone()));
    if !shared.options.poll_only {
        let (tried, first_try) = oneshot::channel();
        tasks.spawn(keep_listening(shared.clone(), hints.clone(), tried));
        let _ = timeout(CONNECT, first_try).await;
    }
    Box::new(DbWatch { hints, _tasks: tasks })
}

/// The trees that polls have found. Each is hinted at once for each reason, since one that is
/// damaged, foreign or in line stays in need for a long time.
#[derive(Default)]
struct Found {
    last_round: HashMap<TreeId, i64>,
    this_round: HashMap<TreeId, i64>,
    after: String,
}

impl Found {
    fn add_page(&mut self, rows: &[Row], hints: &Hints) {
        let parse = |row: &Row| tree_of(row).zip(row.try_get(1).ok());
        for (tree, reason) in rows.iter().filter_map(parse) {
            if self.last_round.remove(&tree) != Some(reason) {
                hints.push(Hint::Tree(tree.clone()));
            }
            self.this_round.insert(tree, reason);
        }
        match rows.get(PAGE - 1).and_then(|row| row.try_get(0).ok()) {
            Some(last) => self.after = last,
            None => *self = Self { last_round: take(&mut self.this_round), ..Self::default() },
        }
    }
}

async fn poll(shared: Arc<Shared>, hints: Arc<Hints>) {
    let mut found = Found::default();
    let mut was_down = false;
    loop {
        let params: Params<'_> = &[
            (&shared.worker, Type::INT8),
            (&shared.host, Type::TEXT),
            (&found.after, Type::TEXT),
            (&(PAGE as i64), Type::INT8),
        ];
        let page = shared.db.query("look for work in", NEEDY, params).await;
        match &page {
            Ok(rows) => found.add_page(rows, &hints),
            Err(error) if !was_down => tracing::warn!("{error}; waiting for it to come back"),
            Err(_) => {}
        }
        was_down = page.is_err();
        sleep(shared.options.poll_interval).await;
    }
}

/// Drops `tried` once it is listening, or has failed to.
async fn keep_listening(shared: Arc<Shared>, hints: Arc<Hints>, tried: oneshot::Sender<()>) {
    let mut tried = Some(tried);
    loop {
        if let Err(failure) = listen(&shared, &hints, tried.take()).await {
            tracing::debug!("cannot listen at {}: {}", shared.db.address.place, failure.describe());
        }
        sleep(RECONNECT).await;
    }
}

async fn listen(
    shared: &Shared,
    hints: &Hints,
    tried: Option<oneshot::Sender<()>>,
) -> Result<(), Failure> {
    let address = &shared.db.address;
    let own = shared.worker.to_string();
    let connected = timeout(CONNECT, address.config.connect(address.tls.clone())).await;
    let connected = connected.map_err(|error| Failure::Other(error.to_string()))?;
    let (client, mut connection) = connected.map_err(Failure::Postgres)?;
    let subscribe = async { client.batch_execute("LISTEN homing").await.map(|()| drop(tried)) };
    let receive = async {
        while let Some(message) = poll_fn(|cx| connection.poll_message(cx)).await {
            if let AsyncMessage::Notification(notice) = message?
                && let Some((worker, trees)) = notice.payload().split_once(' ')
                && worker != own
            {
                let trees = trees.split(' ').filter_map(|tree| tree.parse().ok());
                trees.for_each(|tree| hints.push(Hint::Tree(tree)));
            }
        }
        // Closing it fails a request that is still waiting.
        drop(connection);
        Ok(())
    };
    tokio::try_join!(subscribe, receive).map(drop).map_err(Failure::Postgres)
}
