//! Judging a path by rules such as `read_file(.env)`. The tools know what a path leads to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::path_pattern::{Breadth, PathPatterns};
use super::{Layer, Permission};

/// What one call of a file tool may touch. The default is everything.
///
/// Paths are relative to the workspace, or to the worktree that stands in for it.
#[derive(Clone, Debug, Default)]
pub struct PathRules {
    workspace: PathBuf,
    layers: Arc<[PathLayer]>,
    is_approved: bool,
}

#[derive(Debug)]
struct PathLayer {
    allow: PathPatterns,
    ask: PathPatterns,
    deny: PathPatterns,
    otherwise: Permission,
}

impl PathRules {
    pub(crate) fn new(layers: &[Layer<'_>], workspace: &Path) -> Self {
        let compile = |layer: &Layer<'_>| PathLayer {
            allow: PathPatterns::new(&layer.allow, workspace, Breadth::Narrow),
            ask: PathPatterns::new(&layer.ask, workspace, Breadth::Wide),
            deny: PathPatterns::new(&layer.deny, workspace, Breadth::Wide),
            otherwise: layer.otherwise,
        };
        let layers = layers.iter().map(compile);
        Self { workspace: workspace.to_owned(), layers: layers.collect(), is_approved: false }
    }

    pub(crate) fn with_approval(self, is_approved: bool) -> Self {
        Self { is_approved, ..self }
    }

    /// Whether a person has approved the call, and with it the path that it names.
    pub fn is_approved(&self) -> bool {
        self.is_approved
    }

    /// Whether every path is alike.
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    /// The verdict of `ask` and `deny`, which holds for a file if it does for any of its names.
    pub fn restriction(&self, name: &Path) -> Permission {
        if self.layers.iter().any(|layer| layer.deny.matches(&self.workspace, name)) {
            Permission::Deny
        } else if self.layers.iter().any(|layer| layer.ask.matches(&self.workspace, name)) {
            Permission::Ask
        } else {
            Permission::Allow
        }
    }

    /// The verdict of `allow`, which goes by a file's real path alone.
    pub fn allowance(&self, real: &Path) -> Permission {
        let not_allowing = self.layers.iter().filter(|it| !it.allow.matches(&self.workspace, real));
        not_allowing.map(|layer| layer.otherwise).max().unwrap_or(Permission::Allow)
    }

    /// Every name that is restricted is at or under one of these.
    pub fn restricted_places(&self) -> BTreeSet<&Path> {
        let patterns = self.layers.iter().flat_map(|layer| [&layer.ask, &layer.deny]);
        patterns.flat_map(|patterns| &patterns.starts).map(PathBuf::as_path).collect()
    }
}
