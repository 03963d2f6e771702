//! The cursors of a tree's events.

use homing_domain::{Position, Tree};

use crate::{Error, ErrorKind};

/// The cursor from which the next event is the one at `next`.
pub(super) fn cursor(tree: &Tree, next: Position) -> String {
    format!("{}.{next}", tree.incarnation)
}

pub(super) fn bad_cursor(cursor: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("{cursor:?} is not a cursor; pass one as it was given"))
}
