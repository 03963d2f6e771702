//! What a crash must not leave behind, one file each.
//!
//! Records are not synced: whatever loses the page cache ends the processes too.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::family::{self, Family, Identity};
use super::launch::{GRACE, Holder};
use crate::error::{Context, Error, Result};
use crate::shortage::{if_readable, is_shortage};
use crate::state::{self, State};

#[derive(Serialize, Deserialize)]
struct Record {
    owner: Identity,
    #[serde(flatten)]
    resource: Resource,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Resource {
    Process {
        leader: Identity,
        mark: String,
    },
    /// A name in the state folder's `tmp`.
    Folder(String),
    /// The full path of a file that is written and then renamed. It need not be UTF-8.
    Staged(OsString),
}

/// The name of a file that will take another's place. It is on record until this is dropped.
pub(crate) struct Staged {
    pub(crate) name: String,
    pub(super) record: PathBuf,
}

impl Drop for Staged {
    fn drop(&mut self) {
        // A record that stays is deleted by the next sweep.
        let _ = delete(&self.record);
    }
}

pub(crate) fn staged_name(id: &str) -> String {
    format!(".homing-{id}.tmp")
}

pub(super) fn write(
    state: &State,
    holder: &Holder,
    owner: Identity,
    resource: Resource,
) -> Result<PathBuf> {
    let folder = state.records(&holder.incarnation);
    let path = folder.join(format!("{}-{}.json", holder.key, state::unique()));
    let staged = path.with_extension("tmp");
    let write = || -> io::Result<()> {
        state::make_folder(&folder)?;
        fs::write(&staged, serde_json::to_vec(&Record { owner, resource })?)?;
        fs::rename(&staged, &path)
    };
    write()
        .inspect_err(|_| drop(fs::remove_file(&staged)))
        .state_cannot("write a process record in", &folder)?;
    Ok(path)
}

/// Which records of a folder to act on.
pub(super) enum Select {
    All,
    /// Those with this holder's key.
    Held(String),
    /// Those whose owner is dead.
    Orphans,
    /// Those of this process.
    Own,
}

/// Ends the selected processes, removes the selected folders and files, and deletes their records.
/// Gives the faults, none of which holds up the rest.
pub(super) fn sweep(state: &State, folders: &[PathBuf], select: &Select) -> Vec<Error> {
    let mut faults = Vec::new();
    let mut families = Vec::new();
    let mut processes = Vec::new();
    let mut temps = Vec::new();
    let mut paths = Vec::new();
    for folder in folders {
        match state::list(folder).state_cannot("list", folder) {
            Ok(found) => paths.extend(found),
            Err(fault) => faults.push(fault),
        }
    }
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if matches!(select, Select::Held(key) if !name.starts_with(key)) {
            continue;
        }
        let orphans_only = matches!(select, Select::Orphans);
        let own_only = matches!(select, Select::Own);
        match read(&path) {
            Ok(None) => {}
            Ok(Some(record)) if orphans_only && record.owner.may_be_alive() => {}
            Ok(Some(record)) if own_only && record.owner.pid as u32 != std::process::id() => {}
            Ok(Some(Record { resource: Resource::Process { leader, mark }, .. })) => {
                families.push(Family::on_record(leader, mark));
                processes.push(path);
            }
            Ok(Some(Record { resource: Resource::Folder(name), .. })) => temps.push((path, name)),
            Ok(Some(Record { resource: Resource::Staged(file), .. })) => {
                let file = PathBuf::from(file);
                let removed = state::remove_file(&file).cannot("remove", &file);
                faults.extend(removed.and_then(|()| delete(&path)).err());
            }
            Err(cause) if is_shortage(&cause) => {
                faults.push(Error::State { verb: "read", path, cause })
            }
            // Its owner may be alive, and writing it.
            Err(_) if orphans_only || own_only => {}
            Err(error) => {
                tracing::warn!(path = %path.display(), %error, "dropping an unreadable record");
                faults.extend(delete(&path).err());
            }
        }
    }
    match family::end(&mut families, GRACE) {
        Ok(_) => faults.extend(processes.iter().filter_map(|path| delete(path).err())),
        Err(fault) => faults.push(fault.into()),
    }
    for (path, name) in temps {
        let folder = state.temp().join(homing_domain::slug(&name));
        let removed = state::remove_folder(&folder).state_cannot("remove", &folder);
        faults.extend(removed.and_then(|()| delete(&path)).err());
    }
    faults
}

pub(super) fn has_live_owner(folder: &Path) -> Result<bool> {
    for path in state::list(folder).state_cannot("list", folder)? {
        let record = if_readable(read(&path)).state_cannot("read", &path)?.flatten();
        if record.is_some_and(|record| record.owner.may_be_alive()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read(path: &Path) -> io::Result<Option<Record>> {
    let Some(bytes) = state::optional(fs::read(path))? else { return Ok(None) };
    Ok(Some(serde_json::from_slice(&bytes)?))
}

pub(super) fn delete(path: &Path) -> Result<()> {
    state::remove_file(path).state_cannot("delete the record", path)
}
