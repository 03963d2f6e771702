//! Trees that nobody listens to any more, because another has taken their place.

use std::collections::BTreeMap;

use homing_domain::{Json, SessionId};

use crate::{Error, ErrorKind, Result, Session, Snapshot};

/// The label of such a tree. Its value is the id of the one in its place.
const REPLACED_BY: &str = "replaced_by";

/// Why a message is refused: nobody would read the answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{old}` was replaced by `{next}`; send the message to that")]
pub struct Replaced {
    /// The root of the tree that the message was for.
    pub old: SessionId,
    /// The tree in its place.
    pub next: String,
}

impl Replaced {
    /// Records that the tree `next` takes the place of this session's.
    pub async fn record(old: &Session, next: &str) -> Result<()> {
        old.set_label(REPLACED_BY, next).await
    }

    /// Refuses a tree that was replaced. Every way in asks this before it sends a user's message.
    pub fn check(tree: &Snapshot) -> Result<(), Self> {
        Self::check_labels(tree.tree.id.root(), &tree.tree.labels)
    }

    pub(crate) fn check_labels(
        old: SessionId,
        labels: &BTreeMap<String, Json>,
    ) -> Result<(), Self> {
        match labels.get(REPLACED_BY).and_then(|next| next.parse().ok()) {
            Some(next) => Err(Self { old, next }),
            None => Ok(()),
        }
    }

    pub(crate) fn into_error(self) -> Error {
        Error::new(ErrorKind::Conflict, self.to_string())
    }
}
