//! The feed in memory: the fold of the log's batches. It does no I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Bound::{Excluded, Unbounded};

use homing_domain::{Timestamp, TreeId};

use super::batch::{Batch, EntryKind, Item, Seq, Summary, Term, Update, mark};
use super::replay::Found;
use super::selection::{Listing, Topic};

/// How many terms a compacted log remembers. A cursor from an older one is as if the log was lost.
const MAX_TERMS: usize = 4096;

/// A log is compacted when it has this many more updates than twice its trees.
pub(super) const SLACK: usize = 128;

/// Sorts trees as a listing does, the most recently changed first.
pub(crate) type Rank = (Reverse<Timestamp>, TreeId);

/// It holds the trees of every scope, since they share the log, and offers those of one.
#[derive(Default)]
pub(super) struct Index {
    scope: String,
    trees: BTreeMap<TreeId, Known>,
    /// The term of the last batch.
    pub(super) term: Term,
    pub(super) last: Seq,
    /// The last place that each term gave out or saw.
    pub(super) terms: BTreeMap<Term, Seq>,
    /// How many batches and updates the log holds.
    pub(super) records: usize,
    offered: Offered,
}

struct Known {
    summary: Summary,
    /// In order of place.
    items: Vec<(Seq, Item)>,
}

/// The scope's entries and trees, in each order in which they are asked for.
#[derive(Default)]
struct Offered {
    entries: BTreeMap<Seq, TreeId>,
    outcomes: BTreeMap<Seq, TreeId>,
    requests: BTreeMap<Seq, TreeId>,
    recent: BTreeSet<Rank>,
    needing_person: BTreeSet<Rank>,
    due: BTreeSet<(Timestamp, TreeId)>,
    unfinished: usize,
}

impl Offered {
    fn add_tree(&mut self, tree: &TreeId, summary: &Summary) {
        let rank = (Reverse(summary.changed), tree.clone());
        if summary.needs_person {
            self.needing_person.insert(rank.clone());
        }
        self.recent.insert(rank);
        if let Some(due) = summary.due {
            self.due.insert((due, tree.clone()));
        }
        self.unfinished += usize::from(summary.finished.is_none());
    }

    fn remove_tree(&mut self, tree: &TreeId, summary: &Summary) {
        let rank = (Reverse(summary.changed), tree.clone());
        self.needing_person.remove(&rank);
        self.recent.remove(&rank);
        if let Some(due) = summary.due {
            self.due.remove(&(due, tree.clone()));
        }
        self.unfinished -= usize::from(summary.finished.is_none());
    }

    fn add_entry(&mut self, tree: &TreeId, seq: Seq, item: &Item) {
        self.entries.insert(seq, tree.clone());
        match item.kind {
            EntryKind::Outcome { .. } => self.outcomes.insert(seq, tree.clone()),
            EntryKind::Request { .. } => self.requests.insert(seq, tree.clone()),
            EntryKind::Pause { .. } => None,
        };
    }

    fn remove_entry(&mut self, seq: Seq) {
        self.entries.remove(&seq);
        self.outcomes.remove(&seq);
        self.requests.remove(&seq);
    }
}

/// An entry with its tree.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub(super) seq: Seq,
    pub(super) tree: &'a TreeId,
    pub(super) summary: &'a Summary,
    pub(super) item: &'a Item,
}

impl Index {
    pub(super) fn new(scope: &str) -> Self {
        Self { scope: scope.to_owned(), ..Self::default() }
    }

    pub(super) fn apply(&mut self, batch: Batch) {
        self.term = batch.term;
        self.last = batch.last;
        self.terms.extend(batch.terms);
        self.terms.insert(batch.term, batch.last);
        self.records += 1 + batch.trees.len();
        for update in batch.trees {
            self.update(update);
        }
    }

    fn update(&mut self, Update { tree, summary, removed, added }: Update) {
        let mut items = Vec::new();
        if let Some(old) = self.trees.remove(&tree) {
            if old.summary.scope == self.scope {
                self.offered.remove_tree(&tree, &old.summary);
            }
            items = old.items;
        }
        for (seq, _) in
            items.extract_if(.., |(seq, _)| summary.is_none() || removed.binary_search(seq).is_ok())
        {
            self.offered.remove_entry(seq);
        }
        let Some(summary) = summary else { return };
        if summary.scope == self.scope {
            self.offered.add_tree(&tree, &summary);
            for (seq, item) in &added {
                self.offered.add_entry(&tree, *seq, item);
            }
        }
        // Most trees have one entry for good, and `extend` would make room for four.
        items.reserve_exact(added.len());
        items.extend(added);
        self.trees.insert(tree, Known { summary, items });
    }

    /// The batch that brings the log up to what was found, where `None` is a tree that is gone.
    pub(super) fn batch_for(&self, term: Term, found: &BTreeMap<TreeId, Option<Found>>) -> Batch {
        let mut trees: Vec<Update> =
            found.iter().filter_map(|(tree, found)| self.compare(tree, found.as_ref())).collect();
        let mut added = Vec::new();
        for update in &mut trees {
            let Some(summary) = &update.summary else { continue };
            for (seq, item) in &mut update.added {
                added.push(((mark(summary.incarnation, item), item.position), seq));
            }
        }
        // The oldest first, so that a log which is rebuilt has nearly the order of the lost one.
        added.sort_by_key(|(order, _)| *order);
        let mut last = self.last;
        for (_, seq) in added {
            last += 1;
            *seq = last;
        }
        for update in &mut trees {
            update.added.sort_unstable_by_key(|(seq, _)| *seq);
        }
        Batch { term, last, terms: Vec::new(), trees }
    }

    /// What differs, if anything does. The added entries have no place yet.
    fn compare(&self, tree: &TreeId, found: Option<&Found>) -> Option<Update> {
        let known = self.trees.get(tree);
        let mut update =
            Update { tree: tree.clone(), summary: None, removed: Vec::new(), added: Vec::new() };
        let Some(Found { summary, items }) = found else { return known.map(|_| update) };
        let mut new: HashSet<&Item> = items.iter().collect();
        if let Some(known) = known {
            let is_same_tree = known.summary.incarnation == summary.incarnation;
            for (seq, item) in &known.items {
                if !(is_same_tree && new.remove(item)) {
                    update.removed.push(*seq);
                }
            }
            if known.summary == *summary && update.removed.is_empty() && new.is_empty() {
                return None;
            }
        }
        let added = items.iter().filter(|item| new.contains(item));
        update.added = added.map(|item| (0, item.clone())).collect();
        update.summary = Some(summary.clone());
        Some(update)
    }

    pub(super) fn is_worth_compacting(&self) -> bool {
        self.records > 2 * self.trees.len() + SLACK
    }

    /// One batch that stands for the whole log.
    pub(super) fn compacted(&self, term: Term) -> Batch {
        let mut terms: Vec<_> = self.terms.iter().map(|(term, last)| (*term, *last)).collect();
        terms.sort_by_key(|&(_, last)| Reverse(last));
        terms.truncate(MAX_TERMS);
        let update = |(tree, known): (&TreeId, &Known)| Update {
            tree: tree.clone(),
            summary: Some(known.summary.clone()),
            removed: Vec::new(),
            added: known.items.clone(),
        };
        Batch { term, last: self.last, terms, trees: self.trees.iter().map(update).collect() }
    }

    /// The trees of every scope.
    pub(super) fn trees(&self) -> impl ExactSizeIterator<Item = &TreeId> {
        self.trees.keys()
    }

    pub(super) fn summary(&self, tree: &TreeId) -> Option<&Summary> {
        self.trees.get(tree).map(|known| &known.summary)
    }

    pub(super) fn entries(&self, topic: Topic, after: Seq) -> impl Iterator<Item = Placed<'_>> {
        let places = match topic {
            Topic::All => &self.offered.entries,
            Topic::Outcomes => &self.offered.outcomes,
            Topic::Requests => &self.offered.requests,
        };
        places.range((Excluded(after), Unbounded)).filter_map(|(&seq, tree)| {
            let Known { summary, items } = self.trees.get(tree)?;
            let at = items.binary_search_by_key(&seq, |(seq, _)| *seq).ok()?;
            Some(Placed { seq, tree, summary, item: &items[at].1 })
        })
    }

    pub(super) fn ranked(
        &self,
        listing: Listing,
        after: Option<Rank>,
    ) -> impl Iterator<Item = &Rank> {
        let ranks = match listing {
            Listing::All => &self.offered.recent,
            Listing::NeedingPerson => &self.offered.needing_person,
        };
        ranks.range((after.map_or(Unbounded, Excluded), Unbounded))
    }

    /// The scope's trees that have had something to run since before `now`.
    pub(super) fn due(&self, now: Timestamp) -> impl Iterator<Item = &TreeId> {
        self.offered.due.iter().take_while(move |(due, _)| *due < now).map(|(_, tree)| tree)
    }

    pub(super) fn unfinished(&self) -> usize {
        self.offered.unfinished
    }
}
