//! Which part of the feed a reader asks for.

/// Which entries to read. A cursor belongs to one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Outcomes, requests and pauses.
    All,
    /// The roots' outcomes.
    Outcomes,
    /// The calls that wait for an approval or a result.
    Requests,
}

/// Which trees to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Every tree of the scope.
    All,
    /// Those that are blocked, or have a call that waits for a decision.
    NeedingPerson,
}
