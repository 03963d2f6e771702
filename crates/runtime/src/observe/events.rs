//! A tree's events, with sessions named and references left out.

use std::collections::VecDeque;

use homing_domain::{Content, Decision, Event, Key, Position, SessionId, Timestamp, Tree};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Snapshot;
use super::cursor::{bad_cursor, cursor};
use super::index::{Index, IndexedEvent};
use crate::{Error, ErrorKind, Result};

/// The first fetch is of so many events. Each later one is of twice as many, so that a short page
/// costs little, and a long one few trips to the store.
const FIRST_FETCH: usize = 64;
const LARGEST_FETCH: usize = 512;
/// A fetch ends with the event that takes it past this.
const FETCH_BYTES: u64 = 256 << 10;

/// One thing that happened. Later releases may add types, and fields to `data`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Event))]
#[non_exhaustive]
pub struct EventView {
    /// Names this event, for reading on from it.
    pub cursor: String,
    /// When it was committed.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub at: Timestamp,
    /// The session that it concerns. An event of the whole tree has the root.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub session: SessionId,
    /// What happened, such as `spawned`, `run_started`, `delivered` or `published`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The rest, which depends on the type. `docs/reference/events.md` lists the fields.
    #[cfg_attr(feature = "openapi", schema(value_type = std::collections::HashMap<String, Value>))]
    pub data: Map<String, Value>,
}

/// Reads a tree's events in order, with no gap or repeat.
pub struct Events {
    session: SessionId,
    snapshot: Snapshot,
    /// Whether each session, by key, is `session` or a descendant of it.
    is_shown: Vec<bool>,
    /// The first position that has been neither fetched nor passed over.
    next: Position,
    fetch_size: usize,
    ready: VecDeque<EventView>,
}

impl Events {
    pub(super) async fn new(
        mut snapshot: Snapshot,
        session: SessionId,
        after: Option<&str>,
    ) -> Result<Self> {
        let parse = |cursor: &str| {
            let (incarnation, position) = cursor.split_once('.')?;
            Some((incarnation.parse::<uuid::Uuid>().ok()?, position.parse().ok()?))
        };
        let parsed =
            after.map(|after| parse(after).ok_or_else(|| bad_cursor(after))).transpose()?;
        let next = parsed.map_or(0, |(_, at)| at);
        while (snapshot.tree.find(&session).is_err() || snapshot.tree.position < next)
            && snapshot.advance().await?
        {}
        let tree = &snapshot.tree;
        if parsed.is_some_and(|(incarnation, _)| incarnation != tree.incarnation) {
            let message = format!("the cursor is of another tree, or of an earlier `{}`", tree.id);
            return Err(Error::new(ErrorKind::Stale, message));
        }
        let top = tree.find(&session)?.key;
        if let Some(after) = after.filter(|_| tree.position < next) {
            return Err(bad_cursor(after));
        }
        let mut is_shown = vec![top == Key::ROOT; tree.sessions.len()];
        if top != Key::ROOT {
            for descendant in tree.subtree(top) {
                is_shown[descendant.key.0 as usize] = true;
            }
        }
        let ready = VecDeque::new();
        Ok(Self { session, snapshot, is_shown, next, fetch_size: FIRST_FETCH, ready })
    }

    /// The next event, or `None` if there is no other yet. Not cancel safe.
    pub async fn next(&mut self) -> Result<Option<EventView>> {
        while self.ready.is_empty() {
            if self.next < self.snapshot.tree.position {
                self.fetch().await?;
            } else if !self.advance().await? {
                break;
            }
        }
        Ok(self.ready.pop_front())
    }

    /// Resolves when [`Events::next`] may have another. Cancel safe.
    pub async fn may_have_more(&mut self) {
        self.snapshot.may_have_changed().await;
    }

    /// Whether every event so far has been returned and the session has its outcome.
    pub fn is_finished(&self) -> bool {
        let has_ended = self.snapshot.tree.find(&self.session).is_ok_and(|s| s.ending().is_some());
        has_ended && self.ready.is_empty() && self.upcoming().next().is_none()
    }

    async fn advance(&mut self) -> Result<bool> {
        let advanced = self.snapshot.advance().await;
        // Also after an error, which may have come in the middle of a batch.
        for session in &self.snapshot.tree.sessions[self.is_shown.len()..] {
            let is_shown = session.parent.is_some_and(|parent| self.is_shown[parent.0 as usize]);
            self.is_shown.push(is_shown);
        }
        advanced
    }

    /// The events to show among those that are folded and not yet fetched.
    fn upcoming(&self) -> impl Iterator<Item = (Position, IndexedEvent)> {
        let events = (self.next..).map_while(|at| Some((at, self.snapshot.index.event(at)?)));
        events.filter(|(_, event)| self.is_shown[event.session.0 as usize])
    }

    async fn fetch(&mut self) -> Result<()> {
        let mut positions = Vec::new();
        let mut bytes = 0;
        let mut end = self.snapshot.tree.position;
        for (position, event) in self.upcoming() {
            positions.push(position);
            bytes += u64::from(event.len);
            if positions.len() == self.fetch_size || bytes > FETCH_BYTES {
                end = position + 1;
                break;
            }
        }
        let tree = self.snapshot.tree.clone();
        let index = self.snapshot.index.clone();
        let mut views = VecDeque::with_capacity(positions.len());
        let show = |position, event: &Event| views.extend(view(&tree, &index, position, event));
        let fetched = self.snapshot.loader().events(&positions, show).await;
        if let Err(error) = fetched {
            // If the tree has been deleted, this says so.
            self.advance().await?;
            return Err(error);
        }
        self.ready = views;
        self.next = end;
        self.fetch_size = LARGEST_FETCH.min(self.fetch_size * 2);
        Ok(())
    }
}

/// `tree` may be of any later commit: what is read from it here never changes.
fn view(tree: &Tree, index: &Index, position: Position, event: &Event) -> Option<EventView> {
    let IndexedEvent { at, session, .. } = index.event(position)?;
    let (kind, mut data) = untag(serde_json::to_value(event).unwrap_or_default());
    data.remove("session");
    let id = |key: Key| Value::from(tree.sessions.get(key.0 as usize).map(|s| s.id.as_str()));
    let mut set = |name: &str, value: Value| drop(data.insert(name.to_owned(), value));
    match event {
        Event::Format(version) => set("version", (*version).into()),
        Event::Spawned { session, parent, .. } => {
            set("parent", parent.map(id).into());
            set("agent", tree[*session].agent.name.as_str().into());
        }
        Event::Delivered { content, .. } => {
            set("kind", serde_json::json!(content.kind()));
            set("from", content.sender().map(id).into());
            set("text", content.text().into());
            if let Content::Timer { name, .. } = content {
                set("timer", name.as_str().into());
            }
        }
        Event::WaitArmed { children, .. } => {
            set("children", children.iter().copied().map(id).collect())
        }
        Event::ReviewAsked { guardian, .. } => set("guardian", id(*guardian)),
        Event::Spent { usage, .. } => set("usage", serde_json::json!(usage)),
        Event::Requested { .. } | Event::Claimed { .. } => {
            set("request", index.request(position).into())
        }
        Event::Resolved { decision, .. } => {
            let (word, text) = match decision {
                Decision::Deny(reason) => ("deny", Some(reason.as_str())),
                Decision::Result(result) => ("result", Some(result.as_str())),
                _ => ("approve", None),
            };
            set("request", index.request(position).into());
            set("decision", word.into());
            set("text", text.into());
        }
        Event::CommandDone { result, .. } => set("accepted", result.is_ok().into()),
        _ => {}
    }
    let internal: &[&str] = match event {
        Event::Delivered { .. } => &["content"],
        Event::Answered { .. } | Event::Reviewed { .. } => &["text"],
        Event::Published { .. } => &["output"],
        Event::Created { .. } => &["digest"],
        Event::CommandDone { .. } => &["digest", "result"],
        _ => &[],
    };
    data.retain(|name, _| !internal.contains(&name.as_str()));
    let session = tree[session].id.clone();
    Some(EventView { cursor: cursor(tree, position + 1), at, session, kind, data })
}

/// Splits `{"type": {fields}}`, or `"type"` for an event with none.
fn untag(value: Value) -> (String, Map<String, Value>) {
    match value {
        Value::String(kind) => (kind, Map::new()),
        Value::Object(outer) => match outer.into_iter().next() {
            Some((kind, Value::Object(data))) => (kind, data),
            Some((kind, _)) => (kind, Map::new()),
            None => Default::default(),
        },
        _ => ("unreadable".to_owned(), Map::new()),
    }
}

impl std::fmt::Debug for Events {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Events").field("session", &self.session).finish_non_exhaustive()
    }
}
