//! The outcomes of the scope's roots, and the calls that wait, each once and behind a cursor.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use homing_domain::Timestamp;
use serde::Serialize;

use super::{Job, Jobs};
use crate::feed::{EntryKind, Feed, Topic, root_ending};
use crate::{Error, ErrorKind, Outcome, ParkedCall, Result, Snapshot};

/// A page ends once its outputs pass this size.
const PAGE_BYTES: usize = 8 << 20;

/// A page of the roots' outcomes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Collected {
    /// The oldest first.
    pub outcomes: Vec<Outcome>,
    /// Gives the outcomes after these, now or later.
    pub cursor: String,
    /// Whether further outcomes exist already.
    pub more: bool,
}

/// A page of the calls that wait for an approval or a result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitingCalls {
    /// The oldest first.
    pub requests: Vec<ParkedCall>,
    /// Gives the calls after these, now or later.
    pub cursor: String,
    /// Whether further calls wait already.
    pub more: bool,
}

impl Jobs {
    /// The cursor that gives the outcomes of the last `age`, and all later ones.
    pub fn cursor_since(&self, age: Duration) -> String {
        Feed::outcomes_since(self.homing().now().before(age))
    }

    /// Up to `limit` outcomes after `cursor`, or from the first. A follow-up's counts as another.
    pub async fn collect(&self, cursor: Option<&str>, limit: usize) -> Result<Collected> {
        let mut page = self.feed().read(Topic::Outcomes, cursor, limit).await?;
        let mut outcomes = Vec::new();
        let mut bytes = 0;
        loop {
            // The trees that come again on this page, so that each is read once.
            let mut trees = HashMap::new();
            for (index, entry) in page.entries.iter().enumerate() {
                if self.has_summary_expired(&entry.summary) {
                    continue;
                }
                let tree = match trees.remove(&entry.root) {
                    Some(tree) => Some(tree),
                    None => self.feed().open(entry).await?,
                };
                let Some(mut tree) = tree else { continue };
                let outcome = self.feed().outcome(entry, &mut tree).await?;
                bytes += outcome.iter().flat_map(|it| &it.output).map(String::len).sum::<usize>();
                outcomes.extend(outcome);
                let rest = &page.entries[index + 1..];
                if outcomes.len() == limit || bytes > PAGE_BYTES {
                    let more = page.more || !rest.is_empty();
                    return Ok(Collected { outcomes, cursor: entry.cursor.clone(), more });
                }
                if rest.iter().any(|later| later.root == entry.root) {
                    trees.insert(&entry.root, tree);
                }
            }
            drop(trees);
            if !page.more || page.entries.is_empty() {
                return Ok(Collected { outcomes, cursor: page.cursor, more: page.more });
            }
            // Some trees were gone, or past their retention.
            page = self.feed().read(Topic::Outcomes, Some(&page.cursor), limit).await?;
        }
    }

    /// Up to `limit` waiting calls after `cursor`, or from the first.
    pub async fn waiting_calls(&self, cursor: Option<&str>, limit: usize) -> Result<WaitingCalls> {
        let page = self.feed().read(Topic::Requests, cursor, limit).await?;
        let mut trees = HashMap::new();
        let mut requests = Vec::new();
        for entry in &page.entries {
            let EntryKind::Request { id, .. } = entry.kind else { continue };
            let calls = match trees.entry(&entry.root) {
                Entry::Occupied(calls) => calls.into_mut(),
                Entry::Vacant(calls) => calls.insert(calls_by_id(self.feed().open(entry).await?)?),
            };
            // It may have been decided just now.
            requests.extend(calls.remove(&id));
        }
        Ok(WaitingCalls { requests, cursor: page.cursor, more: page.more })
    }

    /// The outcome of one of a job's assignments, if it has had it, with its time.
    pub async fn outcome(
        &self,
        job: &Job,
        assignment: u32,
    ) -> Result<Option<(Timestamp, Outcome)>> {
        if assignment >= job.assignment {
            return Ok(job
                .finished
                .zip(job.outcome.clone())
                .filter(|_| assignment == job.assignment));
        }
        let store = &*self.homing().shared().store;
        let found = root_ending(store, &job.id, assignment).await?;
        let session = self.homing().session(&job.id)?.in_incarnation(&job.incarnation)?;
        let mut tree = session.snapshot().await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::replaced(&job.id),
            _ => error,
        })?;
        let Some((at, ending)) = found else { return Ok(None) };
        Ok(Some((at, tree.loader().outcome(ending).await?)))
    }
}

fn calls_by_id(tree: Option<Snapshot>) -> Result<HashMap<u64, ParkedCall>> {
    let Some(tree) = tree else { return Ok(HashMap::new()) };
    let calls = ParkedCall::under(&tree, &tree.tree.id.root())?;
    Ok(calls.into_iter().map(|call| (call.request.id, call)).collect())
}
