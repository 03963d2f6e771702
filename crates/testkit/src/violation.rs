//! What the mock finds wrong with a request.

/// A request that the mock rejected before any script saw it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// It broke a rule of the API. A script that panics is also recorded as this.
    #[error("{0}")]
    Malformed(String),
    /// Its key was wrong or missing.
    #[error("the key is wrong or missing")]
    WrongKey,
    /// Its prompt, of this many tokens, did not fit the window.
    #[error("{0} tokens do not fit the window")]
    OverWindow(u64),
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Violation::Malformed(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
