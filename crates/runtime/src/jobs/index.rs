//! Looking across trees. A finished one is replayed once, and remembered until it changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use homing_domain::{Ending, Event, Key, SessionId, Timestamp, Tree, TreeId};
use serde::Serialize;

use super::{Job, Jobs};
use crate::journal::{self, Loader, Recent};
use crate::{ErrorKind, ListedTree, Result};

/// The most trees remembered, at about a kilobyte each.
const REMEMBERED: usize = 50_000;

/// A file's time moves in ticks, so a later commit could still leave a younger one as it is.
const SETTLED: Duration = Duration::from_secs(2);

const TASK_CHARS: usize = 200;

#[derive(Default)]
pub(super) struct Index(Mutex<HashMap<SessionId, (Timestamp, Arc<Row>)>>);

pub(super) struct Row {
    pub(super) summary: JobSummary,
    /// Every outcome that the root has had, with its time and assignment.
    pub(super) endings: Vec<(Timestamp, u32, Ending)>,
}

/// A job in a list: with the start of its task, and without its output.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct JobSummary {
    /// The job.
    #[serde(flatten)]
    pub job: Job,
    /// The first 200 characters of its task.
    pub task: String,
}

/// A page of the list of jobs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct JobPage {
    /// The most recently changed first.
    pub jobs: Vec<JobSummary>,
    /// The cursor of the next page, if there may be one.
    pub next: Option<String>,
}

impl Index {
    fn rows(&self) -> MutexGuard<'_, HashMap<SessionId, (Timestamp, Arc<Row>)>> {
        crate::lock(&self.0)
    }
}

impl Jobs {
    /// Lists up to `limit` jobs. A page is short where the store also holds other scopes' trees.
    pub async fn list(&self, cursor: Option<&str>, limit: usize) -> Result<JobPage> {
        let page = self.homing().observer().list(cursor, limit).await?;
        let mut jobs = Vec::new();
        for ListedTree { root: id, changed } in page.trees {
            let row = self.row(&id, changed).await?;
            let summary = row.map(|row| row.summary.clone());
            jobs.extend(summary.filter(|summary| !self.has_expired(&summary.job)));
        }
        Ok(JobPage { jobs, next: page.next })
    }

    /// The jobs that have no outcome yet. One that cannot be read hides no other.
    pub async fn unfinished(&self) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for id in self.homing().observer().unfinished().await? {
            match self.get(id).await {
                Ok(job) if job.finished.is_none() => jobs.push(job),
                Err(error) if error.is_retryable() => return Err(error),
                _ => {}
            }
        }
        Ok(jobs)
    }

    /// The trees of every scope that changed at or after `since`. One listing, since a tree that
    /// changes between two pages would be on neither.
    pub(super) async fn changed_since(&self, since: Timestamp) -> Result<Vec<ListedTree>> {
        let mut limit = 1024;
        loop {
            let mut page = self.homing().observer().list(None, limit).await?;
            if page.next.is_none() || page.trees.last().is_some_and(|tree| tree.changed < since) {
                page.trees.retain(|tree| tree.changed >= since);
                return Ok(page.trees);
            }
            limit *= 16;
        }
    }

    /// `None` for a tree that is gone, damaged or of another scope.
    pub(super) async fn row(&self, id: &SessionId, changed: Timestamp) -> Result<Option<Arc<Row>>> {
        let known = self.0.index.rows().get(id).filter(|(at, _)| *at == changed).cloned();
        let may_keep = changed.after(SETTLED) <= self.homing().now();
        let row = match known {
            Some((_, row)) => row,
            None => match self.replay(id).await {
                Ok(Some(row)) => Arc::new(row),
                Ok(None) => return Ok(None),
                Err(error) if error.kind() == ErrorKind::Damaged => {
                    tracing::warn!(job = %id, "left out of a listing: {error}");
                    return Ok(None);
                }
                Err(error) => return Err(error),
            },
        };
        if may_keep && row.summary.job.finished.is_some() {
            let mut rows = self.0.index.rows();
            if rows.len() >= REMEMBERED {
                rows.clear();
            }
            rows.insert(id.clone(), (changed, row.clone()));
        }
        Ok(Some(row).filter(|row| row.summary.job.scope == self.scope()))
    }

    pub(super) async fn replay(&self, id: &SessionId) -> Result<Option<Row>> {
        let shared = self.homing().shared();
        let mut tree = Tree::new(TreeId::of(id));
        let mut endings = Vec::new();
        let Some(mut reader) = shared.store.read(&tree.id).await? else { return Ok(None) };
        while let Some(commits) = reader.next().await?.filter(|commits| !commits.is_empty()) {
            for commit in &commits {
                journal::fold(&mut tree, commit, |tree, event| {
                    if let Event::Published { session: Key::ROOT, assignment, .. } = event {
                        endings.extend(tree[Key::ROOT].latest.map(|e| (commit.at, assignment, e)));
                    }
                })?;
            }
        }
        if tree.root().is_none() {
            return Ok(None);
        }
        let recent = Recent::default();
        let mut loader =
            Loader { tree: &tree, reader: &mut *reader, recent: &recent, max_outcome_bytes: 0 };
        let task = loader.task(Key::ROOT).await?.chars().take(TASK_CHARS).collect();
        let job = Job::load(loader, shared.clock.now()).await?;
        let job = Job { output: None, outcome: None, ..job };
        Ok(Some(Row { summary: JobSummary { job, task }, endings }))
    }
}
