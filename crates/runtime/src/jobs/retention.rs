//! Deleting finished jobs once `retain_completed` has passed.

use std::sync::Arc;
use std::time::Duration;

use homing_domain::Timestamp;

use super::{Job, Jobs};
use crate::Result;
use crate::feed::Summary;

/// A job is unknown from the moment that it expires, so a sweep only has to free its space.
const SWEEP: Duration = Duration::from_secs(60);

pub(super) fn start(jobs: &Jobs) {
    let Some(age) = jobs.config().retain_completed else { return };
    let jobs = Arc::downgrade(&jobs.0);
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(age.clamp(Duration::from_secs(1), SWEEP)).await;
            let Some(jobs) = jobs.upgrade().map(Jobs) else { return };
            if jobs.homing().shared().is_stopping() {
                return;
            }
            if let Err(error) = jobs.sweep(age).await {
                tracing::warn!("cannot look for expired jobs, and will try again: {error}");
            }
        }
    });
}

impl Jobs {
    pub(super) fn has_expired(&self, job: &Job) -> bool {
        self.is_past_retention(job.submitted, job.finished)
    }

    pub(super) fn has_summary_expired(&self, summary: &Summary) -> bool {
        self.is_past_retention(summary.submitted, summary.finished)
    }

    /// Trees that did not come in as jobs are never deleted here.
    fn is_past_retention(&self, submitted: bool, finished: Option<Timestamp>) -> bool {
        let age = self.config().retain_completed.filter(|_| submitted);
        finished.zip(age).is_some_and(|(at, age)| at.after(age) <= self.homing().now())
    }

    async fn sweep(&self, age: Duration) -> Result<()> {
        let now = self.homing().now();
        let is_due = |summary: &Summary| {
            summary.changed.after(age) <= now && self.has_summary_expired(summary)
        };
        for tree in self.feed().select(is_due).await? {
            if let Err(error) = self.homing().delete(&tree, age).await {
                tracing::warn!(job = %tree, "cannot delete an expired job: {error}");
            }
            self.feed().doubt(tree);
        }
        Ok(())
    }
}
