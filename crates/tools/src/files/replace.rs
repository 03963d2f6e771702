//! Replaces a file atomically, and gives the new one what the old one had besides its bytes.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use cap_std::fs::{OpenOptions, OpenOptionsExt};
use rustix::fs::{
    XattrFlags, fgetxattr, fgetxattr_query, flistxattr, flistxattr_query, fremovexattr, fsetxattr,
};
use rustix::io::Errno;

use super::Root;
use crate::shortage::if_readable;
use crate::state;

const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;
/// The extended attribute in which Linux keeps a file's access control list.
const ACL: &[u8] = b"system.posix_acl_access";

/// What a replaced file no longer has.
#[derive(Default)]
#[must_use = "someone has to be told"]
pub(crate) struct Losses(Vec<String>);

impl Losses {
    pub(crate) fn sentence(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| format!("Replacing the file lost {}.", self.0.join(", and ")))
    }
}

impl Root {
    /// Creates or replaces a file, atomically and durably, through one beside it named `staged`.
    ///
    /// Writing in place would lose nothing, but a crash could tear the file, and a hard link would
    /// carry the write to a path that the agent may not change.
    pub(crate) fn replace(&self, path: &Path, staged: &str, bytes: &[u8]) -> io::Result<Losses> {
        let top = self.folder(Path::new(""))?;
        let parent = path.parent().unwrap_or(path);
        if !self.is_folder(parent) {
            top.create_dir_all(parent)?;
        }
        let old = state::optional(self.file(path))?;
        let staged = parent.join(staged);
        let write = || -> io::Result<Losses> {
            let mut options = OpenOptions::new();
            // Nobody else may open it before it has the old file's permissions.
            options.write(true).create_new(true).mode(if old.is_some() { 0o600 } else { 0o666 });
            let mut new = top.open_with(&staged, &options)?.into_std();
            new.write_all(bytes)?;
            let losses = match &old {
                Some(old) => copy_metadata(old, &new)?,
                None => Losses::default(),
            };
            new.sync_all()?;
            top.rename(&staged, &top, path)?;
            Ok(losses)
        };
        let losses = write().inspect_err(|_| drop(top.remove_file(&staged)))?;
        self.sync(parent)?;
        Ok(losses)
    }
}

/// The mode comes last, since a change of owner or of access control list alters it.
fn copy_metadata(old: &File, new: &File) -> io::Result<Losses> {
    let wanted = old.metadata()?;
    let made = new.metadata()?;
    let mut mode = wanted.mode() & 0o7777;
    let mut lost = Vec::new();
    if made.gid() != wanted.gid() && fchown(new, None, Some(wanted.gid())).is_err() {
        mode &= !SET_GROUP_ID;
        lost.push(format!("its group (it was {}, and is now {})", wanted.gid(), made.gid()));
    }
    if made.uid() != wanted.uid() && fchown(new, Some(wanted.uid()), None).is_err() {
        mode &= !SET_USER_ID;
        lost.push(format!("its owner (it was user {}, and is now {})", wanted.uid(), made.uid()));
    }
    lost.extend(copy_attributes(old, new)?);
    new.set_permissions(Permissions::from_mode(mode))?;
    // The system drops bits that this user may not set, and gives no error.
    let given = new.metadata()?.mode() & 0o7777;
    if given != wanted.mode() & 0o7777 {
        lost.push(format!("its mode (it was {:o}, and is now {given:o})", wanted.mode() & 0o7777));
    }
    if wanted.nlink() > 1 {
        lost.push("its hard links (its other names keep the old content)".to_owned());
    }
    Ok(Losses(lost))
}

/// Gives what could not be copied.
fn copy_attributes(old: &File, new: &File) -> io::Result<Vec<String>> {
    let inherited = attributes(new)?;
    let mut wanted = Vec::from_iter(attributes(old)?);
    // The list can take away the right to write, which setting the others needs.
    wanted.sort_by_key(|(name, _)| name == ACL);
    let mut lost = Vec::new();
    // A new file gets its folder's default list, which may let in more people than the old one did.
    if inherited.contains_key(ACL) && fremovexattr(new, ACL).is_err() {
        lost.push("its own permissions (it has its folder's access control list)".to_owned());
    }
    for (name, value) in wanted {
        let is_copied = value.is_some_and(|value| {
            fsetxattr(new, &name[..], &value, XattrFlags::empty()).is_ok()
                || attribute(new, &name).is_ok_and(|it| it == value)
        });
        if !is_copied {
            lost.push(format!("its extended attribute {}", String::from_utf8_lossy(&name)));
        }
    }
    Ok(lost)
}

/// A file's extended attributes by name, with `None` for one that may not be read.
fn attributes(file: &File) -> io::Result<BTreeMap<Vec<u8>, Option<Vec<u8>>>> {
    let mut names = match flistxattr_query(file) {
        Ok(0) | Err(Errno::NOTSUP | Errno::NOSYS) => return Ok(BTreeMap::new()),
        length => vec![0; length?],
    };
    let length = flistxattr(file, &mut names[..])?;
    let mut found = BTreeMap::new();
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        found.insert(name.to_vec(), if_readable(attribute(file, name))?);
    }
    Ok(found)
}

fn attribute(file: &File, name: &[u8]) -> io::Result<Vec<u8>> {
    let mut value = vec![0; fgetxattr_query(file, name)?];
    let length = fgetxattr(file, name, &mut value[..])?;
    value.truncate(length);
    Ok(value)
}
