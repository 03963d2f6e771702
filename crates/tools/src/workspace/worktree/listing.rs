//! Reads the paths in git's listings.
//!
//! They are asked for with quoting and not with `-z`, since a program's output arrives as text.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

pub(super) const LIST_INDEX: [&str; 3] = ["ls-files", "--stage", "-v"];
pub(super) const STATUS: [&str; 6] = [
    "status",
    "--porcelain=v2",
    "--branch",
    "--untracked-files=normal",
    "--ignored=matching",
    "--ignore-submodules=none",
];

/// A line of [`LIST_INDEX`].
pub(super) struct Tracked<'a> {
    pub(super) path: PathBuf,
    /// For a submodule, the commit that it should be at.
    pub(super) submodule: Option<&'a str>,
    /// False where git was told not to look for changes, as it is outside a sparse checkout.
    pub(super) is_watched: bool,
}

pub(super) fn tracked(index: &str) -> impl Iterator<Item = Tracked<'_>> {
    index.lines().filter_map(|line| {
        let (fields, path) = line.split_once('\t')?;
        let mut fields = fields.split(' ');
        let is_watched = fields.next()? == "H";
        let is_submodule = fields.next()? == "160000";
        let submodule = fields.next().filter(|_| is_submodule);
        Some(Tracked { path: unquote(path), submodule, is_watched })
    })
}

/// The files and folders that [`STATUS`] shows as ignored.
pub(super) fn ignored(status: &str) -> impl Iterator<Item = PathBuf> {
    let paths = status.lines().filter_map(|line| line.strip_prefix("! "));
    // Collecting the parts drops a folder's closing slash.
    paths.map(|path| unquote(path).components().collect())
}

pub(super) fn is_dirty(status: &str) -> bool {
    status.lines().any(|line| !line.starts_with(['#', '!']))
}

/// The paths of a listing that has one on each line.
pub(super) fn paths(listed: &str) -> Vec<String> {
    listed.lines().map(path).collect()
}

/// A path as text, for people and for git's arguments.
pub(super) fn path(listed: &str) -> String {
    unquote(listed).to_string_lossy().into_owned()
}

/// Git writes an unusual path as a string of C.
fn unquote(path: &str) -> PathBuf {
    let Some(quoted) = path.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return path.into();
    };
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, after) = match rest {
            [] => return OsString::from_vec(bytes).into(),
            [b'\\', high @ b'0'..=b'3', middle, low, after @ ..] => {
                (((high & 3) << 6) | ((middle & 7) << 3) | (low & 7), after)
            }
            [b'\\', letter, after @ ..] => {
                let control = b"abtnvfr".iter().zip(7..).find(|(known, _)| *known == letter);
                (control.map_or(*letter, |(_, byte)| byte), after)
            }
            [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}
