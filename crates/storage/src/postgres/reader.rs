//! Reading a tree's commits.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};
use tokio_postgres::types::Type;

use super::db::Params;
use super::shared::Shared;
use crate::format::{self, BATCH};
use crate::{Bookmark, Commit, Position, Reader, Result, SharedList, StoreError};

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

/// A row if the tree has this key, and a commit that fits a [`Landmark`].
const HAS_COMMIT: &str = "
    SELECT FROM homing_trees t JOIN homing_commits c ON c.tree = t.key
    WHERE t.id = $1 AND t.key = $2 AND c.first = $3 AND c.at = $4 AND length(c.events) = $5
        AND substring(c.events FOR length($6)) = $6";

/// How much of a commit a [`Landmark`] keeps.
const LANDMARK_BYTES: usize = 128;

/// Events this near each other in one commit are fetched as one slice.
const NEAR: i32 = 2 << 10;

/// Where an event lies: in which commit, and at which of its bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    first: i64,
    start: i32,
    end: i32,
}

/// Enough of a commit to know it again. A database that was restored to an earlier time gives the
/// same keys and positions to other trees and commits.
#[derive(Clone)]
struct Landmark {
    first: i64,
    at: i64,
    len: i32,
    start: Vec<u8>,
}

/// What a [`Bookmark`] holds.
struct Place {
    key: i64,
    spans: SharedList<Span>,
    size: u64,
    last: Landmark,
}

pub(super) struct TreeReader {
    pub shared: Arc<Shared>,
    pub tree: TreeId,
    key: i64,
    spans: SharedList<Span>,
    /// The size of the commits passed.
    size: u64,
    /// The last commit that was read.
    last: Option<Landmark>,
}

impl TreeReader {
    pub(super) fn new(shared: &Arc<Shared>, tree: &TreeId, key: i64) -> Self {
        let spans = SharedList::default();
        Self { shared: shared.clone(), tree: tree.clone(), key, spans, size: 0, last: None }
    }

    /// Goes on from a bookmark, unless the tree's history has changed since.
    pub(super) async fn resume(
        shared: &Arc<Shared>,
        tree: &TreeId,
        bookmark: &Bookmark,
    ) -> Result<Option<Self>> {
        let Some(place) = bookmark.place::<Place>() else { return Ok(None) };
        let Place { key, spans, size, last } = &*place;
        let params: Params<'_> = &[
            (&tree.as_str(), Type::TEXT),
            (key, Type::INT8),
            (&last.first, Type::INT8),
            (&last.at, Type::INT8),
            (&last.len, Type::INT4),
            (&last.start, Type::BYTEA),
        ];
        if shared.db.query("read", HAS_COMMIT, params).await?.is_empty() {
            return Ok(None);
        }
        let last = Some(last.clone());
        Ok(Some(Self { spans: spans.clone(), size: *size, last, ..Self::new(shared, tree, *key) }))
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
            self.last = Some(Landmark {
                first: self.head(),
                at: at.as_millis() as i64,
                len: lines.len() as i32,
                start: lines[..lines.len().min(LANDMARK_BYTES)].to_vec(),
            });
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

    fn bookmark(&self) -> Option<Bookmark> {
        let last = self.last.clone()?;
        let spans = self.spans.clone();
        Some(Bookmark::new(Place { key: self.key, spans, size: self.size, last }))
    }
}
