//! What limits the runs of one process: slots, and claims on paths.

use std::path::{Component, Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use homing_domain::{Decider, Limits};
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

use crate::changes::Changes;
use crate::lock;

/// Far above any real need, and within what a semaphore can count on every platform.
const MOST_SLOTS: u32 = 1 << 24;

type Paths = Arc<[PathBuf]>;

/// The process's run slots and write claims.
pub(crate) struct Slots {
    semaphore: Arc<Semaphore>,
    total: u32,
    max_writers: usize,
    claims: Arc<Claims>,
}

#[derive(Default)]
struct Claims {
    held: Mutex<Vec<Paths>>,
    releases: Changes,
}

/// A run's slot and claim, given back on drop.
pub(crate) struct Slot {
    permit: OwnedSemaphorePermit,
    _claim: Option<Claim>,
}

struct Claim {
    paths: Paths,
    claims: Arc<Claims>,
}

/// Why a run cannot start now.
pub(crate) enum Blocked {
    /// No slot is free, so no other run of the tree can start either.
    Slot,
    /// It cannot claim its paths. Other runs may start.
    Claim(Conflict),
}

/// Why a claim was refused. It names the outer of two overlapping paths, so that however many runs
/// one claim holds up, they share a few conflicts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Conflict {
    /// `max_writers` claims are held.
    TooManyWriters,
    /// It asks for this path, which overlaps a claim.
    Overlaps(PathBuf),
    /// It asks for a path inside this one, which a claim covers.
    Inside(PathBuf),
}

type Acquire = Pin<Box<dyn Future<Output = Result<OwnedSemaphorePermit, AcquireError>> + Send>>;

/// One tree's place in the line for slots. Trees are served in turn, so a wide one starves nobody.
pub(crate) struct Ticket {
    line: Option<(u32, Acquire)>,
    granted: Option<OwnedSemaphorePermit>,
    claims: Arc<Claims>,
    /// How many claims had been released when the latest round began.
    releases_seen: u64,
    /// Whether a run is waiting for a claim to be released.
    pub(crate) wants_claim: bool,
}

impl Slots {
    pub(crate) fn new(limits: &Limits) -> Self {
        let total = limits.max_running.clamp(1, MOST_SLOTS);
        Self {
            semaphore: Arc::new(Semaphore::new(total as usize)),
            total,
            max_writers: limits.max_writers.max(1) as usize,
            claims: Arc::default(),
        }
    }

    /// How many more of the tree's runs could start now.
    pub(crate) fn free_for(&self, decider: &Decider<'_>) -> usize {
        let free = self.semaphore.available_permits();
        self.room_in_tree(decider).map_or(free, |room| room.min(free))
    }

    /// How many more runs the tree's own `max_running` allows, if that is below the process's.
    pub(crate) fn room_in_tree(&self, decider: &Decider<'_>) -> Option<usize> {
        let most = decider.limits().max_running.max(1);
        let running = decider.tree().agenda.running();
        (most < self.total).then(|| most.saturating_sub(running) as usize)
    }

    pub(crate) fn ticket(&self) -> Ticket {
        Ticket {
            line: None,
            granted: None,
            claims: self.claims.clone(),
            releases_seen: 0,
            wants_claim: false,
        }
    }

    /// Takes a slot, or every slot for a run that must be `alone`. If it cannot, the ticket
    /// resolves when it is worth trying again.
    pub(crate) fn take(
        &self,
        ticket: &mut Ticket,
        paths: &[PathBuf],
        alone: bool,
    ) -> Result<Slot, Blocked> {
        if !paths.is_empty() {
            self.check(&lock(&self.claims.held), paths).map_err(Blocked::Claim)?;
        }
        let count = if alone { self.total } else { 1 };
        let permit = ticket.permit(&self.semaphore, count).ok_or(Blocked::Slot)?;
        let claim = if paths.is_empty() { None } else { Some(self.claim(paths)?) };
        Ok(Slot { permit, _claim: claim })
    }

    /// Whether a run that met this conflict would still be refused.
    pub(crate) fn still_has(&self, conflict: &Conflict) -> bool {
        let held = lock(&self.claims.held);
        if held.len() >= self.max_writers {
            return true;
        }
        let mut taken = held.iter().flat_map(|claim| claim.iter());
        match conflict {
            Conflict::TooManyWriters => false,
            Conflict::Overlaps(path) => taken.any(|it| overlap(it, path)),
            Conflict::Inside(path) => taken.any(|it| overlap(it, path) && depth(it) <= depth(path)),
        }
    }

    /// It checks again, since another tree may have claimed the paths while the slot was got.
    fn claim(&self, paths: &[PathBuf]) -> Result<Claim, Blocked> {
        let mut held = lock(&self.claims.held);
        self.check(&held, paths).map_err(Blocked::Claim)?;
        let paths = Paths::from(paths);
        held.push(paths.clone());
        Ok(Claim { paths, claims: self.claims.clone() })
    }

    fn check(&self, held: &[Paths], paths: &[PathBuf]) -> Result<(), Conflict> {
        if held.len() >= self.max_writers {
            return Err(Conflict::TooManyWriters);
        }
        for taken in held.iter().flat_map(|claim| claim.iter()) {
            let Some(wanted) = paths.iter().find(|path| overlap(taken, path)) else { continue };
            if depth(taken) < depth(wanted) {
                return Err(Conflict::Inside(taken.clone()));
            }
            return Err(Conflict::Overlaps(wanted.clone()));
        }
        Ok(())
    }
}

fn parts(path: &Path) -> impl Iterator<Item = Component<'_>> {
    path.components().filter(|part| *part != Component::CurDir)
}

fn depth(path: &Path) -> usize {
    parts(path).count()
}

/// Whether one path is, or lies inside, the other.
fn overlap(a: &Path, b: &Path) -> bool {
    parts(a).zip(parts(b)).all(|(a, b)| a == b)
}

impl Slot {
    /// Lets other runs start again beside one that was alone.
    pub(crate) fn share(&mut self) {
        drop(self.permit.split(self.permit.num_permits() - 1));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.claims.held).retain(|paths| !Arc::ptr_eq(paths, &self.paths));
        self.claims.releases.notify();
    }
}

impl Ticket {
    fn permit(&mut self, semaphore: &Arc<Semaphore>, count: u32) -> Option<OwnedSemaphorePermit> {
        if let Some(permit) = self.granted.take().filter(|p| p.num_permits() == count as usize) {
            return Some(permit);
        }
        self.line.take_if(|(wanted, _)| *wanted != count);
        if self.line.is_none()
            && let Ok(permit) = semaphore.clone().try_acquire_many_owned(count)
        {
            return Some(permit);
        }
        // A slot that this tree just gave back may already be waiting at the head of the line.
        let (_, acquire) = self.line.get_or_insert_with(|| {
            (
                count,
                Box::pin(tokio::task::unconstrained(semaphore.clone().acquire_many_owned(count))),
            )
        });
        let Poll::Ready(permit) = acquire.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        else {
            return None;
        };
        self.line = None;
        permit.ok()
    }

    /// Begins a round of [`Slots::take`].
    pub(crate) fn begin(&mut self) {
        self.releases_seen = self.claims.releases.count();
        self.wants_claim = false;
    }

    /// Leaves the line, because no run is waiting for a slot.
    pub(crate) fn leave(&mut self) {
        self.line = None;
        self.granted = None;
    }

    /// Resolves when a blocked run may be able to start. Cancel safe.
    pub(crate) async fn ready(&mut self) {
        let slot = async {
            let Some((_, acquire)) = &mut self.line else { return std::future::pending().await };
            self.granted = acquire.await.ok();
            self.line = None;
        };
        tokio::select! {
            biased;
            () = slot => {}
            () = self.claims.releases.after(self.releases_seen), if self.wants_claim => {
                self.releases_seen = self.claims.releases.count();
            }
        }
    }
}
