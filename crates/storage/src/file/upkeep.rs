//! Checking, repairing and tidying a file store. All of it is safe while other processes use it.

use std::ops::Range;
use std::time::Duration;

use homing_domain::TreeId;

use super::cursor::Cursor;
use super::folder::{ACTIVE, ASIDE, Folder, MAIL, TREES, journal_path};
use super::owner::Owner;
use super::salvage;
pub use super::salvage::{Dropped, Loss, Repair};
use super::{FileStore, list, mail, marks, watch};
use crate::format::BATCH;
use crate::{Position, Result, StoreError};

/// What [`check`] found in one tree.
#[derive(Debug)]
#[non_exhaustive]
pub struct Check {
    /// The intact commits before any fault.
    pub commits: u64,
    /// The events in those.
    pub events: u64,
    /// Whether the tree is marked as unfinished.
    pub unfinished: bool,
    /// The bytes of a commit that a crash interrupted. This is no fault: the next owner sets them aside.
    pub torn: Option<Range<u64>>,
    /// [`StoreError::Damaged`] or [`StoreError::Newer`], if the journal cannot be read to its end.
    pub fault: Option<StoreError>,
    /// The paths of waiting mail that is damaged.
    pub bad_mail: Vec<String>,
    /// A [`StoreError::Newer`] for each piece of waiting mail that a later release posted.
    pub newer_mail: Vec<StoreError>,
}

/// A file that no tree needs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leftover {
    /// Its path within the store's folder.
    pub path: String,
    /// Why it is there.
    pub kind: LeftoverKind,
    /// Its size.
    pub bytes: u64,
}

/// Why a [`Leftover`] is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftoverKind {
    /// A process died while using it. It holds nothing that was acknowledged.
    Temporary,
    /// A torn commit, unreadable mail or a damaged original, kept for a person to look at.
    SetAside,
}

/// Every tree that has a journal, readable or not, in order of name.
pub async fn trees(store: &FileStore) -> Result<Vec<TreeId>, StoreError> {
    store.0.run(list::all).await
}

/// Reads a tree's journal and mail, with no lock and no change. `None` if it has no journal.
pub async fn check(store: &FileStore, tree: &TreeId) -> Result<Option<Check>, StoreError> {
    let tree = tree.clone();
    store.0.run(move |folder| Cursor::open(folder, &tree)?.map(inspect).transpose()).await
}

fn inspect(mut cursor: Cursor) -> Result<Check> {
    let fault = loop {
        match cursor.poll(BATCH) {
            Ok(_) if cursor.ready.is_empty() => break None,
            Ok(_) => cursor.ready.clear(),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => break Some(error),
        }
    };
    let Cursor { folder, tree, file, offset, .. } = &cursor;
    let in_use = file.is_owned().map_err(cursor.failed("check the lock on"))?;
    let torn = cursor.stalled_at().filter(|_| !in_use && fault.is_none()).map(|end| *offset..end);
    let mut bad_mail = Vec::new();
    let mut newer_mail = Vec::new();
    for key in mail::keys(folder, tree)? {
        let path = format!("{}/{key}", mail::mailbox(tree));
        match mail::body(folder, &path) {
            Ok(Some(_)) => {}
            Err(error) if error.is_transient() => return Err(error),
            Err(error @ StoreError::Newer { .. }) => newer_mail.push(error),
            _ => bad_mail.extend(folder.exists(&path)?.then(|| folder.place(&path))),
        }
    }
    let events = cursor.events_passed();
    let unfinished = marks::is_marked(folder, tree)?;
    Ok(Check { commits: cursor.commits, events, unfinished, torn, fault, bad_mail, newer_mail })
}

/// Cuts a journal back to its last commit before any damage, and keeps the original in `aside/`.
///
/// A journal with a newer format version is refused untouched.
pub async fn repair(store: &FileStore, tree: &TreeId) -> Result<Repair, StoreError> {
    cut(store, tree, Position::MAX).await
}

/// Like [`repair`], and also drops the commit that holds the event at `position`, and all after it.
pub async fn cut(
    store: &FileStore,
    tree: &TreeId,
    position: Position,
) -> Result<Repair, StoreError> {
    let tree = tree.clone();
    store.0.run(move |folder| salvage::cut(folder, &tree, position)).await
}

/// The leftovers that were made more than `age` ago. Younger temporary files may be in use.
pub async fn leftovers(store: &FileStore, age: Duration) -> Result<Vec<Leftover>, StoreError> {
    store.0.run(move |folder| find_leftovers(folder, age)).await
}

fn find_leftovers(folder: &Folder, age: Duration) -> Result<Vec<Leftover>> {
    let mut found = Vec::new();
    let before = folder.disk.now().saturating_sub(age);
    for parent in [TREES, ACTIVE, MAIL, ASIDE] {
        let kind = if parent == ASIDE { LeftoverKind::SetAside } else { LeftoverKind::Temporary };
        let endings = [Some(mail::DRAFT), Some(watch::HINT)];
        let wanted = |name: &str| {
            parent == ASIDE || endings.contains(&name.rsplit_once('.').map(|(_, ending)| ending))
        };
        for name in folder.names(parent, |name| wanted(name).then(|| name.to_owned()))? {
            let path = format!("{parent}/{name}");
            let Some(stamp) = folder.stamp(&path)? else { continue };
            // A file that was moved or linked here has the time of its contents; its name knows better.
            if Folder::time_in_name(&name).unwrap_or(stamp.modified) <= before {
                found.push(Leftover { path, kind, bytes: stamp.len });
            }
        }
    }
    Ok(found)
}

/// Removes leftovers. Also clears away empty journals and mailboxes, and marks with no journal.
pub async fn sweep(store: &FileStore, leftovers: Vec<Leftover>) -> Result<(), StoreError> {
    store.0.run(move |folder| sweep_now(folder, &leftovers)).await
}

fn sweep_now(folder: &Folder, leftovers: &[Leftover]) -> Result<()> {
    leftovers.iter().try_for_each(|leftover| folder.remove(&leftover.path))?;
    for tree in folder.names(MAIL, list::tree_named)? {
        mail::remove(folder, &tree, &[])?;
    }
    for tree in [folder.names(ACTIVE, list::tree_named)?, list::all(folder)?].concat() {
        if folder.stamp(&journal_path(&tree))?.is_none_or(|stamp| stamp.len == 0) {
            Owner::take(folder, &tree, false)?;
        }
    }
    Ok(())
}
