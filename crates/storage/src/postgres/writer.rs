//! Appending. Commits that arrive while one statement is under way all go in the next.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::db::{DURABLY, Db, Failure, Params};
use super::lease::Lease;

/// A statement takes no further commit once it holds this much.
const BATCH_BYTES: usize = 8 << 20;
const BATCH_COMMITS: usize = 1024;
/// In bytes a second.
const SLOWEST_UPLOAD: u64 = 1 << 20;
const RETRY: Duration = Duration::from_millis(100);

/// Why a write was not acknowledged. Each ends the ownership, and the tree can be taken again.
#[derive(Clone, thiserror::Error, Debug)]
pub(super) enum WriteError {
    #[error("this worker's lease on the tree has run out")]
    LeaseLost,
    #[error("another worker has taken the tree")]
    Taken,
    #[error("an earlier write failed, which ended this ownership")]
    EarlierFailure,
    #[error("the store has shut down")]
    ShutDown,
    /// One statement's failure is that of every commit in it.
    #[error("{}", .0.describe())]
    Statement(Arc<Failure>),
}

/// Which of these commits are there. While the epoch stands, only this worker can move the head.
const LANDED: &str = "
    SELECT key, epoch FROM homing_trees
    JOIN unnest($1, $2, $3) AS sent (key, epoch, head) USING (key, epoch, head)";

fn append_sql() -> String {
    format!(
        "WITH sent AS (
            SELECT * FROM unnest($1, $2, $3, $4, $5, $6) AS _ (key, epoch, head, first, at, events)
        ), moved AS (
            UPDATE homing_trees t SET head = sent.head, changed = sent.at, unfinished = true,
                expires = now() + make_interval(secs => $7)
            FROM sent WHERE (t.key, t.epoch, t.head) = (sent.key, sent.epoch, sent.first)
                AND t.owner IS NOT NULL AND {DURABLY}
            RETURNING t.key, t.epoch
        ), stored AS (
            INSERT INTO homing_commits SELECT key, first, at, events FROM sent JOIN moved USING (key, epoch)
        ) SELECT key, epoch FROM moved"
    )
}

pub(super) struct Append {
    pub lease: Arc<Lease>,
    /// The head before and after.
    pub first: i64,
    pub head: i64,
    pub at: i64,
    pub events: Vec<u8>,
}

struct Job {
    append: Append,
    reply: oneshot::Sender<Result<(), WriteError>>,
}

/// The queue needs no bound of its own: each journal has at most one commit in it.
pub(super) struct Writer(mpsc::UnboundedSender<Job>);

impl Writer {
    pub(super) fn start(db: Db, lease: Duration, tasks: &mut JoinSet<()>) -> Self {
        let (sender, mut queue) = mpsc::unbounded_channel::<Job>();
        let statement = Statement { db, sql: append_sql(), lease };
        tasks.spawn(async move {
            while let Some(first) = queue.recv().await {
                let mut size = first.append.events.len();
                let mut batch = vec![first];
                while size < BATCH_BYTES && batch.len() < BATCH_COMMITS {
                    let Ok(job) = queue.try_recv() else { break };
                    size += job.append.events.len();
                    batch.push(job);
                }
                statement.settle(batch).await;
            }
        });
        Self(sender)
    }

    /// Waits out an outage for as long as the lease lasts. On an error, the commit may be there.
    pub(super) async fn append(&self, append: Append) -> Result<(), WriteError> {
        let lease = append.lease.clone();
        let (reply, replied) = oneshot::channel();
        let _ = self.0.send(Job { append, reply });
        tokio::select! {
            biased;
            result = replied => result.unwrap_or(Err(WriteError::ShutDown)),
            () = lease.lost() => Err(WriteError::LeaseLost),
        }
    }
}

struct Statement {
    db: Db,
    sql: String,
    lease: Duration,
}

impl Statement {
    /// Sends the batch until each commit's fate is known or its lease is lost.
    async fn settle(&self, mut batch: Vec<Job>) {
        let size: usize = batch.iter().map(|job| job.append.events.len()).sum();
        let upload = Duration::from_secs(size as u64 / SLOWEST_UPLOAD);
        // Renewals can go on succeeding while this statement goes on failing.
        let give_up = Instant::now() + self.lease * 2 + upload;
        let landed = loop {
            for job in batch.extract_if(.., |job| !job.append.lease.is_held()) {
                let _ = job.reply.send(Err(WriteError::LeaseLost));
            }
            let Some(deadline) = batch.iter().map(|job| job.append.lease.until()).max() else {
                return;
            };
            match self.send(&batch, deadline + upload).await {
                Err(failure) if failure.is_passing() && Instant::now() < give_up => {
                    tracing::debug!("will send a commit again: {}", failure.describe());
                    sleep(RETRY).await;
                }
                other => break other.map_err(|failure| WriteError::Statement(Arc::new(failure))),
            }
        };
        for Job { append: Append { lease, .. }, reply } in batch {
            let _ = reply.send(match &landed {
                Ok(landed) if landed.contains(&(lease.key, lease.epoch)) => Ok(()),
                Ok(_) => Err(WriteError::Taken),
                Err(cause) => Err(cause.clone()),
            });
        }
    }

    /// Sending twice is harmless, because each commit is conditional on the head before it.
    async fn send(&self, batch: &[Job], deadline: Instant) -> Result<HashSet<(i64, i64)>, Failure> {
        let column = |get: fn(&Append) -> i64| -> Vec<i64> {
            batch.iter().map(|job| get(&job.append)).collect()
        };
        let keys = column(|append| append.lease.key);
        let epochs = column(|append| append.lease.epoch);
        let heads = column(|append| append.head);
        let firsts = column(|append| append.first);
        let times = column(|append| append.at);
        let secs = self.lease.as_secs_f64();
        let events: Vec<&[u8]> = batch.iter().map(|job| &job.append.events[..]).collect();
        let params: Params<'_> = &[
            (&keys, Type::INT8_ARRAY),
            (&epochs, Type::INT8_ARRAY),
            (&heads, Type::INT8_ARRAY),
            (&firsts, Type::INT8_ARRAY),
            (&times, Type::INT8_ARRAY),
            (&events, Type::BYTEA_ARRAY),
            (&secs, Type::FLOAT8),
        ];
        let asked = Instant::now();
        let moved = pairs(&self.db.try_query(deadline, &self.sql, params).await?);
        for Job { append: Append { lease, .. }, .. } in batch {
            if moved.contains(&(lease.key, lease.epoch)) {
                lease.renewed(asked);
            }
        }
        if moved.len() == batch.len() {
            return Ok(moved);
        }
        // The others were refused, unless an earlier try landed and its reply was lost.
        Ok(&moved | &pairs(&self.db.try_query(deadline, LANDED, &params[..3]).await?))
    }
}

fn pairs(rows: &[Row]) -> HashSet<(i64, i64)> {
    rows.iter().filter_map(|row| row.try_get(0).ok().zip(row.try_get(1).ok())).collect()
}
