//! Every outcome of the scope's roots, once each, behind a cursor.
//!
//! Trees commit on their own, so there is no common order, and an outcome can come into view after
//! one with a later time. The cursor is therefore a floor, below which everything has been given,
//! and the few outcomes above it that have. The floor stays [`LATE`] behind the clock.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use homing_domain::{Ending, Timestamp};
use serde::Serialize;

use super::index::Row;
use super::{Job, Jobs};
use crate::{Error, ErrorKind, ListedTree, Outcome, Result};

/// The longest from a commit's time to its being visible, skew between workers' clocks included.
const LATE: Duration = Duration::from_secs(60);

/// The most outcomes above the floor that a cursor names. Further ones wait for the floor to rise.
const MAX_ABOVE: usize = 128;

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

/// An outcome's time, and 40 random bits that tell it from others.
type Mark = (Timestamp, u64);

#[derive(Default)]
struct Cursor {
    floor: Mark,
    above: BTreeSet<u64>,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let text = text.rsplit_once('.').filter(|(body, sum)| *sum == checksum(body))?.0;
        let mut parts = text.strip_prefix('c')?.split('-').map(|n| u64::from_str_radix(n, 16).ok());
        let floor = (Timestamp::from_millis(parts.next()??), parts.next()??);
        Some(Self { floor, above: parts.take(MAX_ABOVE).collect::<Option<_>>()? })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tags: String = self.above.iter().map(|tag| format!("-{tag:x}")).collect();
        let body = format!("c{:x}-{:x}{tags}", self.floor.0.as_millis(), self.floor.1);
        write!(f, "{body}.{}", checksum(&body))
    }
}

/// Models copy cursors by hand, and a slip would repeat or skip an outcome unseen.
fn checksum(body: &str) -> String {
    homing_domain::sha256(body)[..4].to_owned()
}

impl Jobs {
    /// The cursor that gives the outcomes of the last `age`, and all later ones.
    pub fn cursor_since(&self, age: Duration) -> String {
        Cursor { floor: (self.homing().now().before(age), 0), ..Cursor::default() }.to_string()
    }

    /// Up to `limit` outcomes after `cursor`, or from the first. A follow-up's counts as another.
    pub async fn collect(&self, cursor: Option<&str>, limit: usize) -> Result<Collected> {
        let invalid =
            || Error::new(ErrorKind::Invalid, "that is not a cursor; pass one as it was given");
        let old = cursor.map_or(Some(Cursor::default()), Cursor::parse).ok_or_else(invalid)?;
        let firm = self.homing().now().before(LATE);
        let found = self.endings_above(old.floor).await?;
        let given = |mark: &Mark| old.above.contains(&mark.1);
        let above =
            found.iter().filter(|(mark, ..)| given(mark)).map(|(mark, ..)| mark.1).collect();
        let mut new = Cursor { floor: old.floor, above };
        let mut outcomes = Vec::new();
        let mut bytes = 0;
        let mut more = false;
        for (mark, row, ending) in found {
            if !given(&mark) {
                let no_room = mark.0 >= firm && new.above.len() >= MAX_ABOVE;
                more = outcomes.len() >= limit || bytes > PAGE_BYTES || no_room;
                if more {
                    break;
                }
                let outcome = self.load(&row, ending).await?;
                bytes += outcome.iter().flat_map(|o| &o.output).map(String::len).sum::<usize>();
                outcomes.extend(outcome);
            }
            if mark.0 < firm {
                new.floor = mark;
                new.above.remove(&mark.1);
            } else {
                new.above.insert(mark.1);
            }
        }
        Ok(Collected { outcomes, cursor: new.to_string(), more })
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
        let row = self.replay(&job.id).await?;
        let row = row.filter(|row| row.summary.job.incarnation == job.incarnation);
        let Some(row) = row else { return Err(Error::replaced(&job.id)) };
        let Some((at, _, ending)) = row.endings.iter().find(|ending| ending.1 == assignment) else {
            return Ok(None);
        };
        Ok(self.load(&row, *ending).await?.map(|outcome| (*at, outcome)))
    }

    async fn endings_above(&self, floor: Mark) -> Result<Vec<(Mark, Arc<Row>, Ending)>> {
        let mut found = Vec::new();
        for ListedTree { root: id, changed } in self.changed_since(floor.0.before(LATE)).await? {
            let row = self.row(&id, changed).await?;
            let Some(row) = row.filter(|row| !self.has_expired(&row.summary.job)) else { continue };
            let incarnation = row.summary.job.incarnation.parse().unwrap_or(uuid::Uuid::nil());
            for (at, assignment, ending) in &row.endings {
                let bits = incarnation.as_u64_pair().1 & ((1 << 40) - 1);
                let mark = (*at, bits + u64::from(*assignment));
                if mark > floor {
                    found.push((mark, row.clone(), *ending));
                }
            }
        }
        found.sort_unstable_by_key(|(mark, ..)| *mark);
        Ok(found)
    }

    /// `None` if the tree has been deleted meanwhile.
    async fn load(&self, row: &Row, ending: Ending) -> Result<Option<Outcome>> {
        let job = &row.summary.job;
        match self.homing().session(&job.id)?.in_incarnation(&job.incarnation)?.snapshot().await {
            Ok(mut snapshot) => snapshot.loader().outcome(ending).await.map(Some),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Stale) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
