//! Visits the files that git would not ignore, in a stable order.
//!
//! The `ignore` crate's own walker opens whatever is named `.gitignore`, and so hangs on a FIFO.

use std::ops::ControlFlow;
use std::path::Path;
use std::{fs, io};

use homing_agent::permissions::Permission;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tokio_util::sync::CancellationToken;

use super::{Guard, Root};
use crate::error::{Context, Result};
use crate::shortage::{if_readable, is_shortage};

const MAX_DEPTH: usize = 128;
const MAX_RULES_FILE: u64 = 1 << 20;

type Visit<'a> = &'a mut dyn FnMut(&Path, Permission) -> io::Result<ControlFlow<()>>;

/// Calls `visit` with each file and link at or under `start`, which is searched even if ignored.
/// Links to folders are not entered, and paths up to `after` are passed over. So is what a rule
/// denies; of the rest, `visit` is told whether its name needs approval.
pub(super) fn walk(
    guard: &Guard,
    start: &Path,
    after: &Path,
    abandoned: &CancellationToken,
    visit: Visit<'_>,
) -> Result<()> {
    let root = guard.root();
    if !root.is_folder(start) {
        root.file(start).cannot("search", start)?;
        let verdict = guard.judge_name(start, false).cannot("search", start)?;
        return visit(start, verdict).map(drop).cannot("search", start);
    }
    let top = root.path().ancestors().find(|folder| folder.join(".git").exists());
    let top = top.unwrap_or(root.path());
    let absolute = root.path().join(start);
    let above = absolute.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let mut rules =
        above.map(rules_of).collect::<io::Result<Vec<_>>>().cannot("search", &absolute)?;
    rules.reverse();
    Walk { root, guard, rules, after, abandoned, visit }
        .folder(start)
        .map(drop)
        .cannot("search", &absolute)
}

fn rules_of(folder: &Path) -> io::Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for file in [".git/info/exclude", ".gitignore"].map(|name| folder.join(name)) {
        if fs::symlink_metadata(&file).is_ok_and(|it| it.is_file() && it.len() <= MAX_RULES_FILE) {
            // As in git, a bad line does not spoil the others.
            if let Some(error) =
                builder.add(file).and_then(ignore::Error::into_io_error).filter(is_shortage)
            {
                return Err(error);
            }
        }
    }
    Ok(builder.build().unwrap_or_else(|_| Gitignore::empty()))
}

struct Walk<'a> {
    root: &'a Root,
    guard: &'a Guard,
    /// One for each folder from the top down; the deepest that has an opinion decides.
    rules: Vec<Gitignore>,
    after: &'a Path,
    abandoned: &'a CancellationToken,
    visit: Visit<'a>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path) -> io::Result<ControlFlow<()>> {
        let Some(entries) = if_readable(self.root.folder(folder).and_then(|dir| dir.entries()))?
        else {
            return Ok(ControlFlow::Continue(()));
        };
        let mut entries: Vec<_> = entries
            .take_while(|_| !self.abandoned.is_cancelled())
            .flatten()
            .filter_map(|entry| Some((folder.join(entry.file_name()), entry.file_type().ok()?)))
            .collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        self.rules.push(rules_of(&self.root.path().join(folder))?);
        for (path, kind) in entries {
            if self.abandoned.is_cancelled() {
                return Ok(ControlFlow::Break(()));
            }
            let is_behind = path <= self.after && !(kind.is_dir() && self.after.starts_with(&path));
            if is_behind || self.skips(&path, kind.is_dir()) {
                continue;
            }
            let verdict = self.guard.judge_name(&path, kind.is_dir())?;
            if verdict == Permission::Deny {
                continue;
            }
            let flow = if kind.is_dir() && self.rules.len() < MAX_DEPTH {
                self.folder(&path)?
            } else if kind.is_file() || kind.is_symlink() {
                (self.visit)(&path, verdict)?
            } else {
                continue;
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        self.rules.pop();
        Ok(ControlFlow::Continue(()))
    }

    fn skips(&self, path: &Path, is_folder: bool) -> bool {
        let absolute = self.root.path().join(path);
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(&absolute, is_folder));
        path.ends_with(".git")
            || self.root.hides(path)
            || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|it| it.is_ignore())
    }
}
