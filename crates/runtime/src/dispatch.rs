//! The background tasks that find trees in need of an owner.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use homing_domain::{Timestamp, Tree, TreeId};
use homing_storage::{Hint, Watch};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::keeper;
use crate::registry::Shared;
use crate::request::Request;
use crate::{Error, ErrorKind, Result, journal};

/// Trees read at once while looking for work.
const INSPECTORS: usize = 4;

/// How often to see whether another process still owns a tree. Its death gives no hint.
const OWNER_POLL: Duration = Duration::from_secs(1);

/// Trees to look at, each once. Those that something points to go before those of a scan.
#[derive(Default)]
struct Unseen {
    order: VecDeque<TreeId>,
    members: HashSet<TreeId>,
    scanned: Vec<TreeId>,
}

impl Unseen {
    fn add(&mut self, tree: TreeId) {
        if self.members.insert(tree.clone()) {
            self.order.push_back(tree);
        }
    }

    fn pop(&mut self) -> Option<TreeId> {
        let Some(tree) = self.order.pop_front() else { return self.scanned.pop() };
        self.members.remove(&tree);
        Some(tree)
    }
}

/// Turns hints, alarms and free capacity into wake-ups, until shutdown.
pub(crate) async fn dispatch(
    shared: Arc<Shared>,
    mut hints: Box<dyn Watch>,
    mut stopping: watch::Receiver<bool>,
) {
    let (mut unseen, mut inspectors) = (Unseen::default(), JoinSet::new());
    let mut rescan = shared.adopt.then(|| shared.clock.now());
    loop {
        let now = shared.clock.now();
        if rescan.is_some_and(|at| at <= now) {
            rescan = scan(&shared, &mut unseen).await;
        }
        while let Some(tree) = shared.registry().pop_alarm(now) {
            unseen.add(tree);
        }
        while inspectors.len() < INSPECTORS
            && let Some(tree) = unseen.pop()
        {
            inspectors.spawn(inspect(shared.clone(), tree));
        }
        let (alarm, backlog) = {
            let mut registry = shared.registry();
            registry.unseen = inspectors.len() + usize::from(rescan.is_some());
            (registry.next_alarm(), registry.has_backlog())
        };
        shared.calm.notify_waiters();
        tokio::select! {
            biased;
            _ = stopping.wait_for(|stopping| *stopping) => break,
            Ok(permit) = shared.capacity.clone().acquire_owned(), if backlog => shared.wake_next(permit),
            hint = hints.next() => match hint {
                Hint::Tree(tree) => {
                    shared.signals.signal(&tree);
                    unseen.add(tree);
                }
                Hint::Rescan => rescan = Some(now),
            },
            Some(_) = inspectors.join_next() => {}
            () = shared.nudge.notified() => {}
            () = shared.clock.sleep_until(alarm.into_iter().chain(rescan).min()) => {}
        }
    }
    inspectors.shutdown().await;
    shared.calm.notify_waiters();
    shared.signals.signal_all();
}

/// Lines up every unfinished tree. Returns when to try again, if the store did not answer.
async fn scan(shared: &Shared, unseen: &mut Unseen) -> Option<Timestamp> {
    match shared.store.unfinished().await {
        Ok(trees) => {
            unseen.scanned = trees;
            unseen.scanned.reverse();
            None
        }
        Err(error) => {
            tracing::warn!("cannot look for unfinished trees, and will try again: {error}");
            Some(shared.clock.now().after(OWNER_POLL))
        }
    }
}

async fn inspect(shared: Arc<Shared>, id: TreeId) {
    if !shared.send_if_kept(&id, Request::Look)
        && let Err(error) = look(&shared, &id).await
    {
        keeper::report(&shared, &id, &error);
    }
}

/// Reads a tree without taking it, so that one which is idle, or someone else's, costs no lock.
pub(crate) async fn look(shared: &Shared, id: &TreeId) -> Result<()> {
    if !shared.stays_for(id) {
        return Ok(());
    }
    let standing = shared.store.standing(id).await?;
    let is_over = standing.finished && shared.registry().alarm(id).is_none();
    if standing.owned || standing.elsewhere || is_over {
        return follow(shared, id).await;
    }
    // Taking it would fail as before, and a remote store would hint at that.
    let is_damaged = |error: &Error| error.kind() != ErrorKind::Unavailable;
    if shared.store.is_remote() && shared.registry().fault(id).is_some_and(is_damaged) {
        return Ok(());
    }
    shared.registry().followed.remove(id);
    let mut tree = Tree::new(id.clone());
    if let Some(mut reader) = shared.store.read(id).await? {
        journal::catch_up(&mut tree, &mut *reader).await?;
    }
    if is_foreign(shared, &tree) {
        shared.registry().clear_fault(id);
        return Ok(());
    }
    let timer = tree.agenda.next_timer().map(|(at, _)| at);
    let due = tree.agenda.has_work() || timer.is_some_and(|at| at <= shared.clock.now());
    // Taking a finished or empty tree clears the mark that a crash left on it.
    let leftover = tree.root().is_none() || tree.is_finished() || tree.agenda.holds_resources();
    // Only taking the tree clears a fault, or an alarm that it no longer needs.
    let outdated = {
        let mut registry = shared.registry();
        if !due {
            registry.doubt_backlog(id);
        }
        registry.fault(id).is_some() || (timer.is_none() && registry.alarm(id).is_some())
    };
    if due || leftover || outdated || shared.store.has_mail(id).await? {
        shared.enqueue(id, due);
    } else if let Some(at) = timer {
        shared.look_by(id, at);
    }
    Ok(())
}

fn is_foreign(shared: &Shared, tree: &Tree) -> bool {
    tree.root().is_some() && tree.scope != shared.scope
}

/// Looks again in a while at a tree that another process has, unless it is not this one's to run
/// or the store will say when it needs an owner.
pub(crate) async fn follow(shared: &Shared, id: &TreeId) -> Result<()> {
    let known = {
        let mut registry = shared.registry();
        registry.clear_fault(id);
        registry.doubt_backlog(id);
        registry.followed.contains(id)
    };
    if !shared.stays_for(id) || shared.store.is_remote() {
        return Ok(());
    }
    if !known && let Some(mut reader) = shared.store.read(id).await? {
        // The first commit has the scope.
        let mut tree = Tree::new(id.clone());
        if let Some(first) = reader.next().await?.unwrap_or_default().first() {
            journal::fold(&mut tree, first, |_, _| {})?;
        }
        if is_foreign(shared, &tree) {
            return Ok(());
        }
        shared.registry().followed.insert(id.clone());
    }
    shared.look_by(id, shared.clock.now().after(OWNER_POLL));
    Ok(())
}
