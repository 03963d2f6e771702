//! The span of whoever began a tree, which the tree's trace continues.

use std::fmt;

/// A `traceparent` of W3C Trace Context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceParent {
    /// The trace.
    pub trace: u128,
    /// The caller's span.
    pub span: u64,
    /// Whether the caller records this trace.
    pub is_sampled: bool,
}

impl TraceParent {
    /// The label in which a tree keeps it.
    pub const LABEL: &str = "traceparent";

    /// `None` if it is not valid. The standard then has a new trace begin.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.trim().split('-');
        let mut next = |digits: usize| {
            let is_hex =
                |part: &&str| part.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
            let part = parts.next().filter(|part| part.len() == digits).filter(is_hex)?;
            u128::from_str_radix(part, 16).ok()
        };
        let version = next(2).filter(|version| *version != 0xff)?;
        let trace = next(32).filter(|id| *id != 0)?;
        let span = next(16).filter(|id| *id != 0)? as u64;
        let is_sampled = next(2)? & 1 == 1;
        // Only a later version may have more fields.
        (version > 0 || parts.next().is_none()).then_some(Self { trace, span, is_sampled })
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace, self.span, u8::from(self.is_sampled))
    }
}
