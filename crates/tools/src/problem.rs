//! What a check of the config reports.

use std::fmt;
use std::ops::Range;

use toml::Spanned;

/// A mistake in the config.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Where it is, such as `tools.lint.session`.
    pub key: String,
    /// The bytes of the file to point at.
    pub span: Range<usize>,
    /// The cause and the next step.
    pub message: String,
}

impl Problem {
    pub(crate) fn new<T>(
        key: impl Into<String>,
        at: &Spanned<T>,
        message: impl Into<String>,
    ) -> Self {
        Self { key: key.into(), span: at.span(), message: message.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.key, self.message)
    }
}
