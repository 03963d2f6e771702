//! Finding the journals that have changed, with no help from their owners.
//!
//! Every release appends only to a journal that is [open](crate::file::marks), and opening or
//! closing one changes a name in `active/`. So after one look at every journal, it is enough to
//! watch that folder, and to look at the journals that were open or have been named since.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use homing_domain::TreeId;

use crate::disk::{Change, Watched};
use crate::feed::{ChangedTree, ChangedTrees, Scan, Version};
use crate::file::folder::{ACTIVE, Folder, journal_path};
use crate::file::watch::HINT;
use crate::file::{list, marks};
use crate::{Result, lock};

/// With more trees than this reported and not looked at, one look at every tree stands for them.
const MAX_REPORTED: usize = 65_536;

/// How long a watch may take to report a change before it is replaced.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Tracker {
    /// Without one, each call looks at every tree.
    watch: Option<MarkWatch>,
    /// The journals that were open at the last look, and so can grow unreported.
    open: BTreeSet<TreeId>,
}

impl Tracker {
    pub(super) fn changes(&mut self, folder: &Folder, scan: Scan) -> Result<ChangedTrees> {
        let folder_id = folder.stamp(ACTIVE)?.map(|stamp| stamp.id);
        let watch = self.watch.as_ref().filter(|watch| Some(watch.folder_id) == folder_id);
        let reported = watch.and_then(|watch| watch.take_reported(folder, scan));
        if reported.is_none() {
            folder.check_present()?;
            // It starts before the look, so that whatever the look misses is reported.
            self.watch = folder_id.and_then(|id| MarkWatch::start(folder, id));
        }
        let is_all = scan == Scan::All || reported.is_none();
        let reported = reported.unwrap_or_default();

        let mut trees = reported.clone();
        if is_all {
            self.open = marks::all_open(folder)?;
            trees.extend(list::all(folder)?);
        } else {
            for tree in &reported {
                if marks::is_open(folder, tree)? {
                    self.open.insert(tree.clone());
                } else {
                    self.open.remove(tree);
                }
            }
            trees.extend(self.open.iter().cloned());
        }
        let changed = |tree: TreeId| {
            let version = version(folder, &tree)?;
            Ok(ChangedTree { must_read: reported.contains(&tree), tree, version })
        };
        Ok(ChangedTrees { trees: trees.into_iter().map(changed).collect::<Result<_>>()?, is_all })
    }
}

pub(super) fn version(folder: &Folder, tree: &TreeId) -> Result<Option<Version>> {
    let stamp = folder.stamp(&journal_path(tree))?.filter(|stamp| stamp.len > 0);
    Ok(stamp.map(|stamp| [stamp.len, stamp.modified.as_nanos() as u64 ^ stamp.id.rotate_left(32)]))
}

/// A watch on the names in `active/`.
struct MarkWatch {
    /// Which folder had that name when the watch began.
    folder_id: u64,
    reports: Arc<Reports>,
    _watcher: Box<dyn Send>,
}

#[derive(Default)]
struct Reports {
    reported: Mutex<Reported>,
    probe_seen: Condvar,
}

#[derive(Default)]
struct Reported {
    trees: BTreeSet<TreeId>,
    is_incomplete: bool,
    /// The name of a file whose report is awaited.
    probe: Option<String>,
}

impl Reports {
    fn add(&self, change: &Change<'_>) {
        let mut reported = lock(&self.reported);
        match *change {
            Change::Created(name) | Change::Renamed(name) | Change::Removed(name)
                if reported.trees.len() < MAX_REPORTED =>
            {
                reported.trees.extend(marks::tree_of(name));
                if reported.probe.take_if(|probe| probe.as_str() == name).is_some() {
                    self.probe_seen.notify_one();
                }
            }
            _ => {
                *reported = Reported { is_incomplete: true, ..Reported::default() };
                self.probe_seen.notify_one();
            }
        }
    }
}

impl MarkWatch {
    fn start(folder: &Folder, folder_id: u64) -> Option<Self> {
        let reports = Arc::<Reports>::default();
        let report = {
            let reports = reports.clone();
            move |change: Change<'_>| reports.add(&change)
        };
        match folder.disk.watch(ACTIVE, Watched::AllNames, Arc::new(report)) {
            Ok(watcher) => Some(Self { folder_id, reports, _watcher: watcher }),
            Err(error) => {
                let place = folder.place(ACTIVE);
                tracing::debug!("cannot watch {place}, so the feed looks at every tree: {error}");
                None
            }
        }
    }

    /// The trees that were reported since the last call. `None` if some may have been missed.
    fn take_reported(&self, folder: &Folder, scan: Scan) -> Option<BTreeSet<TreeId>> {
        if scan != Scan::Quick && !self.catch_up(folder) {
            return None;
        }
        let mut reported = lock(&self.reports.reported);
        (!reported.is_incomplete).then(|| std::mem::take(&mut reported.trees))
    }

    /// Makes a change of its own, and says whether that was reported. Reports come in order, but
    /// on another thread, so without this a caller could miss what it knows to be there:
    ///
    /// 1. A tree finishes, and its caller is told.
    /// 2. The caller asks for the outcomes, and the tree has not been reported yet.
    fn catch_up(&self, folder: &Folder) -> bool {
        let name = format!("feed.{}.{HINT}", folder.unique_name());
        let path = format!("{ACTIVE}/{name}");
        lock(&self.reports.reported).probe = Some(name);
        if folder.create(&path).is_err() {
            return false;
        }
        let reported = lock(&self.reports.reported);
        let is_awaited = |reported: &mut Reported| reported.probe.is_some();
        let waited = self.reports.probe_seen.wait_timeout_while(reported, PATIENCE, is_awaited);
        let is_seen = waited.is_ok_and(|(reported, _)| reported.probe.is_none());
        // One that stays is a leftover for `gc`.
        let _ = folder.remove(&path);
        is_seen
    }
}
