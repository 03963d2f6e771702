//! A search, and the states that it goes through.

use std::hash::{Hash, Hasher};
use std::sync::Mutex;

use homing_domain::{Audit, Limits, Tree};

use super::scenario::Scenario;

#[derive(Clone)]
pub(super) struct State {
    pub(super) tree: Tree,
    pub(super) audit: Audit,
    pub(super) upsets: u8,
    /// What the commit that led here did wrong.
    pub(super) fault: Option<String>,
    /// Stands for the whole state in the search. See [`shape`](super::shape).
    pub(super) shape: u64,
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.shape.hash(hasher);
    }
}

#[derive(Default)]
pub(super) struct Trail {
    pub(super) edges: Vec<(u64, u64)>,
    pub(super) seen: Vec<&'static str>,
}

pub(super) struct Search {
    pub(super) scenario: Scenario,
    pub(super) limits: Limits,
    pub(super) trail: Mutex<Trail>,
}
