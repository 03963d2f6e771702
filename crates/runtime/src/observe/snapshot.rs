//! One tree as a reader has it, and the views that are read from it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use homing_domain::{Budget, Key, NewSession, SessionId, Timestamp, Tree, TreeLimits, Usage};
use homing_storage::{Backend, Reader};
use uuid::Uuid;

use super::cache::{self, Folded};
use super::cursor::cursor;
use super::index::Index;
use super::view::{ParkedCall, TreeView};
use super::{Entry, Inbox, InboxItem, SessionView};
use crate::journal::{Loaded, Loader, Recent};
use crate::signals::Subscription;
use crate::{Assignment, Error, Outcome, Result};

/// How often a follower looks for another process's commits.
const POLL: Duration = Duration::from_millis(100);

/// A tree as of one commit. It keeps the journal open, so that it can be brought up to date and
/// texts can be read when they are wanted.
pub struct Snapshot {
    store: Arc<dyn Backend>,
    max_outcome_bytes: u32,
    pub(crate) tree: Arc<Tree>,
    pub(super) index: Arc<Index>,
    reader: Box<dyn Reader>,
    recent: Recent,
    subscription: Subscription,
}

impl Snapshot {
    pub(super) fn new(
        store: Arc<dyn Backend>,
        max_outcome_bytes: u32,
        Folded { tree, index }: Folded,
        reader: Box<dyn Reader>,
        subscription: Subscription,
    ) -> Self {
        Self {
            store,
            max_outcome_bytes,
            tree,
            index,
            reader,
            recent: Recent::default(),
            subscription,
        }
    }

    pub(crate) fn same_work(&self, scope: &str, root: &NewSession) -> Result<Uuid> {
        self.tree.check_same_work(scope, root)?;
        Ok(self.tree.incarnation)
    }

    /// Takes in what has been committed since, and says whether there was anything. Not cancel safe.
    pub async fn refresh(&mut self) -> Result<bool> {
        let before = self.tree.position;
        while self.advance().await? {}
        Ok(self.tree.position > before)
    }

    /// Takes in the next few commits, and says whether there were any.
    pub(super) async fn advance(&mut self) -> Result<bool> {
        let commits = self.reader.next().await?.ok_or_else(|| Error::replaced(&self.tree.id))?;
        cache::fold(&mut self.tree, &mut self.index, &commits)?;
        Ok(!commits.is_empty())
    }

    /// Resolves when [`Snapshot::refresh`] may find something. Cancel safe.
    pub async fn may_have_changed(&mut self) {
        self.subscription.wait(POLL).await;
    }

    /// Tells the tree from any other that had the same id.
    pub fn incarnation(&self) -> String {
        self.tree.incarnation.to_string()
    }

    /// Whose work it is. See [`Builder::scope`](crate::Builder::scope).
    pub fn scope(&self) -> &str {
        &self.tree.scope
    }

    /// When it began.
    pub fn created(&self) -> Timestamp {
        self.tree.created
    }

    /// What all its sessions have spent.
    pub fn usage(&self) -> Usage {
        self.tree.usage
    }

    /// The limits that are stored with it.
    pub fn limits(&self) -> TreeLimits {
        self.tree.limits
    }

    /// The budget that its sessions last paused at, while any of them is still paused for one.
    pub fn spent_budget(&self) -> Option<Budget> {
        self.tree.spent_budget()
    }

    /// How many turns all its sessions have taken.
    pub fn turns(&self) -> u64 {
        self.tree.turns
    }

    /// What [`Session::acknowledge`](crate::Session::acknowledge) said of the root's outcome.
    pub fn delivered(&self) -> Option<bool> {
        self.tree.delivered
    }

    /// Whether it is paused, with nothing that can go on without a person.
    pub fn needs_person(&self) -> bool {
        self.tree.agenda.needs_person()
    }

    /// Whether a process owns it now.
    pub async fn is_owned(&mut self) -> Result<bool> {
        Ok(self.store.is_owned(&self.tree.id).await?)
    }

    /// The host that it is [pinned](crate::Run::pin_to_host) to, whose workers alone run it.
    pub async fn host(&mut self) -> Result<Option<String>> {
        Ok(self.store.standing(&self.tree.id).await?.host)
    }

    /// Whether a command was posted to it that no owner has decided yet.
    pub async fn has_mail(&mut self) -> Result<bool> {
        Ok(self.store.has_mail(&self.tree.id).await?)
    }

    /// The cursor of its last event, from which [`Observer::events`](crate::Observer::events) can go on.
    pub fn cursor(&self) -> String {
        cursor(&self.tree, self.tree.position)
    }

    /// The root.
    pub fn root(&self) -> SessionView {
        SessionView::of(&self.tree, Key::ROOT)
    }

    /// Every session, each before its children.
    pub fn sessions(&self) -> impl Iterator<Item = SessionView> {
        self.tree.subtree(Key::ROOT).map(|session| SessionView::of(&self.tree, session.key))
    }

    /// One session.
    pub fn session(&self, id: impl AsRef<str>) -> Result<SessionView> {
        Ok(SessionView::of(&self.tree, self.key(id)?))
    }

    /// A session's current assignment, with its agent and the tree's labels.
    pub fn assignment(&self, id: impl AsRef<str>) -> Result<Assignment> {
        Ok(Assignment::of(&self.tree, &self.tree[self.key(id)?]))
    }

    /// When a session's current assignment first ran, if it has.
    #[doc(hidden)]
    pub fn started(&self, id: impl AsRef<str>) -> Result<Option<Timestamp>> {
        Ok(self.index.start(self.key(id)?))
    }

    /// The outcome of a session's current assignment, if it has one.
    pub async fn outcome(&mut self, id: impl AsRef<str>) -> Result<Option<Outcome>> {
        let Some(ending) = self.tree[self.key(id)?].ending() else { return Ok(None) };
        self.loader().outcome(ending).await.map(Some)
    }

    /// A session's first message.
    pub async fn task(&mut self, id: impl AsRef<str>) -> Result<String> {
        let key = self.key(id)?;
        self.loader().task(key).await
    }

    /// A part of a session's whole transcript, which has [`SessionView::entries`] in all.
    pub async fn transcript(
        &mut self,
        id: impl AsRef<str>,
        range: Range<usize>,
    ) -> Result<Vec<Entry>> {
        let transcript = self.tree[self.key(id)?].transcript.iter().copied();
        let entries: Vec<_> = transcript.take(range.end).skip(range.start).collect();
        let entry = |loaded| match loaded {
            Loaded::Envelope(envelope) => Ok(Entry::Envelope(envelope)),
            Loaded::Item(json) => {
                json.parse().map(Entry::Item).map_err(|e| Error::json("a stored item", e))
            }
        };
        self.loader().entries(&entries).await?.into_iter().map(entry).collect()
    }

    /// The envelopes of a session whose sequence numbers are in `seqs`, admitted or not.
    pub async fn inbox(&mut self, id: impl AsRef<str>, seqs: Range<u64>) -> Result<Inbox> {
        let session = &self.tree[self.key(id)?];
        let live = session.run().map(|run| run.number);
        let admitted = session.transcript.iter().filter_map(|entry| match entry {
            homing_domain::TranscriptEntry::Envelope(envelope) => Some((*envelope, true, None)),
            _ => None,
        });
        let pending =
            session.inbox.iter().map(|p| (p.envelope, false, p.fence.filter(|_| p.fence == live)));
        let delivered = session.inbox.delivered();
        let wanted = admitted.chain(pending).filter(|(envelope, ..)| seqs.contains(&envelope.seq));
        let mut all: Vec<_> = wanted.collect();
        all.sort_by_key(|(envelope, ..)| envelope.seq);
        let entries: Vec<_> =
            all.iter().map(|(e, ..)| homing_domain::TranscriptEntry::Envelope(*e)).collect();
        let loaded = self.loader().entries(&entries).await?.into_iter().zip(all);
        let items = loaded.filter_map(|(loaded, (_, admitted, fenced_to))| match loaded {
            Loaded::Envelope(envelope) => Some(InboxItem { envelope, admitted, fenced_to }),
            Loaded::Item(_) => None,
        });
        Ok(Inbox { envelopes: items.collect(), delivered })
    }

    fn key(&self, id: impl AsRef<str>) -> Result<Key> {
        Ok(self.tree.find(&id.as_ref().parse::<SessionId>()?)?.key)
    }

    pub(crate) fn loader(&mut self) -> Loader<'_> {
        let max_outcome_bytes = self.max_outcome_bytes;
        Loader {
            tree: &self.tree,
            reader: &mut *self.reader,
            recent: &self.recent,
            max_outcome_bytes,
        }
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot").field("cursor", &self.cursor()).finish_non_exhaustive()
    }
}

impl TreeView {
    /// Describes `top` and its descendants, and asks the store who holds the tree.
    pub async fn read(snapshot: &mut Snapshot, top: &SessionId) -> Result<Self> {
        let tree = &snapshot.tree;
        let subtree = tree.subtree(tree.find(top)?.key);
        let sessions = subtree.map(|session| SessionView::of(tree, session.key)).collect();
        let owned = snapshot.is_owned().await?;
        let host = snapshot.host().await?;
        Ok(Self { sessions, usage: snapshot.usage(), owned, host, cursor: snapshot.cursor() })
    }
}

impl ParkedCall {
    /// The calls that wait in `top` and its descendants.
    pub fn under(snapshot: &Snapshot, top: &SessionId) -> Result<Vec<Self>> {
        Ok(Self::of(&snapshot.tree, snapshot.tree.find(top)?.key))
    }
}
