//! Names of trees and sessions.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::hash::digest;

const MAX_NAME: usize = 64;

/// Text that is not a tree or session id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a valid id: a name has 1 to 64 of a-z, 0-9, `_` and `-`, and a dot only leads to a child that exists"
)]
pub struct InvalidId(String);

impl InvalidId {
    fn new(text: &str) -> Self {
        Self(text.chars().take(100).collect())
    }
}

fn is_name_char(c: char) -> bool {
    matches!(c, 'a'..='z' | '0'..='9' | '_' | '-')
}

pub(crate) fn is_name(text: &str) -> bool {
    (1..=MAX_NAME).contains(&text.len()) && text.chars().all(is_name_char)
}

/// Makes a valid name of any label. A valid name is returned as it is.
///
/// Where letters had to be dropped, a hash of the label is added, so that labels in other scripts
/// stay distinct.
pub fn slug(label: &str) -> String {
    if is_name(label) {
        return label.to_owned();
    }
    let lower = label.to_lowercase();
    let words: Vec<&str> = lower.split(|c| !is_name_char(c)).filter(|w| !w.is_empty()).collect();
    let mut name = words.join("-");
    let lost_letters = lower.chars().any(|c| c.is_alphanumeric() && !is_name_char(c));
    if lost_letters || !is_name(&name) {
        name.truncate(MAX_NAME - 9);
        if !name.is_empty() {
            name.push('-');
        }
        name.push_str(&digest(&[label])[..8]);
    }
    name
}

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident, $valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                if $valid(text) { Ok(Self(text.into())) } else { Err(InvalidId::new(text)) }
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                text.parse()
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id_type!(
    /// The name of a tree, which is also the id of its root session. Safe to use as a file name.
    TreeId,
    is_name
);

id_type!(
    /// The root's id, then the child names, joined by dots: `audit.storage.tests`.
    SessionId,
    |text: &str| text.split('.').all(is_name)
);

impl TreeId {
    /// The tree that a session belongs to.
    pub fn of(session: &SessionId) -> Self {
        Self(session.root().0)
    }

    /// The id of the tree's root session.
    pub fn root(&self) -> SessionId {
        SessionId(self.0.clone())
    }
}

impl SessionId {
    /// The root of the session's tree, whose id also names the tree.
    pub fn root(&self) -> SessionId {
        Self(self.0.split_once('.').map_or_else(|| self.0.clone(), |(root, _)| root.into()))
    }

    /// The name by which the parent knows the session.
    pub fn name(&self) -> &str {
        self.0.rsplit_once('.').map_or(&self.0, |(_, name)| name)
    }

    /// The parent's id, unless this is a root.
    pub fn parent(&self) -> Option<SessionId> {
        self.0.rsplit_once('.').map(|(parent, _)| Self(parent.into()))
    }

    /// Whether this is `top` or one of its descendants.
    pub fn is_within(&self, top: &SessionId) -> bool {
        self.0
            .strip_prefix(top.as_str())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The number of levels below the root.
    pub fn depth(&self) -> usize {
        self.0.matches('.').count()
    }

    pub(crate) fn child(&self, name: &str) -> Result<SessionId, InvalidId> {
        if is_name(name) {
            Ok(Self([self.as_str(), name].join(".").into()))
        } else {
            Err(InvalidId::new(name))
        }
    }
}

/// An event's place in its tree's journal, counted from 0.
pub type Position = u64;

/// A session's number within its tree, in order of spawning. Events use it in place of the id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Key(pub u32);

impl Key {
    /// The root session.
    pub const ROOT: Self = Self(0);
}

/// One run of one session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId {
    /// The session.
    pub session: Key,
    /// Which of its runs, counted from 1.
    pub number: u32,
}
