//! The contract that every store keeps.

use std::cmp::Reverse;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::{Position, Timestamp, TreeId};

use crate::feed::{FeedStore, HeldPosition};
use crate::{Bookmark, StoreError};

/// Where trees are kept. Implemented by the stores in this crate and by nothing else, so that the
/// operations behind it can change between releases.
pub trait SessionStore: sealed::Sealed + Send + Sync + 'static {
    /// A new handle on the store. Its watch is not told of trees that it began or continued itself.
    #[doc(hidden)]
    fn backend(&self) -> Arc<dyn Backend>;
}

pub(crate) mod sealed {
    pub trait Sealed {}
}

impl<S: SessionStore + ?Sized> sealed::Sealed for Arc<S> {}

impl<S: SessionStore + ?Sized> SessionStore for Arc<S> {
    fn backend(&self) -> Arc<dyn Backend> {
        S::backend(self)
    }
}

impl sealed::Sealed for Arc<dyn Backend> {}

/// Lets Homing's own crates pass a handle on, or wrap one in a test.
#[doc(hidden)]
impl SessionStore for Arc<dyn Backend> {
    fn backend(&self) -> Arc<dyn Backend> {
        self.clone()
    }
}

/// The operations behind a [`SessionStore`].
#[async_trait]
pub trait Backend: Send + Sync {
    /// The store's place, for messages. Holds no password.
    fn location(&self) -> String;

    /// Fails unless the store is there and answers. It is cheap, and changes nothing.
    async fn check(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Tries to become the tree's only writer. Never waits for another owner.
    ///
    /// With `create`, a missing tree is made and returned with an empty journal. A journal that
    /// holds no commit counts as missing.
    async fn take(&self, tree: &TreeId, create: bool) -> Result<Take, StoreError>;

    /// Opens the tree for reading from its start, without a lock. `None` if there is no such tree.
    async fn read(&self, tree: &TreeId) -> Result<Option<Box<dyn Reader>>, StoreError>;

    /// Opens a reader that goes on from the bookmark, at a cost that does not grow with what lies
    /// before it. `None` unless the journal still begins with what had been read: it may have been
    /// deleted, made again, repaired or restored since.
    async fn read_from(
        &self,
        _tree: &TreeId,
        _bookmark: &Bookmark,
    ) -> Result<Option<Box<dyn Reader>>, StoreError> {
        Ok(None)
    }

    /// Whether some handle owns the tree now. Never makes a concurrent `take` fail.
    async fn is_owned(&self, tree: &TreeId) -> Result<bool, StoreError>;

    /// What the store knows of the tree without reading it.
    async fn standing(&self, tree: &TreeId) -> Result<Standing, StoreError> {
        Ok(Standing { owned: self.is_owned(tree).await?, ..Standing::default() })
    }

    /// Whether it leases trees to workers on several machines. Such a store hints at a tree whose
    /// owner died or whose deadline is due, and each question to it is a round trip.
    fn is_remote(&self) -> bool {
        false
    }

    /// Durably leaves one line of JSON for the tree's owner. `false` if there is no such tree.
    ///
    /// A line that [declares a format](homing_domain::declared_format) is kept from releases that
    /// do not read it.
    async fn post(&self, tree: &TreeId, body: Bytes) -> Result<bool, StoreError>;

    /// Whether mail waits for the tree.
    async fn has_mail(&self, tree: &TreeId) -> Result<bool, StoreError>;

    /// The trees that are unfinished or have mail. Finished trees add nothing to its cost.
    async fn unfinished(&self) -> Result<Vec<TreeId>, StoreError>;

    /// Up to `limit` trees, most recently changed first, that sort after `after`.
    async fn list(&self, after: Option<&Listed>, limit: usize) -> Result<Vec<Listed>, StoreError>;

    /// Starts watching. Whatever happens after this returns yields a hint.
    async fn watch(&self) -> Result<Box<dyn Watch>, StoreError>;

    /// Opens the store's feed, from its start.
    async fn feed(&self) -> Result<Box<dyn FeedStore>, StoreError>;

    /// Takes the position of the sink with this name, which is in hex. `None` if it is held.
    async fn take_position(
        &self,
        _name: &str,
    ) -> Result<Option<Box<dyn HeldPosition>>, StoreError> {
        Err(StoreError::Unusable {
            place: self.location(),
            cause: "it keeps no positions in its feed".to_owned(),
            advice: "use a folder or PostgreSQL",
        })
    }
}

/// The result of [`Backend::standing`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// As [`Backend::is_owned`] says.
    pub owned: bool,
    /// It was left finished and has no mail. A store that cannot tell cheaply says `false`.
    pub finished: bool,
    /// The host that it is pinned to.
    pub host: Option<String>,
    /// That pin keeps this handle from running it.
    pub elsewhere: bool,
}

/// The result of [`Backend::take`].
pub enum Take {
    /// The caller now owns the tree.
    Owned(Box<dyn Journal>),
    /// Another handle owns it.
    Busy,
    /// There is no such tree.
    Missing,
}

/// Events that were made durable together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    /// The position of the first event.
    pub first: Position,
    /// When the events were decided.
    pub at: Timestamp,
    /// One JSON object each, with no line break.
    pub events: Vec<Bytes>,
}

/// Reads one journal. Everything that it returns is durable.
#[async_trait]
pub trait Reader: Send {
    /// The next commits, a few megabytes at most unless one commit is larger.
    ///
    /// Empty at the end of the journal; a later call returns what was committed since. `None` once
    /// the tree has been deleted or replaced. Cancel safe.
    async fn next(&mut self) -> Result<Option<Vec<Commit>>, StoreError>;

    /// The events at these positions, in the order asked. Each was returned by `next` or appended
    /// through this handle.
    async fn events(&mut self, at: &[Position]) -> Result<Vec<Bytes>, StoreError>;

    /// The place after the last commit that `next` returned, for [`Backend::read_from`]. An owner
    /// has none to give.
    fn bookmark(&self) -> Option<Bookmark> {
        None
    }
}

/// The sole right to write one tree. Dropping it gives the tree up as a crash would.
///
/// The owner reads to the end before its first append. After any error it only drops the journal.
#[async_trait]
pub trait Journal: Reader {
    /// Makes the events durable, all or none. `events` is not empty.
    async fn append(&mut self, at: Timestamp, events: &[Bytes]) -> Result<(), StoreError>;

    /// Waiting mail, oldest first. Unreadable mail is set aside and reported, not returned.
    async fn mail(&mut self) -> Result<Vec<Mail>, StoreError>;

    /// Removes mail whose result is committed. After a crash it may be seen again.
    async fn remove_mail(&mut self, keys: &[String]) -> Result<(), StoreError>;

    /// Resolves if the right to write may have passed to someone else, as when a lease runs out.
    fn lost(&self) -> Lost {
        Box::pin(std::future::pending())
    }

    /// Whether the tree is pinned to another host, so that this owner may commit commands but must
    /// neither recover, run nor clean it.
    fn is_elsewhere(&self) -> bool {
        false
    }

    /// Lets only this host run the tree from now on, because its work depends on local files or
    /// processes. A store on one host has nothing to do.
    async fn pin(&mut self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Gives the tree up. A journal with no commit is removed.
    ///
    /// It fails if another worker has taken the tree since, so that this one looks at it again.
    /// Otherwise the tree could be left with work that nobody runs:
    ///
    /// 1. The owner's machine is suspended, and its clock stands still while its lease runs out.
    /// 2. A worker on another host takes the tree, commits a message, and leaves it to its own host.
    /// 3. The owner wakes and gets the one hint of that, which it takes to mean that it has mail.
    /// 4. It finds none, and releases what it believes to be an idle tree.
    async fn release(self: Box<Self>, rest: Rest) -> Result<(), StoreError>;

    /// Deletes the tree, unless mail waits for it, and gives it up. Says whether it was deleted.
    async fn delete(self: Box<Self>) -> Result<bool, StoreError>;
}

/// See [`Journal::lost`].
pub type Lost = std::pin::Pin<Box<dyn Future<Output = ()> + Send>>;

/// What an owner leaves behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// The tree is finished, and leaves [`Backend::unfinished`].
    Finished,
    /// Nothing can run until mail comes or this deadline, if any, passes.
    Idle(Option<Timestamp>),
    /// There is work now. Watchers get a hint.
    Runnable,
}

/// A command from another process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mail {
    /// Names it to [`Journal::remove_mail`].
    pub key: String,
    /// What was posted.
    pub body: Bytes,
}

/// A row of [`Backend::list`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// The tree.
    pub tree: TreeId,
    /// About when its last commit was made. After a power cut it can be too early, so go by the
    /// commit's own time before deleting a tree for its age.
    pub changed: Timestamp,
}

impl Listed {
    /// Sorts in the order of a listing.
    pub(crate) fn rank(&self) -> (Reverse<Timestamp>, &str) {
        (Reverse(self.changed), self.tree.as_str())
    }
}

/// A reason to look at the store again. Hints may repeat or be needless.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The tree got mail, or another handle began it, continued it or left it with work to do.
    Tree(TreeId),
    /// Hints may have been missed: look at every unfinished tree.
    Rescan,
}

/// A stream of hints.
#[async_trait]
pub trait Watch: Send {
    /// The next hint. Cancel safe.
    async fn next(&mut self) -> Hint;
}
