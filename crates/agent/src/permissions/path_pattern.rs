//! The paths that the argument of a rule such as `write(docs/**)` stands for.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher, escape};

/// Which way a doubt about a pattern is settled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Breadth {
    /// For `allow`.
    Narrow,
    /// For `ask` and `deny`.
    Wide,
}

/// Patterns of paths in one workspace.
#[derive(Debug, Default)]
pub(super) struct PathPatterns {
    relative: Vec<GlobMatcher>,
    /// Those that start above the workspace.
    absolute: Vec<GlobMatcher>,
    /// For each pattern, the path in the workspace that all its matches are at or under.
    pub(super) starts: Vec<PathBuf>,
}

/// A pattern, split at its first wildcard.
struct Anchored {
    start: PathBuf,
    rest: String,
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '[', '{', '\\'])
}

impl PathPatterns {
    pub(super) fn new(texts: &[&str], workspace: &Path, breadth: Breadth) -> Self {
        let mut patterns = Self::default();
        for text in texts {
            for anchored in readings(text, workspace, breadth) {
                patterns.add(&anchored, workspace, breadth);
            }
        }
        patterns
    }

    /// `path` is relative to the workspace.
    pub(super) fn matches(&self, workspace: &Path, path: &Path) -> bool {
        self.relative.iter().any(|glob| glob.is_match(path))
            || self.absolute.iter().any(|glob| glob.is_match(workspace.join(path)))
    }

    fn add(&mut self, anchored: &Anchored, workspace: &Path, breadth: Breadth) {
        let (start, globs) = match anchored.start.strip_prefix(workspace) {
            Ok(inside) => {
                self.starts.push(inside.to_owned());
                (inside, &mut self.relative)
            }
            Err(_) if workspace.starts_with(&anchored.start) => {
                self.starts.push(PathBuf::new());
                (anchored.start.as_path(), &mut self.absolute)
            }
            // No file tool gets there.
            Err(_) => return,
        };
        let start = escape(&start.to_string_lossy());
        let mut texts = vec![join(&start, &anchored.rest)];
        let is_wide = breadth == Breadth::Wide;
        if is_wide && anchored.rest.contains('[') {
            // Folders are named `[id]` too.
            texts.push(join(&start, &anchored.rest.replace('[', "[[]")));
        }
        for text in texts {
            let names_folder = is_wide || !has_wildcard(text.rsplit('/').next().unwrap_or(&text));
            let below = names_folder.then(|| join(&text, "**"));
            let folder = text.strip_suffix("/**").filter(|_| is_wide);
            for glob in [Some(text.as_str()), below.as_deref(), folder].into_iter().flatten() {
                // Some file systems ignore case, so `.ENV` can be `.env`.
                let mut builder = GlobBuilder::new(glob);
                builder.literal_separator(true).case_insensitive(is_wide);
                // The rule's own text was checked when it was read.
                globs.extend(builder.build().map(|glob| glob.compile_matcher()));
            }
        }
    }
}

fn join(start: &str, rest: &str) -> String {
    if start.is_empty() || start.ends_with('/') || rest.is_empty() {
        format!("{start}{rest}")
    } else {
        format!("{start}/{rest}")
    }
}

fn readings(text: &str, workspace: &Path, breadth: Breadth) -> Vec<Anchored> {
    let from = |base: &Path, text: &str| anchor(base, text, workspace);
    if let Some(rest) = text.strip_prefix("//") {
        return vec![from(Path::new("/"), rest)];
    }
    if let Some(rest) = text.strip_prefix("~/").or((text == "~").then_some("")) {
        return std::env::home_dir().map(|home| from(&home, rest)).into_iter().collect();
    }
    if let Some(rest) = text.strip_prefix('/') {
        // It starts at the workspace, but people write the workspace's own path this way too.
        let absolute = from(Path::new("/"), rest);
        let mut readings = vec![from(workspace, rest)];
        readings.extend(absolute.start.starts_with(workspace).then_some(absolute));
        return readings;
    }
    vec![from(workspace, &with_depth(text, breadth))]
}

/// The patterns that mean in the workspace what an `ask` or `deny` means in a folder `levels` above.
/// They climb with `..`, so that a wildcard on the way down is matched as any other is.
pub(super) fn from_below(text: &str, folder: &Path, levels: usize) -> Vec<String> {
    if levels == 0 || text.starts_with("//") || text.starts_with("~/") || text == "~" {
        return vec![text.to_owned()];
    }
    let up = "../".repeat(levels);
    let Some(rest) = text.strip_prefix('/') else {
        return vec![format!("{up}{}", with_depth(text, Breadth::Wide).trim_start_matches("./"))];
    };
    let mut patterns = vec![format!("{up}{rest}")];
    // As in `readings`, it may be the folder's own path.
    if anchor(Path::new("/"), rest, folder).start.starts_with(folder) {
        patterns.push(format!("//{rest}"));
    }
    patterns
}

/// Puts `**/` before a relative pattern that holds at any depth.
fn with_depth(text: &str, breadth: Breadth) -> String {
    let name = text.trim_end_matches('/');
    let is_name = |name: &str| !name.contains('/') && !matches!(name, "." | "..");
    let is_at_any_depth = match breadth {
        Breadth::Narrow => is_name(name) && has_wildcard(name),
        Breadth::Wide => is_name(name.strip_suffix("/**").unwrap_or(name)),
    };
    if is_at_any_depth { format!("**/{name}") } else { text.to_owned() }
}

/// Follows links up to the workspace, whose own path has none, but not those in it: an agent could
/// make one of them lead anywhere.
fn anchor(base: &Path, text: &str, workspace: &Path) -> Anchored {
    let resolved = |path: PathBuf| match path.starts_with(workspace) {
        true => path,
        false => path.canonicalize().unwrap_or(path),
    };
    let mut start = resolved(base.to_owned());
    let mut parts = text.split('/').filter(|part| !matches!(*part, "" | ".")).peekable();
    while let Some(part) = parts.next_if(|part| !has_wildcard(part)) {
        if part == ".." {
            start.pop();
        } else {
            start = resolved(start.join(part));
        }
    }
    Anchored { start, rest: parts.collect::<Vec<_>>().join("/") }
}
