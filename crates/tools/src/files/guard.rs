//! Holds the file tools to the rules by path, whatever name a file is reached by.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use homing_agent::permissions::{PathRules, Permission};
use homing_agent::tool::Folder;
use walkdir::WalkDir;

use super::{PathError, Root};
use crate::error::{Context, Result, blocking};
use crate::shortage::is_shortage;

/// The rules of one call, in the folder where it works.
pub(crate) struct Guard {
    root: Arc<Root>,
    rules: PathRules,
    symlinks: OnceLock<Vec<Symlink>>,
    /// The restricted files that have other names, by device and inode.
    hard_links: OnceLock<HashMap<(u64, u64), Permission>>,
}

/// A link that may have a restricted name, which then covers what it leads to.
struct Symlink {
    name: PathBuf,
    target: PathBuf,
}

impl Folder for Root {
    /// Hard links are left to the call itself, since finding them can take long.
    fn judge(&self, path: &str, rules: &PathRules) -> Permission {
        // The call looks for the links again, and waits out a shortage.
        judge_given(self, rules, &symlinks(self, rules).unwrap_or_default(), path)
    }

    fn can_read(&self, path: &str) -> bool {
        self.locate(path).is_ok()
    }

    fn can_write(&self, path: &str, write_paths: Option<&[PathBuf]>) -> bool {
        self.locate_writable(path, write_paths).is_ok()
    }
}

impl Guard {
    pub(crate) fn new(root: Arc<Root>, rules: PathRules) -> Self {
        Self { root, rules, symlinks: OnceLock::new(), hard_links: OnceLock::new() }
    }

    pub(super) fn root(&self) -> &Root {
        &self.root
    }

    pub(crate) fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    /// Refuses the path that a call names, unless it is allowed or a person has approved it.
    fn check(&self, given: &str) -> Result<()> {
        let symlinks = self.symlinks().cannot("open", given)?;
        let mut verdict = judge_given(&self.root, &self.rules, symlinks, given);
        if let Ok(real) = self.root.locate(given) {
            verdict = verdict.max(self.judge_other_names(&real).cannot("open", given)?);
        }
        match verdict {
            Permission::Deny => Err(PathError::Denied(given.to_owned()).into()),
            Permission::Ask if !self.rules.is_approved() => {
                Err(PathError::NeedsApproval(given.to_owned()).into())
            }
            _ => Ok(()),
        }
    }

    /// The same, off the async threads.
    pub(crate) async fn check_async(self: Arc<Self>, given: String) -> Result<()> {
        blocking(move || self.check(&given)).await
    }

    /// Whether a search from here was approved for the very reason that it needs approval.
    pub(super) fn is_approved_for(&self, given: &str) -> io::Result<bool> {
        Ok(self.rules.is_approved()
            && judge_given(&self.root, &self.rules, self.symlinks()?, given) == Permission::Ask)
    }

    /// The verdict on something that a search has come upon, by its name.
    pub(super) fn judge_name(&self, real: &Path, is_folder: bool) -> io::Result<Permission> {
        Ok(judge_real(&self.rules, self.symlinks()?, real, is_folder))
    }

    /// The verdict on a file by its hard links in this folder.
    pub(super) fn judge_other_names(&self, real: &Path) -> io::Result<Permission> {
        if !self.has_rules() {
            return Ok(Permission::Allow);
        }
        let metadata = self.root.path().join(real).symlink_metadata();
        let Some(identity) = metadata.ok().as_ref().and_then(shared_identity) else {
            return Ok(Permission::Allow);
        };
        let known = match self.hard_links.get() {
            Some(known) => known,
            None => {
                let found = self.find_hard_links()?;
                self.hard_links.get_or_init(|| found)
            }
        };
        Ok(known.get(&identity).copied().unwrap_or(Permission::Allow))
    }

    fn symlinks(&self) -> io::Result<&[Symlink]> {
        if let Some(known) = self.symlinks.get() {
            return Ok(known);
        }
        let found = symlinks(&self.root, &self.rules)?;
        Ok(self.symlinks.get_or_init(|| found))
    }

    /// It looks at what git ignores too, which is where secrets are.
    fn find_hard_links(&self) -> io::Result<HashMap<(u64, u64), Permission>> {
        let top = self.root.path();
        let symlinks = self.symlinks()?;
        let mut found = HashMap::new();
        let places = self.rules.restricted_places().into_iter();
        let mut places: Vec<_> = places.filter_map(|place| self.root.locate(place).ok()).collect();
        places.sort();
        places.dedup_by(|inner, outer| inner.starts_with(outer));
        for entry in places.iter().flat_map(|place| WalkDir::new(top.join(place))) {
            let entry = match entry.map_err(walkdir::Error::into_io_error) {
                Ok(entry) => entry,
                Err(Some(error)) if is_shortage(&error) => return Err(error),
                Err(_) => continue,
            };
            let Ok(name) = entry.path().strip_prefix(top) else { continue };
            let verdict = restriction(&self.rules, symlinks, name);
            if verdict != Permission::Allow
                && let Some(identity) = entry.metadata().ok().as_ref().and_then(shared_identity)
            {
                let strictest = found.entry(identity).or_insert(verdict);
                *strictest = verdict.max(*strictest);
            }
        }
        Ok(found)
    }
}

/// What tells a file from every other, if it has more than one name.
fn shared_identity(metadata: &Metadata) -> Option<(u64, u64)> {
    (metadata.is_file() && metadata.nlink() > 1).then(|| (metadata.dev(), metadata.ino()))
}

/// The links at, or directly in, each place where a restriction starts. So `read_file(.env)` also
/// closes the file that `.env` leads to.
fn symlinks(root: &Root, rules: &PathRules) -> io::Result<Vec<Symlink>> {
    let mut names = Vec::new();
    for place in rules.restricted_places() {
        names.push(place.to_owned());
        let entries = match fs::read_dir(root.path().join(place)) {
            Ok(entries) => entries,
            Err(error) if is_shortage(&error) => return Err(error),
            Err(_) => continue,
        };
        let links = entries.flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_symlink()));
        names.extend(links.map(|link| place.join(link.file_name())));
    }
    let follow = |name: PathBuf| {
        let target = root.locate(&name).ok().filter(|target| *target != name)?;
        Some(Symlink { name, target })
    };
    Ok(names.into_iter().filter_map(follow).collect())
}

fn judge_given(root: &Root, rules: &PathRules, symlinks: &[Symlink], given: &str) -> Permission {
    let written = without_dots(root.path(), Path::new(given));
    match root.locate(given) {
        Ok(real) => {
            let verdict = judge_real(rules, symlinks, &real, root.is_folder(&real));
            verdict.max(rules.restriction(&written))
        }
        // The call will fail, but its error must not tell what a closed folder holds.
        Err(_) => judge_real(rules, symlinks, &written, false),
    }
}

fn judge_real(rules: &PathRules, symlinks: &[Symlink], real: &Path, is_folder: bool) -> Permission {
    let restriction = restriction(rules, symlinks, real);
    // A folder that is not allowed may hold files that are.
    if is_folder { restriction } else { restriction.max(rules.allowance(real)) }
}

fn restriction(rules: &PathRules, symlinks: &[Symlink], real: &Path) -> Permission {
    let through = |link: &Symlink| {
        let rest = real.strip_prefix(&link.target).ok()?;
        Some(link.name.iter().chain(rest).collect::<PathBuf>())
    };
    let by_other_names = symlinks.iter().filter_map(through).map(|name| rules.restriction(&name));
    by_other_names.fold(rules.restriction(real), Permission::max)
}

/// The path as it reads, with no link followed. It is relative to `top` if it lies inside.
fn without_dots(top: &Path, given: &Path) -> PathBuf {
    let mut path = top.to_owned();
    for component in given.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = path.pop(),
            part => path.push(part),
        }
    }
    path.strip_prefix(top).unwrap_or(&path).to_owned()
}
