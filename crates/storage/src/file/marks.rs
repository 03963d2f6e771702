//! The names under `active/`, which only a tree's owner changes.
//!
//! `<id>` says that the tree is unfinished. `<id>.idle` beside it says that the last owner left in
//! good order. With the first and without the second, the journal is *open*: its last commit may be
//! torn or unsynced. A journal that is not open is whole and durable.

use std::collections::BTreeSet;

use homing_domain::TreeId;

use super::folder::{ACTIVE, Folder};
use crate::Result;

const IDLE: &str = ".idle";

fn mark(tree: &TreeId) -> String {
    format!("{ACTIVE}/{tree}")
}

fn idle(tree: &TreeId) -> String {
    format!("{ACTIVE}/{tree}{IDLE}")
}

/// The tree that a name under `active/` is a mark of.
pub(super) fn tree_of(name: &str) -> Option<TreeId> {
    name.strip_suffix(IDLE).unwrap_or(name).parse().ok()
}

pub(super) fn is_marked(folder: &Folder, tree: &TreeId) -> Result<bool> {
    folder.exists(&mark(tree))
}

pub(super) fn is_open(folder: &Folder, tree: &TreeId) -> Result<bool> {
    Ok(is_marked(folder, tree)? && !folder.exists(&idle(tree))?)
}

/// The trees whose journals are open. One whose marks change meanwhile may be misjudged.
pub(super) fn all_open(folder: &Folder) -> Result<BTreeSet<TreeId>> {
    let marks = folder.names(ACTIVE, |name| Some((tree_of(name)?, name.ends_with(IDLE))))?;
    let mut open = BTreeSet::new();
    // They are sorted, so a tree's idle mark comes after its other one.
    for (tree, is_idle) in marks {
        if is_idle {
            open.remove(&tree);
        } else {
            open.insert(tree);
        }
    }
    Ok(open)
}

/// Durably opens the journal. It syncs even if nothing changed, since an earlier owner may have
/// died between making the change and syncing it.
pub(super) fn set_open(folder: &Folder, tree: &TreeId) -> Result<()> {
    folder.remove(&idle(tree))?;
    folder.touch(&mark(tree), tree)?;
    folder.sync(ACTIVE)
}

/// Needs no sync: if this is forgotten, the next owner checks a journal that is whole.
pub(super) fn set_idle(folder: &Folder, tree: &TreeId) -> Result<()> {
    folder.touch(&idle(tree), tree)?;
    folder.touch(&mark(tree), tree)
}

/// Needs no sync: if this is forgotten, the next owner finds the tree finished and does it again.
pub(super) fn clear(folder: &Folder, tree: &TreeId) -> Result<()> {
    folder.remove(&mark(tree))?;
    folder.remove(&idle(tree))
}
