//! The files that rules such as `read_file(.env)` keep out of instructions and skills.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Layer, PathRules, Permission, Permissions};
use crate::access::Access;
use crate::definitions::Definition;

/// The files whose reading is denied or needs approval, since nobody is asked about a prompt. Unlike
/// those of the file tools, they may lie outside the workspace. The default is none.
#[derive(Clone, Debug, Default)]
pub struct ClosedFiles {
    workspace: PathBuf,
    from_workspace: PathRules,
    /// The rules that name a place outside the workspace, as seen from `/`.
    from_top: PathRules,
    /// What closed links lead to.
    targets: Vec<PathBuf>,
}

impl ClosedFiles {
    /// Those that are closed to this agent under this grant.
    pub fn new(agent: &Definition, grant: &Permissions, workspace: &Path) -> Self {
        let (_, layers) = agent.layers(grant, "read_file".into(), Access::Read);
        let patterns = layers.iter().flat_map(|layer| layer.ask.iter().chain(&layer.deny));
        let outside: Vec<String> = patterns.filter_map(|it| from_top(it, workspace)).collect();
        let outside = Layer {
            allow: Vec::new(),
            ask: Vec::new(),
            deny: outside.iter().map(String::as_str).collect(),
            otherwise: Permission::Allow,
        };
        let from_workspace = PathRules::new(&layers, workspace);
        Self {
            workspace: workspace.to_owned(),
            targets: targets_of_closed_links(&from_workspace, workspace),
            from_workspace,
            from_top: PathRules::new(&[outside], Path::new("/")),
        }
    }

    /// Whether the file is closed under this absolute path, or under its real one.
    pub fn contains(&self, file: &Path) -> bool {
        if self.from_workspace.is_empty() {
            return false;
        }
        let real = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        self.names(file) || self.names(&real) || self.targets.iter().any(|it| real.starts_with(it))
    }

    fn names(&self, file: &Path) -> bool {
        let closes = |rules: &PathRules, name: &Path| rules.restriction(name) != Permission::Allow;
        closes(&self.from_workspace, &way_to(file, &self.workspace))
            || closes(&self.from_top, file.strip_prefix("/").unwrap_or(file))
    }
}

fn from_top(pattern: &str, workspace: &Path) -> Option<String> {
    if pattern.starts_with("../") {
        return Some(format!("/{}/{pattern}", workspace.display()));
    }
    pattern.starts_with(['/', '~']).then(|| pattern.to_owned())
}

fn way_to(file: &Path, workspace: &Path) -> PathBuf {
    let mut up = PathBuf::new();
    for folder in workspace.ancestors() {
        if let Ok(down) = file.strip_prefix(folder) {
            return up.join(down);
        }
        up.push("..");
    }
    file.to_owned()
}

/// As for the file tools, these are the links at or directly in each place where a rule starts.
fn targets_of_closed_links(rules: &PathRules, workspace: &Path) -> Vec<PathBuf> {
    let mut names = Vec::new();
    for place in rules.restricted_places() {
        names.push(place.to_owned());
        if let Ok(entries) = fs::read_dir(workspace.join(place)) {
            names.extend(entries.flatten().map(|entry| place.join(entry.file_name())));
        }
    }
    names.retain(|name| rules.restriction(name) != Permission::Allow);
    let links = names.iter().map(|name| workspace.join(name)).filter(|path| path.is_symlink());
    links.filter_map(|link| link.canonicalize().ok()).collect()
}
