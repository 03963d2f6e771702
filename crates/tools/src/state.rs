//! The state folder, and durable writing in it.
//!
//! ```text
//! processes/<tree>/     a record for each live process, temporary folder and staged file
//! tmp/                  the temporary folders, with names short enough to hold sockets
//! trees/<tree>/         base commits, checkpoints, what sessions have read, ignored files saved
//!                       from worktrees, script hashes, and the stores that they are for
//! worktrees/<tree>/     git worktrees
//! workspaces/<hash>/    the writers' lock, and the plan of a rewind under way
//! ```

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use homing_domain::{sha256, slug};

#[derive(Clone)]
pub(crate) struct State(pub(crate) PathBuf);

impl State {
    pub(crate) fn all_records(&self) -> PathBuf {
        self.0.join("processes")
    }

    pub(crate) fn records(&self, incarnation: &str) -> PathBuf {
        self.all_records().join(slug(incarnation))
    }

    pub(crate) fn temp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    pub(crate) fn all_trees(&self) -> PathBuf {
        self.0.join("trees")
    }

    pub(crate) fn tree(&self, incarnation: &str) -> PathBuf {
        self.all_trees().join(slug(incarnation))
    }

    pub(crate) fn worktrees(&self, incarnation: &str) -> PathBuf {
        self.0.join("worktrees").join(slug(incarnation))
    }

    pub(crate) fn workspace(&self, workspace: &Path) -> PathBuf {
        self.0.join("workspaces").join(key(&[&workspace.to_string_lossy()]))
    }
}

/// Where a store is.
#[derive(Clone)]
pub(crate) enum StoreAddress {
    Folder(PathBuf),
    Database(String),
}

/// A short file name for a list of texts.
pub(crate) fn key(parts: &[&str]) -> String {
    sha256(parts.join("\0").as_bytes())[..12].to_owned()
}

pub(crate) fn unique() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Makes a folder that only its user can enter.
pub(crate) fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// Makes the folders above `path`, durably.
pub(crate) fn make_parents(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|it| !it.exists()).collect();
    missing
        .iter()
        .rev()
        .try_for_each(|folder| make_folder(folder).and_then(|()| sync_parent(folder)))
}

/// Creates or replaces a file, atomically and durably.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    make_parents(path)?;
    let staged = path.with_file_name(format!("{}.tmp", unique()));
    let mut file = File::create(&staged)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    written
        .and_then(|()| fs::rename(&staged, path))
        .inspect_err(|_| drop(fs::remove_file(&staged)))?;
    sync_parent(path)
}

/// Creates or overwrites a file durably, but not atomically.
pub(crate) fn write_in_place(path: &Path, bytes: &[u8]) -> io::Result<()> {
    make_parents(path)?;
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    sync_parent(path)
}

/// Turns "there is no such thing" into `None`.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// What a folder holds; nothing if it is missing.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    optional(fs::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}

pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    optional(fs::remove_file(path)).map(drop)
}

/// Removes a folder if there is one, even where a build has made parts of it read-only.
pub(crate) fn remove_folder(path: &Path) -> io::Result<()> {
    if optional(fs::remove_dir_all(path)).is_ok() {
        return Ok(());
    }
    let mut pending = vec![path.to_owned()];
    while let Some(folder) = pending.pop() {
        if fs::symlink_metadata(&folder).is_ok_and(|it| it.is_dir()) {
            let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            pending.extend(list(&folder).unwrap_or_default());
        }
    }
    optional(fs::remove_dir_all(path)).map(drop)
}
