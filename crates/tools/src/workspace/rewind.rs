//! Undoes edits, all or nothing: a plan is made durable first, and whoever finds one carries it out.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use homing_domain::SessionId;
use serde::{Deserialize, Serialize};

use super::checkpoint::{Edit, Log};
use super::file_lock::{FileLock, open_lock_file};
use crate::error::{Context, Result, blocking};
use crate::files::{PathError, Root};
use crate::process::Holder;
use crate::{Error, Tools, state};

/// What a rewind did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewound {
    /// Files that have their earlier content again.
    pub restored: Vec<PathBuf>,
    /// Files that the agents had created.
    pub removed: Vec<PathBuf>,
    /// What it could not cover, such as "audit.fix used shell".
    pub unrecorded: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    incarnation: String,
    edits: Vec<String>,
    files: Vec<Restore>,
}

/// `from` and `to` are hashes of content, where `None` is no file.
#[derive(Serialize, Deserialize)]
struct Restore {
    path: PathBuf,
    from: Option<String>,
    to: Option<String>,
    /// For release 0.1, should it be the one to finish the plan.
    mode: Option<u32>,
    folders: usize,
}

pub(crate) fn plan_path(tools: &Tools) -> PathBuf {
    tools.workspace_state().join("rewind.json")
}

impl Tools {
    /// Undoes what `session` and its descendants edited after turn `to` of the tree; 0 undoes all.
    ///
    /// It is refused while a [`Writer`](crate::Writer) exists. The caller must first see that no
    /// unfinished tree, owned or not, may still write here.
    pub async fn rewind(
        &self,
        incarnation: &str,
        session: &SessionId,
        to: u64,
    ) -> Result<Rewound, Error> {
        let tools = self.clone();
        let incarnation = incarnation.to_owned();
        let session = session.clone();
        blocking(move || {
            let _alone = exclude_writers(&tools)?;
            finish(&tools)?;
            let log = Log::of(&tools, &incarnation);
            let history = log.history(&tools.0.root, &session, to)?;
            let files = plan(&tools.0.root, &log, &history.edits)?;
            let mut rewound = Rewound { unrecorded: history.unrecorded, ..Rewound::default() };
            for file in &files {
                match file.to {
                    Some(_) => rewound.restored.push(file.path.clone()),
                    None => rewound.removed.push(file.path.clone()),
                }
            }
            if !history.edits.is_empty() {
                let edits = history.edits.into_iter().map(|edit| edit.id).collect();
                let path = plan_path(&tools);
                let plan = serde_json::to_vec(&Plan { incarnation, edits, files });
                plan.map_err(Into::into)
                    .and_then(|it| state::write(&path, &it))
                    .state_cannot("write", &path)?;
                finish(&tools)?;
            }
            Ok(rewound)
        })
        .await
    }
}

/// The file's hash and mode, or an error if something else has taken its place.
fn current(root: &Root, path: &Path) -> Result<(Option<String>, Option<u32>)> {
    if root.locate(path)? != path {
        return Err(PathError::ThroughLink(path.to_owned()).into());
    }
    let content = root.content(path).cannot("read", path)?;
    Ok(content.map(|it| (homing_domain::sha256(&it.bytes), it.mode)).unzip())
}

fn plan(root: &Root, log: &Log, edits: &[Edit]) -> Result<Vec<Restore>, Error> {
    let mut by_file = BTreeMap::<&Path, Vec<&Edit>>::new();
    for edit in edits {
        by_file.entry(&edit.path).or_default().push(edit);
    }
    let mut files = Vec::new();
    let mut changed = Vec::new();
    for (path, edits) in by_file {
        match unwind(root, path, &edits) {
            Some(restore) if restore.from == restore.to => {}
            Some(restore) => files.push(restore),
            None => changed.push(path.to_owned()),
        }
    }
    if !changed.is_empty() {
        return Err(Error::Changed(changed));
    }
    // Damage must show now, while refusing is still possible.
    for hash in files.iter().filter_map(|restore| restore.to.as_ref()) {
        log.content(hash)?;
    }
    Ok(files)
}

/// Walks back from the file as it is. `None` if that would lose a change that is not among `edits`.
fn unwind(root: &Root, path: &Path, edits: &[&Edit]) -> Option<Restore> {
    let (from, mode) = current(root, path).ok()?;
    let mut to = from.clone();
    for edit in edits.iter().rev() {
        // Equal to `before` means that the edit was cut short, or was reverted by hand.
        if to.as_ref() != Some(&edit.after) && to != edit.before {
            return (from == edits[0].before).then(|| Restore::nothing(path));
        }
        to.clone_from(&edit.before);
    }
    let mode = mode.or(edits[0].mode);
    let folders = edits[0].folders;
    Some(Restore { path: path.to_owned(), from, to, mode, folders })
}

impl Restore {
    fn nothing(path: &Path) -> Self {
        Self { path: path.to_owned(), from: None, to: None, mode: None, folders: 0 }
    }

    fn apply(&self, tools: &Tools, log: &Log) -> Result<()> {
        let root = &tools.0.root;
        let path = &self.path;
        match (current(root, path).map(|(hash, _)| hash), &self.to) {
            (Err(error), _) if error.is_transient() => Err(error),
            (Ok(now), to) if now == *to => Ok(()),
            (Ok(now), Some(to)) if now == self.from => {
                let content = log.content(to)?;
                let staged =
                    tools.0.processes.stage(&Holder::unattached(), &root.path().join(path))?;
                let losses = root.replace(path, &staged.name, &content).cannot("restore", path)?;
                if let Some(losses) = losses.sentence() {
                    tracing::warn!("{} was restored. {losses}", path.display());
                }
                Ok(())
            }
            (Ok(now), None) if now == self.from => {
                root.remove(path, self.folders).cannot("remove", path)
            }
            _ => {
                tracing::warn!(path = %path.display(), "changed during a rewind, and left as it is");
                Ok(())
            }
        }
    }
}

/// Carries out the workspace's plan, if it has one. The caller holds the workspace lock.
pub(super) fn finish(tools: &Tools) -> Result<()> {
    let path = plan_path(tools);
    if !path.exists() {
        return Ok(());
    }
    // Several writers, who share the workspace lock, may find the plan at once.
    let guard = path.with_extension("lock");
    let _alone =
        open_lock_file(&guard).and_then(FileLock::exclusive).state_cannot("lock", &guard)?;
    let Some(bytes) = state::optional(fs::read(&path)).state_cannot("read", &path)? else {
        return Ok(());
    };
    let plan: Plan =
        serde_json::from_slice(&bytes).map_err(Into::into).state_cannot("read", &path)?;
    let log = Log::of(tools, &plan.incarnation);
    let applied = plan.files.iter().try_for_each(|restore| restore.apply(tools, &log));
    applied
        .and_then(|()| log.undone(plan.edits))
        .map_err(|cause| Error::UnfinishedRewind(Box::new(cause)))?;
    fs::remove_file(&path).and_then(|()| state::sync_parent(&path)).state_cannot("remove", &path)
}

fn exclude_writers(tools: &Tools) -> Result<FileLock, Error> {
    FileLock::try_exclusive(&tools.workspace_state().join("writers.lock"))?.ok_or(Error::Busy)
}
