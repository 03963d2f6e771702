//! Deleting finished jobs once `retain_completed` has passed.

use std::sync::Arc;
use std::time::Duration;

use homing_domain::Timestamp;

use super::{Job, Jobs};
use crate::{ListedTree, Result};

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
    /// Trees that did not come in as jobs are never deleted here.
    pub(super) fn has_expired(&self, job: &Job) -> bool {
        let age = self.config().retain_completed.filter(|_| job.submitted);
        job.finished.zip(age).is_some_and(|(at, age)| at.after(age) <= self.homing().now())
    }

    async fn sweep(&self, age: Duration) -> Result<()> {
        for ListedTree { root: id, changed } in self.changed_since(Timestamp::default()).await? {
            if changed.after(age) <= self.homing().now()
                && let Ok(Some(row)) = self.row(&id, changed).await
                && self.has_expired(&row.summary.job)
                && let Err(error) = self.homing().delete(&id, age).await
            {
                tracing::warn!(job = %id, "cannot delete an expired job: {error}");
            }
        }
        Ok(())
    }
}
