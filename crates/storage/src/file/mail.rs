//! Mail: one file for each command, in a folder for each tree that has any.

use std::io::ErrorKind;

use bytes::Bytes;
use homing_domain::{Timestamp, TreeId, declared_format};

use super::cursor::Cursor;
use super::folder::{Folder, MAIL, found};
use crate::disk::{File, Lock, Mode};
use crate::format::{self, MAX_CLOSING, MAX_MAIL, Parsed};
use crate::{Mail, Result, StoreError};

/// How the name of mail that is still being written ends.
pub(super) const DRAFT: &str = "tmp";

pub(super) fn mailbox(tree: &TreeId) -> String {
    format!("{MAIL}/{tree}")
}

/// Keeps posting and deleting apart: posters share this lock, and a deleter holds it alone.
pub(super) fn gate(folder: &Folder, lock: Lock) -> Result<Box<dyn File>> {
    folder.wait_for_lock(MAIL, Mode::Read, lock)
}

pub(super) fn post(folder: &Folder, tree: &TreeId, body: Bytes) -> Result<bool> {
    let version = declared_format(&body);
    let lines = [body];
    let mut file = format::join(&lines, format::check(&lines, MAX_MAIL)?);
    format::close(&mut file, version, 1, Timestamp::default().after(folder.disk.now()));
    let Some(mut journal) = Cursor::open(folder, tree)? else { return Ok(false) };
    if !journal.has_commit()? {
        return Ok(false);
    }
    let key = folder.unique_name();
    let draft = format!("{MAIL}/{tree}.{key}.{DRAFT}");
    folder.write_new(&draft, &file)?;
    let delivered = deliver(&journal, &draft, &key);
    if !matches!(delivered, Ok(true)) {
        let _ = folder.remove(&draft);
        return delivered;
    }
    // If the mailbox is gone, the owner has already committed the result and removed the mail.
    let mailbox = mailbox(tree);
    found(folder.disk.sync_folder(&mailbox)).map_err(folder.failed("sync", &mailbox))?;
    folder.sync(MAIL)?;
    Ok(true)
}

/// Moves a draft into the mailbox, unless the tree has been deleted.
fn deliver(journal: &Cursor, draft: &str, key: &str) -> Result<bool> {
    let Cursor { folder, tree, path, .. } = journal;
    let _gate = gate(folder, Lock::Shared)?;
    // A repair puts another file in the journal's place, and the tree is still there.
    if journal.stamp()?.is_none() && folder.stamp(path)?.is_none_or(|stamp| stamp.len == 0) {
        return Ok(false);
    }
    let mailbox = mailbox(tree);
    loop {
        match folder.disk.make_folder(&mailbox) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made.map_err(folder.failed("create", &mailbox))?,
        }
        match folder.disk.rename(draft, &format!("{mailbox}/{key}")) {
            // The owner removed the empty mailbox just now.
            Err(error) if error.kind() == ErrorKind::NotFound && folder.exists(draft)? => {}
            moved => return moved.map(|()| true).map_err(folder.failed("move", draft)),
        }
    }
}

pub(super) fn waits(folder: &Folder, tree: &TreeId) -> Result<bool> {
    let mut any = false;
    folder.visit(&mailbox(tree), |_| {
        any = true;
        false
    })?;
    Ok(any)
}

pub(super) fn keys(folder: &Folder, tree: &TreeId) -> Result<Vec<String>> {
    folder.names(&mailbox(tree), |name| Some(name.to_owned()))
}

pub(super) fn read(folder: &Folder, tree: &TreeId) -> Result<Vec<Mail>> {
    let mut waiting = keys(folder, tree)?;
    if let Some(newest) = waiting.pop() {
        // A listing can miss a file that arrives during it yet show a later one. The second holds
        // everything that was posted before the newest of the first.
        waiting = keys(folder, tree)?;
        waiting.retain(|key| *key <= newest);
    }
    let mut mail = Vec::new();
    for key in waiting {
        match body(folder, &format!("{}/{key}", mailbox(tree)))? {
            Some(body) => mail.push(Mail { key, body }),
            None => set_aside(folder, tree, &key, "is not readable mail")?,
        }
    }
    Ok(mail)
}

/// What was posted, or `None` if the file is not intact mail.
pub(super) fn body(folder: &Folder, path: &str) -> Result<Option<Bytes>> {
    let read = || {
        let file = folder.disk.open(path, Mode::Read)?;
        let len = file.stamp()?.len;
        file.read(0, if len > (MAX_MAIL + MAX_CLOSING) as u64 { 0 } else { len as usize })
    };
    let bytes = match read() {
        Err(error) if matches!(error.kind(), ErrorKind::IsADirectory | ErrorKind::NotFound) => {
            return Ok(None);
        }
        bytes => Bytes::from(bytes.map_err(folder.failed("read", path))?),
    };
    match format::parse(&bytes, 1) {
        Parsed::Commit { closing, len } if len == bytes.len() => {
            Ok(Some(bytes.slice(..closing.bytes - 1)))
        }
        Parsed::Newer(version) => Err(StoreError::Newer { place: folder.place(path), version }),
        _ => Ok(None),
    }
}

pub(super) fn remove(folder: &Folder, tree: &TreeId, keys: &[String]) -> Result<()> {
    let mailbox = mailbox(tree);
    for key in keys.iter().filter(|key| !key.contains('/')) {
        folder.remove(&format!("{mailbox}/{key}"))?;
    }
    // This fails if more mail has come, as it should.
    let _ = folder.disk.remove_folder(&mailbox);
    Ok(())
}

/// Clears the mailbox of a tree that does not exist.
pub(super) fn set_all_aside(folder: &Folder, tree: &TreeId) -> Result<()> {
    let keys = keys(folder, tree)?;
    keys.iter().try_for_each(|key| set_aside(folder, tree, key, "is for a tree that is gone"))
}

fn set_aside(folder: &Folder, tree: &TreeId, key: &str, why: &str) -> Result<()> {
    let path = format!("{}/{key}", mailbox(tree));
    let kept = folder.aside_path(tree, "mail");
    folder.rename(&path, &kept)?;
    tracing::warn!("{} {why}; it was moved to {}", folder.place(&path), folder.place(&kept));
    remove(folder, tree, &[])
}
