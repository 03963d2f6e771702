//! Hints between handles. Each is a change to the names in `mail/`, so one watch covers a store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use homing_domain::TreeId;
use tokio::time::Instant;

use super::folder::{Folder, MAIL};
use super::mail::DRAFT;
use crate::disk::{Change, Stamp, Watched};
use crate::hints::Hints;
use crate::{Hint, Watch};

/// How the name of a hint file ends. It is made and removed only for watchers to notice.
pub(super) const HINT: &str = "bell";
const POLL: Duration = Duration::from_millis(500);
/// For how many polls a change counts. File times can be as coarse as two seconds.
const ECHOES: u8 = 5;

#[derive(Clone, Copy)]
pub(super) enum Audience {
    All,
    Others,
}

/// Hints at a tree. A failure is not the caller's: the tree is marked, so any rescan finds it.
pub(super) fn notify(folder: &Folder, tree: &TreeId, audience: Audience) {
    let path = match audience {
        Audience::All => format!("{MAIL}/{tree}.all.{HINT}"),
        Audience::Others => format!("{MAIL}/{tree}.{:x}.{HINT}", folder.handle),
    };
    // One left by a crash would keep this one from being made.
    let made = folder.remove(&path).and_then(|()| folder.touch(&path, tree));
    if let Err(error) = made.and_then(|()| folder.remove(&path)) {
        tracing::debug!(%error, "other processes may be slow to notice this tree");
    }
}

pub(super) fn start(folder: &Folder) -> Box<dyn Watch> {
    let hints = Arc::<Hints>::default();
    let broken = Arc::<AtomicBool>::default();
    let report = {
        let hints = hints.clone();
        let broken = broken.clone();
        let own = format!("{:x}", folder.handle);
        move |change: Change<'_>| {
            broken.fetch_or(matches!(change, Change::Broken), Ordering::Relaxed);
            if let Some(hint) = hint_for(&change, &own) {
                hints.push(hint);
            }
        }
    };
    let watcher =
        folder.disk.watch(MAIL, Watched::NewNames, Arc::new(report)).inspect_err(|error| {
            tracing::info!("cannot watch {}, so it will be polled: {error}", folder.place(MAIL));
            broken.store(true, Ordering::Relaxed);
        });
    Box::new(FolderWatch {
        folder: folder.clone(),
        hints,
        broken,
        _watcher: watcher.ok(),
        due: None,
        seen: None,
        echoes: ECHOES,
    })
}

fn hint_for(change: &Change<'_>, own: &str) -> Option<Hint> {
    let (name, ending) = match change {
        Change::Created(name) => (name, HINT),
        Change::Renamed(name) => (name, DRAFT),
        Change::Removed(_) => return None,
        Change::Overflowed | Change::Broken => return Some(Hint::Rescan),
    };
    let (tree, rest) = name.split_once('.')?;
    rest.split_once('.').filter(|&(from, kind)| kind == ending && from != own)?;
    tree.parse().ok().map(Hint::Tree)
}

struct FolderWatch {
    folder: Folder,
    hints: Arc<Hints>,
    broken: Arc<AtomicBool>,
    _watcher: Option<Box<dyn Send>>,
    due: Option<Instant>,
    seen: Option<Stamp>,
    echoes: u8,
}

impl FolderWatch {
    /// Waits one period, and says whether `mail/` may have changed. Cancel safe.
    async fn poll(&mut self) -> bool {
        tokio::time::sleep_until(*self.due.get_or_insert_with(|| Instant::now() + POLL)).await;
        let stamp = self.folder.run(|folder| folder.stamp(MAIL)).await;
        self.due = None;
        match stamp {
            Ok(stamp) if stamp == self.seen => self.echoes = self.echoes.saturating_sub(1),
            stamp => (self.seen, self.echoes) = (stamp.ok().flatten(), ECHOES),
        }
        self.echoes > 0
    }
}

#[async_trait]
impl Watch for FolderWatch {
    async fn next(&mut self) -> Hint {
        if !self.broken.load(Ordering::Relaxed) {
            return self.hints.next().await;
        }
        while !self.poll().await {}
        Hint::Rescan
    }
}
