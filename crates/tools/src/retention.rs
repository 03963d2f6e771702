//! Removing what the state folder keeps for a tree, once no store has a claim to it.
//!
//! A copy of a store has the same trees, with the same incarnations. So each store that keeps
//! anything for a tree leaves a record beside it, and the last of them to delete the tree removes it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, fs, io};

use homing_agent::tool::{Caller, Toolbox};
use homing_domain::TreeId;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result, blocking};
use crate::shared::log_cleanup_faults;
use crate::state::{self, StoreAddress};
use crate::workspace::rewind;
use crate::{Error, Tools};

/// The folder of records, within a tree's.
const RECORDS: &str = "stores";

/// Tells a store from its copies.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoreId {
    /// A path would not do: a store keeps its identity when it is renamed, and a new store that
    /// takes its place must not get it. The time tells apart two folders that had one inode.
    Folder {
        path: String,
        inode: u64,
        created: Option<SystemTime>,
    },
    Database(String),
}

impl StoreId {
    fn of_folder(path: &Path) -> io::Result<Self> {
        let folder = fs::metadata(path)?;
        let path = path.to_string_lossy().into_owned();
        Ok(Self::Folder { path, inode: folder.ino(), created: folder.created().ok() })
    }

    /// The name of its records, which is the same for the same store.
    fn key(&self) -> String {
        match self {
            Self::Folder { path, inode, created } => {
                let created = created.and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok());
                let origin = created.map_or_else(|| path.clone(), |it| it.as_nanos().to_string());
                state::key(&["folder", &inode.to_string(), &origin])
            }
            Self::Database(name) => state::key(&["database", name]),
        }
    }

    /// A folder that has left its place counts as moved, to the store that now has its tree. Of a
    /// database nothing can be known from here.
    fn may_exist(&self) -> bool {
        let Self::Folder { path, .. } = self else { return true };
        match state::optional(Self::of_folder(Path::new(path))) {
            Ok(found) => found.is_some_and(|found| found.key() == self.key()),
            Err(_) => true,
        }
    }
}

impl fmt::Display for StoreId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Folder { path: name, .. } | Self::Database(name)) = self;
        f.write_str(name)
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    store: StoreId,
    tree: TreeId,
    incarnation: String,
}

impl Record {
    fn read(path: &Path) -> Result<Option<Self>> {
        let bytes = state::optional(fs::read(path)).state_cannot("read", path)?;
        let record = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        record.map_err(Into::into).state_cannot("read", path)
    }
}

/// A tree of this store for which the state folder keeps something.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeptTree {
    /// Its id.
    pub tree: TreeId,
    /// Which tree of that id it is.
    pub incarnation: String,
}

fn record_path(tree_folder: &Path, store: &StoreId) -> PathBuf {
    tree_folder.join(RECORDS).join(store.key()).with_extension("json")
}

impl Tools {
    fn store_id(&self) -> Result<Option<StoreId>> {
        match &self.0.store {
            None => Ok(None),
            Some(StoreAddress::Database(name)) => Ok(Some(StoreId::Database(name.clone()))),
            Some(StoreAddress::Folder(path)) => {
                state::optional(StoreId::of_folder(path)).state_cannot("open the store", path)
            }
        }
    }

    /// Records that this store keeps something for the caller's tree. It comes before the thing.
    pub(crate) async fn record_store(&self, caller: &Caller) -> Result<()> {
        let Some(store) = self.store_id()? else { return Ok(()) };
        let path = record_path(&self.0.state.tree(&caller.incarnation), &store);
        if path.exists() {
            return Ok(());
        }
        let tree = TreeId::of(&caller.session);
        let record = Record { store, tree, incarnation: caller.incarnation.clone() };
        blocking(move || {
            let bytes = serde_json::to_vec(&record).map_err(io::Error::from);
            bytes.and_then(|bytes| state::write(&path, &bytes)).state_cannot("write", &path)
        })
        .await
    }

    /// The trees for which this store keeps something. Where the store no longer has one, a crash
    /// came between its deletion and [`Tools::forget`], which should now be called.
    ///
    /// What has no record of its store, as from release 0.1, is never listed.
    pub async fn kept_trees(&self) -> Result<Vec<KeptTree>> {
        let Some(store) = self.store_id()? else { return Ok(Vec::new()) };
        let all = self.0.state.all_trees();
        blocking(move || {
            let mut kept = Vec::new();
            for folder in state::list(&all).state_cannot("list", &all)? {
                if let Some(record) = Record::read(&record_path(&folder, &store))? {
                    kept.push(KeptTree { tree: record.tree, incarnation: record.incarnation });
                }
            }
            Ok(kept)
        })
        .await
    }

    /// Removes what is kept for a deleted tree, unless another store has a claim to it. Branches
    /// stay, and so do worktrees that may hold work, whose paths it gives.
    pub async fn forget(&self, incarnation: &str) -> Result<Vec<PathBuf>> {
        // An unfinished rewind may need the tree's checkpoints.
        if rewind::plan_path(self).exists() {
            self.register_writer().await?;
        }
        self.sweep(incarnation, true).await;
        let tools = self.clone();
        let folder = self.0.state.tree(incarnation);
        blocking(move || tools.yield_to_other_stores(folder)).await?;

        // A copy that has only run programs has left no record.
        log_cleanup_faults(self.0.processes.release_dead(incarnation).await);
        if self.0.processes.is_in_use(incarnation)? {
            return Err(Error::CopyIsRunning);
        }
        self.0.processes.remove_empty_records(incarnation);
        let tools = self.clone();
        let incarnation = incarnation.to_owned();
        blocking(move || tools.remove_state(&incarnation)).await
    }

    /// Withdraws this store's record, and fails, if another store has one too.
    fn yield_to_other_stores(&self, folder: PathBuf) -> Result<()> {
        let own = self.store_id()?.map(|store| record_path(&folder, &store));
        if other_store(&folder, own.as_deref())?.is_none() {
            return Ok(());
        }
        if let Some(own) = &own {
            state::remove_file(own).state_cannot("remove", own)?;
        }
        // Two stores may be deleting the tree at once. Each looks again after it has withdrawn, so
        // at least one of them finds itself the last.
        match other_store(&folder, None)? {
            Some(store) => Err(Error::OtherStore { store: store.to_string(), folder }),
            None => Ok(()),
        }
    }

    fn remove_state(&self, incarnation: &str) -> Result<Vec<PathBuf>> {
        let folder = self.0.state.tree(incarnation);
        for part in state::list(&folder).state_cannot("list", &folder)? {
            match part.is_dir() {
                // The records go last, so that whatever a crash leaves here is found again.
                true if part.ends_with(RECORDS) => {}
                true => state::remove_folder(&part).state_cannot("remove", &part)?,
                false => state::remove_file(&part).state_cannot("remove", &part)?,
            }
        }
        let kept = self.prune_worktrees(incarnation)?;
        state::remove_folder(&folder).state_cannot("remove", &folder)?;
        Ok(kept)
    }
}

/// A store that has a record other than `own` in this tree's folder, and may still exist.
fn other_store(tree_folder: &Path, own: Option<&Path>) -> Result<Option<StoreId>> {
    let records = tree_folder.join(RECORDS);
    for path in state::list(&records).state_cannot("list", &records)? {
        // Anything else is a record that was never finished.
        let is_record = path.extension().is_some_and(|it| it == "json");
        if is_record
            && Some(path.as_path()) != own
            && let Some(record) = Record::read(&path)?
            && record.store.may_exist()
        {
            return Ok(Some(record.store));
        }
    }
    Ok(None)
}
