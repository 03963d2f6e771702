//! A workspace folder that no path leads out of.
//!
//! Paths are resolved first, so that rules are judged on the file that is really meant, and then
//! opened through cap-std, so that a link swapped in between still cannot lead outside.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, MetadataExt as _, OpenOptions, OpenOptionsExt};

use super::error::{MAX_FILE, MAX_PATH, PathError};
use crate::error::{Context, Result};
use crate::{state, text};

/// A file's bytes and permission bits.
pub(crate) struct Content {
    pub(crate) bytes: Vec<u8>,
    pub(crate) mode: u32,
}

pub(crate) struct Root {
    path: PathBuf,
    dir: Dir,
    /// Homing's own folders that lie inside, relative to `path`.
    hidden: Vec<PathBuf>,
}

/// Follows links and `..` from `base`, through parts that need not exist yet.
pub(crate) fn resolve(base: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut current = base.to_owned();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(current.pop()),
            part => {
                current.push(part);
                match current.canonicalize() {
                    Ok(real) => current = real,
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                    Err(_) if current.is_symlink() => {
                        return Err(io::Error::other("it leads through a broken link"));
                    }
                    Err(_) => {}
                }
            }
        }
    }
    Ok(current)
}

/// cap-std spells the folder itself as a dot.
fn dotted(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

impl Root {
    /// `private` holds resolved paths.
    pub(crate) fn open(path: &Path, private: &[PathBuf]) -> Result<Self> {
        let path = path.canonicalize().cannot("open the workspace", path)?;
        let dir = Dir::open_ambient_dir(&path, cap_std::ambient_authority())
            .cannot("open the workspace", &path)?;
        let inside = private.iter().filter_map(|folder| folder.strip_prefix(&path).ok());
        Ok(Self { hidden: inside.map(Path::to_owned).collect(), path, dir })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the path has come to name another folder, or none. Files are opened in the folder
    /// that is held, whereas programs start at the path.
    pub(crate) fn was_replaced(&self) -> Result<bool> {
        let held = self.dir.dir_metadata().cannot("open", &self.path)?;
        let found = state::optional(self.path.metadata()).cannot("open", &self.path)?;
        Ok(found.is_none_or(|found| found.dev() != held.dev() || found.ino() != held.ino()))
    }

    pub(crate) fn hides(&self, path: &Path) -> bool {
        self.hidden.iter().any(|folder| path.starts_with(folder))
    }

    /// The real path, relative to the root, of what a model named.
    pub(crate) fn locate(&self, given: impl AsRef<Path>) -> Result<PathBuf> {
        let given = given.as_ref();
        if given.as_os_str().len() > MAX_PATH {
            return Err(PathError::TooLong.into());
        }
        let shown = text::lossy(given.as_os_str().as_encoded_bytes());
        let real = resolve(&self.path, given).cannot("open", &shown)?;
        let Ok(path) = real.strip_prefix(&self.path) else {
            return Err(PathError::Outside { path: shown, workspace: self.path.clone() }.into());
        };
        if self.hides(path) {
            return Err(PathError::Private(shown).into());
        }
        Ok(path.to_owned())
    }

    /// Like `locate`, for a file that is to be changed.
    pub(crate) fn locate_writable(
        &self,
        given: &str,
        write_paths: Option<&[PathBuf]>,
    ) -> Result<PathBuf> {
        let path = self.locate(given)?;
        if given.ends_with('/') || path.as_os_str().is_empty() {
            return Err(PathError::Folder(given.to_owned()).into());
        }
        if path.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            return Err(PathError::InsideGit(given.to_owned()).into());
        }
        let covers = |allowed| self.locate(allowed).is_ok_and(|allowed| path.starts_with(allowed));
        match write_paths {
            Some([]) => Err(PathError::ReadOnly(given.to_owned()).into()),
            Some(allowed) if !allowed.iter().any(covers) => {
                Err(PathError::NotAllowed { path: given.to_owned(), allowed: allowed.to_vec() }
                    .into())
            }
            _ => Ok(path),
        }
    }

    pub(super) fn folder(&self, path: &Path) -> io::Result<Dir> {
        self.dir.open_dir(dotted(path))
    }

    pub(super) fn is_folder(&self, path: &Path) -> bool {
        self.dir.is_dir(dotted(path))
    }

    /// Opens a regular file. Opening anything else could block, or act on a device.
    pub(super) fn file(&self, path: &Path) -> io::Result<File> {
        let irregular = || io::Error::other("it is not a regular file");
        let metadata = self.dir.metadata(dotted(path))?;
        if metadata.is_dir() {
            return Err(io::Error::other("it is a folder; list it with glob"));
        }
        if !metadata.is_file() {
            return Err(irregular());
        }
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
        let file = self.dir.open_with(path, &options)?.into_std();
        if file.metadata()?.is_file() { Ok(file) } else { Err(irregular()) }
    }

    /// All of a file, or `None` if there is none.
    pub(crate) fn content(&self, path: &Path) -> io::Result<Option<Content>> {
        let file = match self.file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let mode = file.metadata()?.permissions().mode() & 0o777;
        let mut bytes = Vec::new();
        file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_FILE {
            return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE >> 20)));
        }
        Ok(Some(Content { bytes, mode }))
    }

    /// Removes a file durably, and up to `folders` of the folders above it if they are empty.
    pub(crate) fn remove(&self, path: &Path, folders: usize) -> io::Result<()> {
        self.dir.remove_file(path)?;
        self.sync(path.parent().unwrap_or(path))?;
        let _ = path.ancestors().skip(1).take(folders).try_for_each(|it| self.dir.remove_dir(it));
        Ok(())
    }

    /// How many folders writing this file would make.
    pub(crate) fn missing_folders(&self, path: &Path) -> usize {
        path.ancestors().skip(1).take_while(|folder| !self.is_folder(folder)).count()
    }

    pub(super) fn sync(&self, folder: &Path) -> io::Result<()> {
        self.dir.open(dotted(folder))?.sync_all()
    }
}
