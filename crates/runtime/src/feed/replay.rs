//! Reading one tree's entries from its journal.

use std::collections::BTreeMap;

use homing_domain::{
    Ending, Event, Key, Pause, Position, SessionId, State, Timestamp, Tree, TreeId,
};
use homing_storage::feed::Version;
use homing_storage::{Backend, Reader};

use super::batch::{EntryKind, Item, Summary};
use crate::labels::JOB_LABEL;
use crate::{Result, journal};

/// A tree with more bytes than this is costly to replay for each of its commits.
const LONG_JOURNAL: usize = 256 << 10;

/// What the feed should hold for a tree.
pub(super) struct Found {
    pub(super) summary: Summary,
    pub(super) items: Vec<Item>,
}

/// A journal as far as it has been read.
pub(super) struct Replay {
    tree: Tree,
    reader: Box<dyn Reader>,
    bytes: usize,
    changed: Timestamp,
    events: Events,
}

/// What a tree's state does not keep of its events.
#[derive(Default)]
struct Events {
    outcomes: Vec<Item>,
    /// By the request's number.
    requests: BTreeMap<u64, (Position, Timestamp)>,
    /// Each session's latest.
    pauses: BTreeMap<Key, (Position, Timestamp)>,
}

impl Events {
    /// `tree` is the state after the event.
    fn note(&mut self, tree: &Tree, event: &Event, at: Timestamp) {
        let position = tree.position - 1;
        match *event {
            Event::Published { session: Key::ROOT, assignment, .. } => {
                if let Some(Ending { status, output, .. }) = tree[Key::ROOT].latest {
                    let kind = EntryKind::Outcome { assignment, status, output };
                    self.outcomes.push(Item { position, at, kind });
                }
            }
            Event::Requested { session, .. } => {
                if let Some(number) = tree[session].requests().map(|request| request.number).max() {
                    self.requests.insert(number, (position, at));
                }
            }
            Event::Paused { session, .. } => {
                self.pauses.insert(session, (position, at));
            }
            _ => {}
        }
    }
}

impl Replay {
    /// Reads a journal to its end, going on from `earlier` if that is still the same tree. `None`
    /// if the tree is gone.
    pub(super) async fn read(
        store: &dyn Backend,
        id: &TreeId,
        mut earlier: Option<Self>,
    ) -> Result<Option<Self>> {
        loop {
            let mut replay = match earlier.take() {
                Some(replay) => replay,
                None => {
                    let Some(reader) = store.read(id).await? else { return Ok(None) };
                    let tree = Tree::new(id.clone());
                    let changed = Timestamp::default();
                    Self { tree, reader, bytes: 0, changed, events: Events::default() }
                }
            };
            // A tree that a repair replaces under the reader is not gone, so it is opened again.
            if replay.catch_up().await? {
                return Ok(replay.tree.root().is_some().then_some(replay));
            }
        }
    }

    /// `false` if the journal was deleted or replaced.
    async fn catch_up(&mut self) -> Result<bool> {
        while let Some(commits) = self.reader.next().await? {
            if commits.is_empty() {
                return Ok(true);
            }
            for commit in &commits {
                let note = |tree: &Tree, event: Event| self.events.note(tree, &event, commit.at);
                journal::fold(&mut self.tree, commit, note)?;
                self.bytes += commit.events.iter().map(|event| event.len()).sum::<usize>();
                self.changed = commit.at;
            }
        }
        Ok(false)
    }

    pub(super) fn id(&self) -> &TreeId {
        &self.tree.id
    }

    /// Whether to keep it for the tree's next commits.
    pub(super) fn is_worth_keeping(&self) -> bool {
        self.bytes > LONG_JOURNAL && !self.tree.is_finished()
    }

    pub(super) fn found(&self, version: Version) -> Found {
        let tree = &self.tree;
        let requests = self.waiting_requests();
        let next_timer = tree.agenda.next_timer().map(|(at, _)| at);
        let summary = Summary {
            version,
            incarnation: tree.incarnation,
            scope: tree.scope.clone(),
            submitted: tree.labels.contains_key(JOB_LABEL),
            changed: self.changed,
            finished: tree.is_finished().then_some(tree[Key::ROOT].changed),
            needs_person: tree.agenda.needs_person() || !requests.is_empty(),
            due: if tree.agenda.has_work() { Some(Timestamp::default()) } else { next_timer },
        };
        Found { summary, items: [self.events.outcomes.clone(), requests, self.pauses()].concat() }
    }

    fn waiting_requests(&self) -> Vec<Item> {
        let mut items = Vec::new();
        for session in self.tree.sessions.iter().filter(|session| !session.is_stopping()) {
            for id in session.requests().map(|request| request.number) {
                if let Some(&(position, at)) = self.events.requests.get(&id) {
                    let kind = EntryKind::Request { session: session.id.clone(), id };
                    items.push(Item { position, at, kind });
                }
            }
        }
        items
    }

    /// One for each cause, as a person is told of them: a budget can pause thousands of sessions.
    fn pauses(&self) -> Vec<Item> {
        let mut by_cause: BTreeMap<Option<&String>, Item> = BTreeMap::new();
        for (&key, &(position, at)) in &self.events.pauses {
            let session = &self.tree[key];
            let State::Paused(Pause::Trouble(reason)) = &session.state else { continue };
            let cause = session.spent_budget().is_none().then_some(reason);
            let is_first = by_cause.get(&cause).is_none_or(|known| position < known.position);
            if is_first && !session.is_stopping() {
                let kind = EntryKind::Pause { session: session.id.clone() };
                by_cause.insert(cause, Item { position, at, kind });
            }
        }
        by_cause.into_values().collect()
    }
}

/// How and when one of a root's assignments ended, if it has.
pub(crate) async fn root_ending(
    store: &dyn Backend,
    root: &SessionId,
    wanted: u32,
) -> Result<Option<(Timestamp, Ending)>> {
    let Some(replay) = Replay::read(store, &TreeId::of(root), None).await? else { return Ok(None) };
    Ok(replay.events.outcomes.iter().find_map(|item| match item.kind {
        EntryKind::Outcome { assignment, status, output } if assignment == wanted => {
            Some((item.at, Ending { at: item.position, status, output }))
        }
        _ => None,
    }))
}
