//! A tree's events, with sessions named and references left out.

use std::collections::VecDeque;

use homing_domain::{Decision, Event, Key, Position, Session, SessionId, Timestamp, Tree};
use homing_storage::Reader;
use serde::Serialize;
use serde_json::{Map, Value};

use super::snapshot::POLL;
use super::{Observer, bad_cursor};
use crate::signals::Subscription;
use crate::{Error, ErrorKind, Result, journal};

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
    /// The rest, which depends on the type. `docs/events.md` lists the fields.
    #[cfg_attr(feature = "openapi", schema(value_type = std::collections::HashMap<String, Value>))]
    pub data: Map<String, Value>,
}

/// Reads a tree's events in order, with no gap or repeat.
pub struct Events {
    session: SessionId,
    tree: Tree,
    reader: Box<dyn Reader>,
    subscription: Subscription,
    /// The first position to show.
    from: Position,
    ready: VecDeque<EventView>,
}

/// The cursor of the last event folded into `tree`.
pub(super) fn cursor(tree: &Tree) -> String {
    format!("{}.{}", tree.incarnation, tree.position)
}

impl Events {
    pub(super) async fn new(
        observer: &Observer,
        session: SessionId,
        tree: Tree,
        reader: Box<dyn Reader>,
        after: Option<&str>,
    ) -> Result<Self> {
        let parse = |cursor: &str| {
            let (incarnation, position) = cursor.split_once('.')?;
            Some((incarnation.parse::<uuid::Uuid>().ok()?, position.parse().ok()?))
        };
        let parsed =
            after.map(|after| parse(after).ok_or_else(|| bad_cursor(after))).transpose()?;
        let subscription = observer.signals.subscribe(&tree.id);
        let from = parsed.map_or(0, |(_, at)| at);
        let mut events = Self { session, tree, reader, subscription, from, ready: VecDeque::new() };
        while (events.tree.find(&events.session).is_err() || events.tree.position < from)
            && events.read().await?
        {}
        if parsed.is_some_and(|(incarnation, _)| incarnation != events.tree.incarnation) {
            let id = &events.tree.id;
            let message = format!("the cursor is of another tree, or of an earlier `{id}`");
            return Err(Error::new(ErrorKind::Stale, message));
        }
        events.tree.find(&events.session)?;
        match after {
            Some(after) if events.tree.position < from => Err(bad_cursor(after)),
            _ => Ok(events),
        }
    }

    /// The next event, or `None` if there is no other yet. Not cancel safe.
    pub async fn next(&mut self) -> Result<Option<EventView>> {
        while self.ready.is_empty() && self.read().await? {}
        Ok(self.ready.pop_front())
    }

    /// Resolves when [`Events::next`] may have another. Cancel safe.
    pub async fn may_have_more(&mut self) {
        self.subscription.wait(POLL).await;
    }

    /// Whether every event so far has been returned and the session has its outcome.
    pub fn is_finished(&self) -> bool {
        self.ready.is_empty() && self.tree.find(&self.session).is_ok_and(|s| s.ending().is_some())
    }

    async fn read(&mut self) -> Result<bool> {
        let commits = self.reader.next().await?.ok_or_else(|| Error::replaced(&self.tree.id))?;
        for commit in &commits {
            journal::fold(&mut self.tree, commit, |tree, event| {
                let session =
                    event.session().map_or_else(|| tree.id.root(), |key| tree[key].id.clone());
                if tree.position > self.from && session.is_within(&self.session) {
                    self.ready.push_back(view(tree, commit.at, session, &event));
                }
            })?;
        }
        Ok(!commits.is_empty())
    }
}

fn view(tree: &Tree, at: Timestamp, session: SessionId, event: &Event) -> EventView {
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
        Event::Delivered { session, content, .. } => {
            let envelope = tree[*session].inbox.last().map(|pending| pending.envelope);
            set("kind", serde_json::json!(envelope.map(|envelope| envelope.kind)));
            set("from", envelope.and_then(|envelope| envelope.from).map(id).into());
            set("text", content.text().into());
        }
        Event::WaitArmed { children, .. } => {
            set("children", children.iter().copied().map(id).collect())
        }
        Event::ReviewAsked { guardian, .. } => set("guardian", id(*guardian)),
        Event::Spent { usage, .. } => set("usage", serde_json::json!(usage)),
        Event::Requested { session, call, .. } => set("request", number(&tree[*session], call)),
        Event::Resolved { session, call, decision } => {
            let (word, text) = match decision {
                Decision::Deny(reason) => ("deny", Some(reason.as_str())),
                Decision::Result(result) => ("result", Some(result.as_str())),
                _ => ("approve", None),
            };
            set("request", number(&tree[*session], call));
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
    EventView { cursor: cursor(tree), at, session, kind, data }
}

/// The number of the request that an open call made.
fn number(session: &Session, call: &str) -> Value {
    let call = session.calls.iter().find(|open| open.id == call);
    call.and_then(|call| call.request.as_ref()).map(|request| request.number).into()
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
