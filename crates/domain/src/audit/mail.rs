//! The audit's view of one inbox, and of the wait that holds some of it back.

use std::collections::{BTreeMap, BTreeSet};

use super::promise::{Kept, Promise};
use crate::{Key, Status, Until};

#[derive(Clone, Debug, Default)]
pub(super) struct Mail {
    delivered: u64,
    /// Each pending envelope's fence and, for an outcome, its child.
    pending: BTreeMap<u64, (Option<u32>, Option<Key>)>,
    /// How many outcomes are pending from each child.
    outcomes: BTreeMap<Key, usize>,
    /// How many pending envelopes the wait lets through.
    pub(super) waking: usize,
    pub(super) wait: Option<Awaited>,
}

/// A wait. The default is one for a reply, which names no child and holds nothing back.
#[derive(Clone, Debug, Default)]
pub(super) struct Awaited {
    named: BTreeSet<Key>,
    working: BTreeSet<Key>,
    until: Until,
    pub(super) timed: bool,
    /// Whether its children have done what it waits for.
    pub(super) met: bool,
}

impl Awaited {
    /// A wait on these children, each with its status if it has ended.
    pub(super) fn new(children: Vec<(Key, Option<Status>)>, until: Until, timed: bool) -> Self {
        let named: BTreeSet<Key> = children.iter().map(|(child, _)| *child).collect();
        let mut wait = Self { working: named.clone(), met: named.is_empty(), named, until, timed };
        for (child, status) in children {
            status.into_iter().for_each(|status| wait.ended(child, status));
        }
        wait
    }

    fn ended(&mut self, child: Key, status: Status) {
        let enough = match self.until {
            Until::All => false,
            Until::Any => true,
            Until::FirstError => status != Status::Completed,
        };
        self.met |= self.working.remove(&child) && (enough || self.working.is_empty());
    }
}

impl Mail {
    pub(super) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub(super) fn wait_for(&mut self, wait: Awaited) {
        let held: usize = wait.named.iter().filter_map(|child| self.outcomes.get(child)).sum();
        self.waking = self.pending.len() - held;
        self.wait = Some(wait);
    }

    pub(super) fn stop_waiting(&mut self) {
        self.waking = self.pending.len();
        self.wait = None;
    }

    fn wakes(&self, child: Option<Key>) -> bool {
        self.wait.as_ref().zip(child).is_none_or(|(wait, child)| !wait.named.contains(&child))
    }

    pub(super) fn deliver(
        &mut self,
        seq: u64,
        outcome: Option<(Key, Status)>,
        fence: Option<u32>,
    ) -> Kept {
        self.delivered += 1;
        Promise::ExactlyOnce.needs(seq == self.delivered, "a sequence number repeats or skips")?;
        let child = outcome.map(|(child, _)| child);
        self.pending.insert(seq, (fence, child));
        self.waking += usize::from(self.wakes(child));
        if let Some((child, status)) = outcome {
            *self.outcomes.entry(child).or_default() += 1;
            self.wait.iter_mut().for_each(|wait| wait.ended(child, status));
        }
        Ok(())
    }

    pub(super) fn admit(&mut self, seq: u64, run: Option<u32>) -> Kept {
        let Some((fence, child)) = self.pending.remove(&seq) else {
            return Err((Promise::ExactlyOnce, "an envelope is admitted twice, or undelivered"));
        };
        let allowed = fence.is_none() || fence != run;
        Promise::ExactlyOnce.needs(allowed, "a run admits an outcome that is fenced to it")?;
        self.waking -= usize::from(self.wakes(child));
        if let Some(count) = child.and_then(|child| self.outcomes.get_mut(&child)) {
            *count -= 1;
        }
        Ok(())
    }
}
