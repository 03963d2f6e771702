//! The owner's side of each [`Hold`](crate::Hold), and the live runs that listen for mail.

use std::collections::HashMap;

use homing_domain::{Key, RunId, Tree};
use tokio::sync::oneshot;

use crate::any_runner::History;

struct Held {
    /// Dropping it tells the runner that the hold is lost.
    alive: oneshot::Sender<()>,
    /// The session's history, while it has no run.
    history: Option<History>,
}

#[derive(Default)]
pub(super) struct Holds {
    held: HashMap<Key, Held>,
    /// By session, each with the number of its run.
    listeners: HashMap<Key, (u32, oneshot::Sender<()>)>,
}

impl Holds {
    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub(super) fn has(&self, session: Key) -> bool {
        self.held.contains_key(&session)
    }

    pub(super) fn add(&mut self, session: Key, alive: oneshot::Sender<()>) {
        let history = self.take_history(session);
        self.held.insert(session, Held { alive, history });
    }

    pub(super) fn keep_history(&mut self, session: Key, history: History) {
        if let Some(held) = self.held.get_mut(&session) {
            held.history = Some(history);
        }
    }

    pub(super) fn take_history(&mut self, session: Key) -> Option<History> {
        self.held.get_mut(&session)?.history.take()
    }

    /// Ends the holds that were dropped or whose assignment is over, and returns the sessions
    /// whose history went with them.
    pub(super) fn drop_ended(&mut self, tree: &Tree) -> Vec<Key> {
        let ended = self.held.extract_if(|key, held| {
            held.alive.is_closed() || tree[*key].is_stopping() || tree[*key].ending().is_some()
        });
        ended.filter(|(_, held)| held.history.is_some()).map(|(key, _)| key).collect()
    }

    pub(super) fn listen(&mut self, run: RunId, reply: oneshot::Sender<()>) {
        self.listeners.insert(run.session, (run.number, reply));
    }

    pub(super) fn notify_listeners(&mut self, tree: &Tree) {
        let due = self.listeners.extract_if(|key, (run, reply)| {
            reply.is_closed() || tree[*key].inbox.open_to(*run).next().is_some()
        });
        for (_, (_, reply)) in due {
            let _ = reply.send(());
        }
    }
}
