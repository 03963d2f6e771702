//! Where each call of a turn stands, and the host's requests that wait for one.

use std::collections::{BTreeMap, BTreeSet};

use homing_runtime::RequestKind;

use super::wire::{Call, Finished};
use crate::runner::hosted::ReplyTo;

/// What the host wants for a call. If the call has a result, or gets one, that is the reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wish {
    /// The result of one of Homing's own tools.
    Use,
    /// Permission to run one of the framework's tools.
    Start,
    /// An approval or a result from outside, which the framework asks for.
    Decision,
}

pub(super) struct Waiter {
    pub(super) call: Call,
    pub(super) wish: Wish,
    pub(super) reply_to: ReplyTo,
}

/// What the host has said of the turn's calls.
#[derive(Default)]
pub(super) struct Calls {
    pub(super) waiting: BTreeMap<String, Waiter>,
    /// The tools that are running in the host.
    pub(super) running: BTreeSet<String>,
    /// Calls whose tool stopped short to ask for something. Their start may be on record.
    pub(super) deferred: BTreeMap<String, RequestKind>,
    finished: Vec<Finished>,
}

impl Calls {
    pub(super) fn wait(&mut self, call: Call, wish: Wish, reply_to: ReplyTo) {
        self.waiting.insert(call.id.clone(), Waiter { call, wish, reply_to });
    }

    pub(super) fn defer(&mut self, call: Call) {
        self.running.remove(&call.id);
        self.deferred.insert(call.id, call.needs.unwrap_or(RequestKind::Approval));
    }

    pub(super) fn finish(&mut self, finished: Finished) {
        for result in &finished.results {
            self.running.remove(&result.call);
        }
        self.finished.push(finished);
    }

    pub(super) fn take_finished(&mut self) -> Vec<Finished> {
        std::mem::take(&mut self.finished)
    }
}
