//! Deleting trees that finished long ago.

use homing_domain::{Timestamp, Tree, TreeId};
use homing_storage::{Journal, Rest, SessionStore, Take};

use crate::{Result, journal};

/// A tree that was deleted, or would be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expired {
    /// What other state kept for it is filed under.
    pub incarnation: String,
    /// When its outcome was published.
    pub finished: Timestamp,
}

fn expired(tree: &Tree, cutoff: Timestamp) -> Option<Expired> {
    let finished = tree.root().filter(|_| tree.is_finished())?.changed;
    (finished <= cutoff).then(|| Expired { incarnation: tree.incarnation.to_string(), finished })
}

/// Deletes a tree if it finished no later than `cutoff`, has no mail and is in nobody's hands.
///
/// Any other tree is only read: it is neither locked nor mended.
pub async fn expire(
    store: &impl SessionStore,
    id: &TreeId,
    cutoff: Timestamp,
    dry_run: bool,
) -> Result<Option<Expired>> {
    let store = store.backend();
    let mut tree = Tree::new(id.clone());
    let Some(mut reader) = store.read(id).await? else { return Ok(None) };
    journal::catch_up(&mut tree, &mut *reader).await?;
    let Some(deleted) = expired(&tree, cutoff) else { return Ok(None) };
    if store.has_mail(id).await? || store.is_owned(id).await? {
        return Ok(None);
    }
    if dry_run {
        return Ok(Some(deleted));
    }
    let Take::Owned(mut journal) = store.take(id, false).await? else { return Ok(None) };
    // A message may have given it new work since it was read.
    let tree = load(id, &mut *journal).await?;
    match expired(&tree, cutoff) {
        Some(deleted) => Ok(journal.delete().await?.then_some(deleted)),
        None => Ok(journal.release(rest(&tree)).await.map(|()| None)?),
    }
}

pub(super) async fn load(id: &TreeId, journal: &mut dyn Journal) -> Result<Tree> {
    let mut tree = Tree::new(id.clone());
    journal::catch_up(&mut tree, journal).await.map(|_| tree)
}

/// An unfinished tree is called runnable, so that whoever met this lock looks at it again.
pub(super) fn rest(tree: &Tree) -> Rest {
    if tree.is_finished() { Rest::Finished } else { Rest::Runnable }
}
