//! Who can put an error right: the model, the operator, or time.

/// Who can put an [`Error`](crate::Error) right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FixedBy {
    /// By doing something else, even where it cannot mend the cause.
    Model,
    Operator,
    Waiting,
}
