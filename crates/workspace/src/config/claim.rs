//! One thing in a workspace that needs trust.

use std::fmt;

use homing_domain::sha256;
use serde::Serialize;

use super::printable::printable;

/// A part of a workspace's own files that does not take effect until it is trusted.
#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    /// Relative to the workspace.
    pub(super) file: String,
    pub(super) line: Option<usize>,
    pub(super) key: String,
    /// Such as "starts a program".
    pub(super) effect: &'static str,
    /// What the file says.
    pub(super) value: String,
    /// What would take effect, which may be more: the user's config can supply other keys.
    #[serde(skip)]
    pub(super) content: String,
}

impl Claim {
    pub(super) fn fingerprint(&self) -> String {
        sha256(format!("{}\0{}\0{}", self.file, self.key, self.content).as_bytes())
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, key, effect, value, .. } = self;
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        f.write_str(&printable(&format!("{file}{line}: {key} {effect}: {value}")))
    }
}
