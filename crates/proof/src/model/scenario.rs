//! The bounds of one search.

use std::fmt;

/// The bounds of one search. The root always has two children.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    /// Runs at once.
    pub slots: usize,
    /// Whether a safe point admits only one envelope.
    pub narrow: bool,
    /// Whether the first child has a child.
    pub grandchild: bool,
    /// How many times a guardian reviews the root's answer.
    pub reviews: u32,
    /// How many questions, messages, cancels, failures, pauses, timeouts, crashes and the like.
    pub upsets: u8,
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { slots, narrow, grandchild, reviews, upsets } = self;
        write!(
            f,
            "slots={slots} narrow={narrow} grandchild={grandchild} reviews={reviews} upsets={upsets}"
        )
    }
}
