//! What readers need to know of a tree's past, which its state does not keep.

use std::collections::BTreeMap;

use homing_domain::{Event, Key, Pending, Position, Session, Timestamp, TranscriptEntry, Tree};
use homing_storage::{Bookmark, SharedList};

/// A session, with room for its list to double, its name twice, and its places in the sets.
const SESSION_BYTES: usize = 2 * size_of::<Session>() + 512;
/// An envelope that waits and is then admitted, in lists that may have doubled.
const ENVELOPE_BYTES: usize = 2 * size_of::<Pending>() + ENTRY_BYTES;
const ENTRY_BYTES: usize = 2 * size_of::<TranscriptEntry>();
/// What it costs to keep the contents of an event in the state, besides their length.
const KEPT_BYTES: usize = 256;

/// Lets any event be found, and shown, without a replay up to it.
#[derive(Clone, Default)]
pub(super) struct Index {
    events: SharedList<IndexedEvent>,
    /// The request that each `requested` and `resolved` event is about.
    requests: BTreeMap<Position, u64>,
    /// When each session's current assignment first ran.
    starts: BTreeMap<Key, Timestamp>,
    /// The size of all the events.
    pub(super) journal_bytes: u64,
    /// A generous estimate of the memory that the state, this index and a bookmark take together.
    pub(super) memory: usize,
}

#[derive(Clone, Copy)]
pub(super) struct IndexedEvent {
    pub(super) at: Timestamp,
    /// The root, for an event of the whole tree.
    pub(super) session: Key,
    /// The length of its line.
    pub(super) len: u32,
}

impl Index {
    /// Adds the event that was just folded into `tree`, and whose line was `len` bytes long.
    pub(super) fn add(&mut self, tree: &Tree, at: Timestamp, event: &Event, len: usize) {
        let session = event.session().unwrap_or(Key::ROOT);
        self.events.push(IndexedEvent { at, session, len: len as u32 });
        self.journal_bytes += len as u64;
        self.memory += size_of::<IndexedEvent>() + Bookmark::BYTES_PER_EVENT;
        self.memory += state_bytes(event, len);
        match event {
            Event::Requested { call, .. }
            | Event::Claimed { call, .. }
            | Event::Resolved { call, .. } => {
                let call = tree[session].calls.iter().find(|open| open.id == *call);
                if let Some(request) = call.and_then(|call| call.request.as_ref()) {
                    self.requests.insert(tree.position - 1, request.number);
                }
            }
            Event::Assigned { .. } => drop(self.starts.remove(&session)),
            Event::RunStarted { .. } => drop(self.starts.entry(session).or_insert(at)),
            _ => {}
        }
    }

    pub(super) fn event(&self, position: Position) -> Option<IndexedEvent> {
        self.events.get(usize::try_from(position).ok()?).copied()
    }

    pub(super) fn request(&self, position: Position) -> Option<u64> {
        self.requests.get(&position).copied()
    }

    pub(super) fn start(&self, session: Key) -> Option<Timestamp> {
        self.starts.get(&session).copied()
    }
}

/// About the most that an event can add to the state. A new kind of event counts in full.
fn state_bytes(event: &Event, len: usize) -> usize {
    match event {
        Event::Spawned { .. } => SESSION_BYTES + len,
        Event::Delivered { .. } => ENVELOPE_BYTES,
        Event::Replied { .. }
        | Event::Returned { .. }
        | Event::CallLost { .. }
        | Event::Appended { .. }
        | Event::Compacted { .. } => ENTRY_BYTES,
        Event::Assigned { .. }
        | Event::DeadlineSet { .. }
        | Event::Admitted { .. }
        | Event::Reserved { .. }
        | Event::RunStarted { .. }
        | Event::Closed { .. }
        | Event::RunEnded { .. }
        | Event::Spent { .. }
        | Event::CallStarted { .. }
        | Event::WaitReleased { .. }
        | Event::Answered { .. }
        | Event::Cleaning { .. }
        | Event::Published { .. } => 0,
        _ => KEPT_BYTES + len,
    }
}
