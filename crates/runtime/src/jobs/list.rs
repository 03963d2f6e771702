//! Listing jobs. The feed says which, and each is read once and remembered until it changes.

use std::cmp::Reverse;

use homing_domain::{Timestamp, TreeId};
use serde::Serialize;

use super::summary::JobSummary;
use super::{Job, Jobs};
use crate::feed::{Listing, Rank, Summary};
use crate::{Error, ErrorKind, Result};

const TASK_CHARS: usize = 200;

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

/// How the unfinished jobs stand.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Overview {
    /// How many there are.
    pub unfinished: usize,
    /// The first of those that are blocked, or have a call that waits for a decision.
    pub needing_person: Vec<Job>,
}

impl Jobs {
    /// Lists up to `limit` jobs. A page is short where jobs are past their retention.
    pub async fn list(&self, cursor: Option<&str>, limit: usize) -> Result<JobPage> {
        self.list_only(Listing::All, cursor, limit).await
    }

    /// As [`Jobs::list`], for some of the jobs.
    pub async fn list_only(
        &self,
        listing: Listing,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<JobPage> {
        let after = cursor.map(parse_cursor).transpose()?;
        let trees = self.feed().trees(listing, after, limit).await?;
        let last = trees.last().filter(|_| trees.len() == limit);
        let next = last.map(|(tree, summary)| format!("{}.{tree}", summary.changed.as_millis()));
        let mut jobs = Vec::new();
        for (tree, summary) in trees {
            if !self.has_summary_expired(&summary) {
                jobs.extend(self.listed(tree, summary).await?);
            }
        }
        Ok(JobPage { jobs, next })
    }

    /// Counts the unfinished jobs, and gives up to `limit` that need a person. On the way it
    /// [revives](Jobs::revive) those that have something to run and no process.
    pub async fn overview(&self, limit: usize) -> Result<Overview> {
        let unfinished = self.feed().unfinished().await?;
        for tree in &unfinished.due_jobs {
            match self.revive_root(&tree.root()).await {
                Err(error) if error.is_retryable() => return Err(error),
                // One that cannot be read hides no other.
                _ => {}
            }
        }
        let page = self.list_only(Listing::NeedingPerson, None, limit).await?;
        let needing_person = page.jobs.into_iter().map(|listed| listed.job).collect();
        Ok(Overview { unfinished: unfinished.count, needing_person })
    }

    /// `None` for a tree that has since been deleted or damaged, or replaced in another scope.
    async fn listed(&self, tree: TreeId, summary: Summary) -> Result<Option<JobSummary>> {
        if let Some(listed) = self.0.remembered.get(&tree, &summary) {
            return Ok(Some(listed));
        }
        let listed = match self.read_listed(&tree).await {
            Ok(listed) if listed.job.scope == self.scope() => listed,
            Err(error) if error.is_retryable() => return Err(error),
            _ => {
                self.feed().doubt(tree);
                return Ok(None);
            }
        };
        if listed.job.finished.is_some() {
            self.0.remembered.insert(tree, summary, listed.clone());
        }
        Ok(Some(listed))
    }

    async fn read_listed(&self, tree: &TreeId) -> Result<JobSummary> {
        let root = tree.root();
        let mut snapshot = self.homing().observer().snapshot(&root).await?;
        let task = snapshot.task(&root).await?.chars().take(TASK_CHARS).collect();
        let job = Job::load(snapshot.loader(), self.homing().now()).await?;
        Ok(JobSummary { job: Job { output: None, outcome: None, ..job }, task })
    }
}

fn parse_cursor(cursor: &str) -> Result<Rank> {
    let parse = || {
        let (millis, tree) = cursor.split_once('.')?;
        Some((Reverse(Timestamp::from_millis(millis.parse().ok()?)), tree.parse().ok()?))
    };
    let message = || format!("{cursor:?} is not a cursor; pass one as it was given");
    parse().ok_or_else(|| Error::new(ErrorKind::Invalid, message()))
}
