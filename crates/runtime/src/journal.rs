//! Between events and stored bytes: replaying a journal, and fetching the texts that state refers to.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use homing_domain::{
    Ending, EnvelopeRef, Event, Json, Key, LATEST_FORMAT, Position, Stored, TextRef,
    TranscriptEntry, Tree, declared_format,
};
use homing_storage::{Commit, Reader, StoreError, newer_error};

use crate::{Envelope, Error, Outcome, Result};

/// Entries fetched at once, which bounds what loading a long history adds to memory.
const FETCH: usize = 1024;

/// Bytes of earlier commits that an owner keeps decoded, besides its last commit.
const RECENT_BYTES: usize = 128 << 10;

pub(crate) fn encode(events: &[Event]) -> serde_json::Result<Vec<Bytes>> {
    let mut buffer = Vec::with_capacity(events.iter().map(likely_size).sum());
    let mut ends = Vec::with_capacity(events.len());
    for event in events {
        serde_json::to_writer(&mut buffer, event)?;
        ends.push(buffer.len());
    }
    let buffer = Bytes::from(buffer);
    let mut start = 0;
    Ok(ends.into_iter().map(|end| buffer.slice(std::mem::replace(&mut start, end)..end)).collect())
}

/// Room for an event's line, so that a commit's buffer seldom has to move.
fn likely_size(event: &Event) -> usize {
    let text = match event {
        Event::Answered { text: Stored::Text(text), .. } => Some(text.as_str()),
        Event::Delivered { content, .. } => content.text(),
        event => event.item().map(Json::as_str),
    };
    80 + text.map_or(0, str::len)
}

/// Refuses the line from which on the tree needs a later release.
pub(crate) fn check_format(tree: &Tree, line: &[u8]) -> Result<(), StoreError> {
    match declared_format(line) {
        ..=LATEST_FORMAT => Ok(()),
        format => Err(newer_error(format!("tree `{}`", tree.id), format)),
    }
}

fn decode(tree: &Tree, at: Position, line: &[u8]) -> Result<Event> {
    check_format(tree, line)?;
    let unreadable = |e| Error::damaged(&tree.id, format!("event {at} cannot be read ({e})"));
    serde_json::from_slice(line).map_err(unreadable)
}

/// Folds a commit into the tree, showing each event with the state after it.
pub(crate) fn fold(
    tree: &mut Tree,
    commit: &Commit,
    mut seen: impl FnMut(&Tree, Event),
) -> Result<()> {
    for line in &commit.events {
        let event = decode(tree, tree.position, line)?;
        tree.apply(commit.at, &event).map_err(|broken| Error::damaged(&tree.id, broken))?;
        seen(tree, event);
    }
    Ok(())
}

/// Folds in everything that the reader has not yet returned, and says if there was anything.
pub(crate) async fn catch_up(tree: &mut Tree, reader: &mut dyn Reader) -> Result<bool> {
    let before = tree.position;
    loop {
        let commits = reader.next().await?.ok_or_else(|| Error::replaced(&tree.id))?;
        if commits.is_empty() {
            return Ok(tree.position > before);
        }
        for commit in &commits {
            fold(tree, commit, |_, _| {})?;
        }
    }
}

/// An owner's latest events. Most of what it hands to runs was committed a moment ago.
#[derive(Default)]
pub(crate) struct Recent {
    /// The oldest first. Each stays in the memory that it was decided in, since a copy of every event
    /// is a measurable part of a fan-out.
    commits: VecDeque<RecentCommit>,
    bytes: usize,
}

struct RecentCommit {
    first: Position,
    events: Vec<Event>,
    bytes: usize,
}

impl Recent {
    pub(crate) fn push(&mut self, first: Position, events: Vec<Event>, lines: &[Bytes]) {
        while self.bytes > RECENT_BYTES
            && let Some(oldest) = self.commits.pop_front()
        {
            self.bytes -= oldest.bytes;
        }
        let bytes = lines.iter().map(Bytes::len).sum();
        self.bytes += bytes;
        self.commits.push_back(RecentCommit { first, events, bytes });
    }

    fn get(&self, at: Position) -> Option<&Event> {
        let index = self.commits.partition_point(|commit| commit.first <= at).checked_sub(1)?;
        let commit = &self.commits[index];
        commit.events.get(usize::try_from(at - commit.first).ok()?)
    }
}

/// A transcript entry with its content.
pub(crate) enum Loaded {
    Envelope(Envelope),
    Item(Json),
}

/// Fetches what a tree's state refers to.
pub(crate) struct Loader<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) reader: &'a mut dyn Reader,
    pub(crate) recent: &'a Recent,
    pub(crate) max_outcome_bytes: u32,
}

/// The events needed for some entries.
struct Fetched<'a> {
    tree: &'a Tree,
    recent: &'a Recent,
    older: BTreeMap<Position, Event>,
}

impl<'a> Loader<'a> {
    pub(crate) async fn entries(&mut self, entries: &[TranscriptEntry]) -> Result<Vec<Loaded>> {
        let mut loaded = Vec::with_capacity(entries.len());
        for chunk in entries.chunks(FETCH) {
            let positions = chunk.iter().flat_map(|entry| match entry {
                TranscriptEntry::Envelope(envelope) => {
                    [Some(envelope.at), envelope.text.map(|text| text.at)]
                }
                TranscriptEntry::Event(at) | TranscriptEntry::Summary { at, .. } => {
                    [Some(*at), None]
                }
            });
            let fetched = self.fetch(positions.flatten().collect()).await?;
            for entry in chunk {
                loaded.push(fetched.entry(entry, self.max_outcome_bytes as usize)?);
            }
        }
        Ok(loaded)
    }

    /// A session's first message, admitted or not.
    pub(crate) async fn task(&mut self, session: Key) -> Result<String> {
        let session = &self.tree[session];
        let pending =
            session.inbox.iter().map(|pending| TranscriptEntry::Envelope(pending.envelope));
        let first = Vec::from_iter(session.transcript.iter().copied().chain(pending).next());
        Ok(match self.entries(&first).await?.pop() {
            Some(Loaded::Envelope(envelope)) => envelope.text,
            _ => String::new(),
        })
    }

    pub(crate) async fn outcome(&mut self, ending: Ending) -> Result<Outcome> {
        let positions = ending.output.map(|text| text.at).into_iter().chain([ending.at]);
        self.fetch(positions.collect()).await?.outcome(ending.at, ending.output)
    }

    /// Shows `each` the events at these positions, in that order.
    pub(crate) async fn events(
        &mut self,
        positions: &[Position],
        mut each: impl FnMut(Position, &Event),
    ) -> Result<()> {
        let fetched = self.fetch(positions.to_vec()).await?;
        for &at in positions {
            each(at, &*fetched.restored(at)?);
        }
        Ok(())
    }

    /// Fetches events, and then the answers that results among them left their text to.
    async fn fetch(&mut self, positions: Vec<Position>) -> Result<Fetched<'a>> {
        let mut fetched = Fetched { tree: self.tree, recent: self.recent, older: BTreeMap::new() };
        self.fetch_into(&mut fetched, positions).await?;
        // What follows a recent event is recent too.
        let answers: Vec<_> = fetched.older.values().filter_map(Event::needs_answer).collect();
        self.fetch_into(&mut fetched, answers).await?;
        Ok(fetched)
    }

    async fn fetch_into(
        &mut self,
        fetched: &mut Fetched<'a>,
        mut positions: Vec<Position>,
    ) -> Result<()> {
        positions.retain(|at| fetched.get(*at).is_none());
        if positions.is_empty() {
            return Ok(());
        }
        positions.sort_unstable();
        positions.dedup();
        if let Some(at) = positions.last().filter(|at| **at >= self.tree.position) {
            return Err(Error::damaged(
                &self.tree.id,
                format!("it refers to event {at}, which it lacks"),
            ));
        }
        let lines = self.reader.events(&positions).await?;
        for (at, line) in positions.into_iter().zip(lines) {
            fetched.older.insert(at, decode(self.tree, at, &line)?);
        }
        Ok(())
    }
}

impl Fetched<'_> {
    fn get(&self, at: Position) -> Option<&Event> {
        self.recent.get(at).or_else(|| self.older.get(&at))
    }

    fn event(&self, at: Position) -> Result<&Event> {
        self.get(at).ok_or_else(|| self.mismatch(at))
    }

    /// The event, with any text that it left to an answer.
    fn restored(&self, at: Position) -> Result<Cow<'_, Event>> {
        let event = self.event(at)?;
        let Some(answer) = event.needs_answer() else { return Ok(Cow::Borrowed(event)) };
        event.restore(self.event(answer)?).map(Cow::Owned).ok_or_else(|| self.mismatch(answer))
    }

    fn mismatch(&self, at: Position) -> Error {
        Error::damaged(&self.tree.id, format!("event {at} is not what a later one refers to"))
    }

    fn text(&self, text: TextRef) -> Result<String> {
        text.read(self.event(text.at)?).ok_or_else(|| self.mismatch(text.at))
    }

    fn entry(&self, entry: &TranscriptEntry, max_outcome_bytes: usize) -> Result<Loaded> {
        Ok(match *entry {
            TranscriptEntry::Envelope(envelope) => {
                Loaded::Envelope(self.envelope(envelope, max_outcome_bytes)?)
            }
            TranscriptEntry::Event(at) | TranscriptEntry::Summary { at, .. } => {
                match &*self.restored(at)? {
                    Event::CallLost { call, started, .. } => {
                        Loaded::Envelope(Envelope::lost_call(call.clone(), *started))
                    }
                    event => Loaded::Item(event.item().ok_or_else(|| self.mismatch(at))?.clone()),
                }
            }
        })
    }

    fn envelope(&self, envelope: EnvelopeRef, max_outcome_bytes: usize) -> Result<Envelope> {
        let (text, outcome, from_parent) = match (self.event(envelope.at)?, envelope.text) {
            (Event::Delivered { session, .. }, Some(text)) => (
                self.text(text)?,
                None,
                envelope.from.is_some() && self.tree[*session].parent == envelope.from,
            ),
            _ => (String::new(), Some(Box::new(self.outcome(envelope.at, envelope.text)?)), false),
        };
        let seq = Some(envelope.seq);
        let kind = envelope.kind;
        let from = envelope.from.map(|from| self.tree[from].id.clone());
        Ok(Envelope { seq, kind, from, text, outcome, call: None, from_parent, max_outcome_bytes })
    }

    fn outcome(&self, at: Position, output: Option<TextRef>) -> Result<Outcome> {
        let Event::Published { session, assignment, status, causes, review, details, .. } =
            self.event(at)?
        else {
            return Err(self.mismatch(at));
        };
        // A detail nested too deeply to parse is still worth showing.
        let value = |json: &Json| json.parse().unwrap_or_else(|_| json.as_str().into());
        Ok(Outcome {
            session: self.tree[*session].id.clone(),
            assignment: *assignment,
            status: *status,
            output: output.map(|text| self.text(text)).transpose()?,
            causes: causes.clone(),
            review: *review,
            details: details.iter().map(|(name, json)| (name.clone(), value(json))).collect(),
        })
    }
}
