//! The trees that are to be read, to see whether they need an owner.

use std::collections::{HashMap, VecDeque};

use homing_domain::{Timestamp, TreeId};

/// Trees read at once.
pub(super) const AT_ONCE: usize = 4;

/// Trees that a hint or an alarm points to go first, each once. Those of a scan follow.
#[derive(Default)]
pub(super) struct Inspections {
    order: VecDeque<TreeId>,
    /// For each tree in `order`, whether it was being followed.
    followed: HashMap<TreeId, bool>,
    scanned: VecDeque<TreeId>,
    /// When to list the unfinished trees. It stays set while that is under way.
    next_scan: Option<Timestamp>,
    running: usize,
}

impl Inspections {
    pub(super) fn add(&mut self, tree: TreeId, followed: bool) {
        if let Some(known) = self.followed.get_mut(&tree) {
            *known |= followed;
        } else {
            self.followed.insert(tree.clone(), followed);
            self.order.push_back(tree);
        }
    }

    pub(super) fn next_scan(&self) -> Option<Timestamp> {
        self.next_scan
    }

    pub(super) fn scan_at(&mut self, at: Timestamp) {
        self.next_scan = Some(at);
    }

    pub(super) fn scanned(&mut self, unfinished: Vec<TreeId>) {
        self.next_scan = None;
        self.scanned = unfinished.into();
    }

    /// The next tree and whether it was being followed, if there is room to read one.
    pub(super) fn pop(&mut self) -> Option<(TreeId, bool)> {
        if self.running == AT_ONCE {
            return None;
        }
        if let Some(tree) = self.order.pop_front() {
            let followed = self.followed.remove(&tree);
            debug_assert!(followed.is_some(), "`{tree}` was in line twice");
            return Some((tree, followed == Some(true)));
        }
        let tree = self.scanned.pop_front()?;
        if self.scanned.is_empty() {
            // A large store's list would otherwise be held for as long as the process lives.
            self.scanned.shrink_to_fit();
        }
        Some((tree, false))
    }

    pub(super) fn begin(&mut self) {
        debug_assert!(self.running < AT_ONCE);
        self.running += 1;
    }

    pub(super) fn end(&mut self) {
        debug_assert!(self.running > 0, "an inspection ended that never began");
        self.running -= 1;
    }

    pub(super) fn is_empty(&self) -> bool {
        let none_waits = self.order.is_empty() && self.scanned.is_empty();
        none_waits && self.running == 0 && self.next_scan.is_none()
    }
}
