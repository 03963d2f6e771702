//! Reading a tree's commits.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};
use tokio_postgres::types::Type;

use super::Shared;
use super::db::Params;
use crate::format::{self, BATCH};
use crate::{Commit, Position, Reader, Result, StoreError};

/// No row if the tree is gone, and one with no commit if there is nothing new.
const NEXT: &str = "
    SELECT t.head, c.first, c.at, c.events FROM homing_trees t LEFT JOIN (
        SELECT *, sum(length(events)) OVER (ORDER BY first) AS size
        FROM (SELECT * FROM homing_commits WHERE tree = $1 AND first >= $2 ORDER BY first LIMIT 1024) _
    ) c ON c.size <= $3 OR c.first = $2
    WHERE t.key = $1 ORDER BY c.first";

const SLICES: &str = "
    SELECT (SELECT substring(events FROM start + 1 FOR len) FROM homing_commits
        WHERE tree = $1 AND first = wanted.first)
    FROM unnest($2, $3, $4) WITH ORDINALITY AS wanted (first, start, len, n) ORDER BY n";

/// Events this near each other in one commit are fetched as one slice.
const NEAR: i32 = 2 << 10;

/// Where an event lies: in which commit, and at which of its bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    first: i64,
    start: i32,
    end: i32,
}

pub(super) struct TreeReader {
    pub shared: Arc<Shared>,
    pub tree: TreeId,
    key: i64,
    spans: Vec<Span>,
    /// The size of the commits passed.
    size: u64,
}

impl TreeReader {
    pub(super) fn new(shared: &Arc<Shared>, tree: &TreeId, key: i64) -> Self {
        Self { shared: shared.clone(), tree: tree.clone(), key, spans: Vec::new(), size: 0 }
    }

    /// How many events have been passed.
    pub(super) fn head(&self) -> i64 {
        self.spans.len() as i64
    }

    /// Moves past one commit.
    pub(super) fn pass(&mut self, events: &[Bytes]) {
        let (first, mut start) = (self.head(), 0);
        self.spans.extend(events.iter().map(|event| {
            let span = Span { first, start, end: start + event.len() as i32 };
            start = span.end + 1;
            span
        }));
        self.size += start as u64;
    }

    /// A reader holds no lease, so the tree may have been deleted since its commits were passed.
    async fn explain_missing(&self, position: i64) -> StoreError {
        let db = &self.shared.db;
        let sql = "SELECT key FROM homing_trees WHERE key = $1";
        match db.query("read", sql, &[(&self.key, Type::INT8)]).await {
            Ok(rows) if rows.is_empty() => StoreError::deleted(&self.tree, &db.address.place),
            Ok(_) => self.missing(position),
            Err(error) => error,
        }
    }

    fn missing(&self, position: i64) -> StoreError {
        let place = format!("tree {} in {}", self.tree, self.shared.db.address.place);
        let detail = format!("the commit that holds event {position} is missing");
        StoreError::Damaged { place, offset: self.size, detail }
    }
}

#[async_trait]
impl Reader for TreeReader {
    async fn next(&mut self) -> Result<Option<Vec<Commit>>> {
        let (db, from, most) = (self.shared.db.clone(), self.head(), BATCH as i64);
        let params: Params<'_> =
            &[(&self.key, Type::INT8), (&from, Type::INT8), (&most, Type::INT8)];
        let rows = db.query("read", NEXT, params).await?;
        let Some(head) = rows.first().map(|row| db.get::<i64>(row, 0)).transpose()? else {
            return Ok(None);
        };
        let mut commits = Vec::new();
        for row in &rows {
            if db.get::<Option<i64>>(row, 1)? != Some(self.head()) {
                break;
            }
            let at = Timestamp::from_millis(db.get::<i64>(row, 2)? as u64);
            let lines = Bytes::copy_from_slice(db.get(row, 3)?);
            let events: Vec<_> = format::lines(&lines).map(|line| lines.slice(line)).collect();
            let first = self.head() as Position;
            self.pass(&events);
            commits.push(Commit { first, at, events });
        }
        match head.cmp(&self.head()) {
            // The database was restored to an earlier time.
            std::cmp::Ordering::Less => Ok(None),
            std::cmp::Ordering::Greater if self.head() == from => Err(self.missing(from)),
            _ => Ok(Some(commits)),
        }
    }

    async fn events(&mut self, at: &[Position]) -> Result<Vec<Bytes>> {
        let mut wanted = Vec::with_capacity(at.len());
        for (index, &position) in at.iter().enumerate() {
            let span = self.spans.get(position as usize);
            wanted.push((*span.ok_or_else(|| StoreError::no_event(position))?, index));
        }
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        wanted.sort_unstable();
        let near =
            |(a, _): &(Span, _), (b, _): &(Span, _)| a.first == b.first && b.start <= a.end + NEAR;
        let runs: Vec<_> = wanted.chunk_by(near).collect();
        let slice = |run: &&[(Span, usize)]| {
            let Span { first, start, .. } = run[0].0;
            (first, start, run[run.len() - 1].0.end - start)
        };
        let (firsts, starts, lens): (Vec<_>, Vec<_>, Vec<_>) = runs.iter().map(slice).collect();
        let params: Params<'_> = &[
            (&self.key, Type::INT8),
            (&firsts, Type::INT8_ARRAY),
            (&starts, Type::INT4_ARRAY),
            (&lens, Type::INT4_ARRAY),
        ];
        let db = &self.shared.db;
        let mut events = vec![Bytes::new(); at.len()];
        for (run, row) in runs.iter().zip(db.query("read", SLICES, params).await?) {
            let (bytes, from) = (db.get::<Option<&[u8]>>(&row, 0)?, run[0].0.start);
            for &(span, index) in *run {
                let line = (span.start - from) as usize..(span.end - from) as usize;
                let event = bytes.and_then(|bytes| bytes.get(line)).map(Bytes::copy_from_slice);
                let Some(event) = event else {
                    return Err(self.explain_missing(at[index] as i64).await);
                };
                events[index] = event;
            }
        }
        Ok(events)
    }
}
