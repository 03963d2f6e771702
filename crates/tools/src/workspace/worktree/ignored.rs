//! The files that git ignores in a worktree that is about to be removed.
//!
//! Nothing tells a report that a command wrote from a build's product. So whatever is new since the
//! set-up is saved beside the tree's checkpoints, and goes with them. Only known caches and what is
//! too large are deleted, and the outcome names them.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::state;

/// The most that is saved from one worktree.
const MAX_BYTES: u64 = 64 << 20;
/// What even the smallest file takes on a disk.
const BLOCK: u64 = 4096;
const MAX_NAMED: usize = 20;
/// Folders that a tool can fill again, known by their name or by a file in them.
const CACHE_NAMES: [&str; 5] = ["node_modules", "__pycache__", ".gradle", ".next", ".terraform"];
const CACHE_SIGNS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];

/// A file, or a cache as a whole.
struct Found {
    /// Relative to the worktree.
    path: PathBuf,
    /// `None` for a cache.
    size: Option<u64>,
    /// Differs once the file has been changed.
    fingerprint: String,
}

impl Found {
    fn new(path: PathBuf, file: Option<&Metadata>) -> Self {
        let version = file.map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()));
        let fingerprint = state::key(&[&format!("{path:?} {version:?}")]);
        Self { path, size: file.map(|it| it.len().max(BLOCK)), fingerprint }
    }
}

fn is_cache(folder: &Path) -> bool {
    CACHE_NAMES.iter().any(|name| folder.ends_with(name))
        || CACHE_SIGNS.iter().any(|sign| folder.join(sign).exists())
}

/// Everything at or under `start`. Links are not followed.
fn scan(top: &Path, start: &Path) -> io::Result<Vec<Found>> {
    let mut found = Vec::new();
    let mut pending = vec![start.to_owned()];
    while let Some(path) = pending.pop() {
        let absolute = top.join(&path);
        let Some(metadata) = state::optional(absolute.symlink_metadata())? else { continue };
        if metadata.is_file() || metadata.is_symlink() {
            found.push(Found::new(path, Some(&metadata)));
        } else if metadata.is_dir() && is_cache(&absolute) {
            found.push(Found::new(path, None));
        } else if metadata.is_dir() {
            match fs::read_dir(&absolute) {
                Ok(entries) => {
                    for entry in entries {
                        pending.push(path.join(entry?.file_name()));
                    }
                }
                // Tests of permissions leave such folders, which must not fail the session.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    found.push(Found::new(path, None));
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(found)
}

/// A line for each file under the ignored paths, by which [`Leftovers::find`] passes over it.
pub(super) fn fingerprints(top: &Path, ignored: &[PathBuf]) -> io::Result<String> {
    let mut lines = String::new();
    for path in ignored {
        for found in scan(top, path)? {
            lines.extend([&found.fingerprint, "\n"]);
        }
    }
    Ok(lines)
}

/// The ignored files that a session made or changed.
#[derive(Default)]
pub(super) struct Leftovers {
    /// The files to save.
    files: Vec<PathBuf>,
    /// The ignored paths that hold them.
    saved: Vec<PathBuf>,
    caches: Vec<PathBuf>,
    pub(super) too_large: Vec<PathBuf>,
    pub(super) has_repository: bool,
}

impl Leftovers {
    /// `set_up` is what [`fingerprints`] gave before the session began.
    pub(super) fn find(top: &Path, ignored: &[PathBuf], set_up: &str) -> io::Result<Self> {
        let set_up: HashSet<&str> = set_up.lines().collect();
        let mut leftovers = Self::default();
        let mut candidates = Vec::new();
        for path in ignored {
            let mut files = Vec::new();
            let mut total = 0_u64;
            for found in scan(top, path)? {
                // A cache is named even if the set-up made it, since nobody looks for changes in it.
                if found.size.is_some() && set_up.contains(found.fingerprint.as_str()) {
                    continue;
                }
                // Git writes this log whenever it clones or commits.
                leftovers.has_repository |= found.path.ends_with(".git/logs/HEAD");
                match found.size {
                    Some(size) => {
                        total = total.saturating_add(size);
                        files.push(found.path);
                    }
                    None => leftovers.caches.push(found.path),
                }
            }
            if !files.is_empty() {
                candidates.push((total, path.clone(), files));
            }
        }
        // The smallest first, so that a build cannot crowd out a note.
        candidates.sort();
        let mut room = MAX_BYTES;
        for (size, path, files) in candidates {
            if size > room {
                leftovers.too_large.push(path);
                continue;
            }
            room -= size;
            leftovers.saved.push(path);
            leftovers.files.extend(files);
        }
        Ok(leftovers)
    }

    /// Puts the files in `folder`, and records what [`details`] gives. May be repeated.
    pub(super) fn save(self, top: &Path, folder: &Path) -> io::Result<()> {
        for file in &self.files {
            let original = top.join(file);
            let saved = folder.join(file);
            state::make_parents(&saved)?;
            state::remove_file(&saved)?;
            // A link costs nothing, but not every file system has them.
            if let Err(error) = fs::hard_link(&original, &saved) {
                if original.is_symlink() {
                    return Err(error);
                }
                fs::copy(&original, &saved)?;
            }
        }
        let mut details = Map::new();
        if !self.saved.is_empty() {
            details.insert(SAVED.to_owned(), names(&self.saved).into());
            details.insert("ignored_saved_in".to_owned(), folder.to_string_lossy().into());
        }
        let deleted = [self.too_large, self.caches].concat();
        if !deleted.is_empty() {
            details.insert("ignored_deleted".to_owned(), names(&deleted).into());
        }
        if details.is_empty() {
            return Ok(());
        }
        state::write(&folder.with_extension("json"), &serde_json::to_vec(&details)?)
    }
}

/// The detail that names what was saved.
pub(super) const SAVED: &str = "ignored_saved";

/// What the outcome says of the files that were saved in `folder`, and of those that were not.
pub(super) fn details(folder: &Path) -> io::Result<Map<String, Value>> {
    match state::optional(fs::read(folder.with_extension("json")))? {
        Some(bytes) => Ok(serde_json::from_slice(&bytes)?),
        None => Ok(Map::new()),
    }
}

/// The first few paths, since a parent's model reads them.
pub(super) fn names(paths: &[PathBuf]) -> String {
    let named = crate::text::paths(&paths[..paths.len().min(MAX_NAMED)]);
    match paths.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
