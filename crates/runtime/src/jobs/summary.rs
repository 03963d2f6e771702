//! A job as a list shows it.

use std::collections::HashMap;
use std::sync::Mutex;

use homing_domain::TreeId;
use serde::Serialize;

use super::Job;
use crate::feed::Summary;
use crate::lock;

/// The most jobs remembered, at about a kilobyte each.
const REMEMBERED: usize = 10_000;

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

/// Finished jobs, each with what the feed said of it when it was read.
#[derive(Default)]
pub(super) struct Remembered(Mutex<HashMap<TreeId, (Summary, JobSummary)>>);

impl Remembered {
    /// The job as it was read, if the feed still says the same of it.
    pub(super) fn get(&self, tree: &TreeId, summary: &Summary) -> Option<JobSummary> {
        let remembered = lock(&self.0);
        let (known, listed) = remembered.get(tree)?;
        (known == summary).then(|| listed.clone())
    }

    pub(super) fn insert(&self, tree: TreeId, summary: Summary, listed: JobSummary) {
        let mut remembered = lock(&self.0);
        if remembered.len() >= REMEMBERED {
            remembered.clear();
        }
        remembered.insert(tree, (summary, listed));
    }
}
