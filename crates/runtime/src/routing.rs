//! Handing a request to a tree's keeper, which is started if there is none.

use std::sync::Arc;

use homing_domain::TreeId;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::keeper;
use crate::request::{Capacity, Request};
use crate::scheduler::Turn;
use crate::shared::{LiveScheduler, Shared};

impl Shared {
    /// Hands a request to the tree's keeper, starting one if there is none.
    pub(crate) fn send(self: &Arc<Self>, tree: &TreeId, request: Request) {
        if let Some(keeper) = self.schedule(|scheduler| self.route(scheduler, tree, request)) {
            tokio::spawn(keeper);
        }
    }

    /// Gives `permit` to the tree that has waited longest. It leaves the queue and gets a keeper
    /// under one lock, so the process does not look idle in between.
    pub(crate) fn give_turn(self: &Arc<Self>, permit: OwnedSemaphorePermit) {
        let given = self.schedule(|scheduler| {
            let Turn { tree, check_first } = scheduler.next_turn()?;
            let wake = Request::Wake(Some(Capacity { permit, check_first }));
            let keeper = self.route(scheduler, &tree, wake);
            Some((tree, keeper))
        });
        let Some((tree, keeper)) = given else { return };
        if let Some(keeper) = keeper {
            tokio::spawn(keeper);
        }
        self.signals.signal(&tree);
    }

    /// Queues a request for the tree's keeper. Returns the keeper if it is new, to be spawned once
    /// the lock is free. At shutdown the request is dropped, which is how its sender is told.
    fn route(
        self: &Arc<Self>,
        scheduler: &mut LiveScheduler,
        tree: &TreeId,
        request: Request,
    ) -> Option<impl Future<Output = ()> + use<>> {
        if let Some(keeper) = scheduler.keeper(tree) {
            let _ = keeper.send(request);
            return None;
        }
        let (sender, requests) = mpsc::unbounded_channel();
        let _ = sender.send(request);
        if !scheduler.add_keeper(tree, sender) {
            return None;
        }
        Some(keeper::keep(self.clone(), tree.clone(), requests, self.stopping.subscribe()))
    }
}
