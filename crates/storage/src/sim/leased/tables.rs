//! What the database holds. Each method stands for one statement of the PostgreSQL store.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};

use crate::feed::{ChangedTree, MemoryLog, Version};
use crate::format::BATCH;
use crate::{Commit, Listed, Mail, Position, Rest, Standing};

/// What has happened at a database since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LeaseCounts {
    /// Requests that arrived.
    pub calls: u64,
    /// Commits that were stored.
    pub commits: u64,
    /// Of those, the ones whose worker was told that they had failed.
    pub lost_commit_replies: u64,
    /// Trees that were taken after their lease had run out.
    pub takeovers: u64,
    /// Owners that learned from their own clock that they had lost a lease.
    pub leases_lost: u64,
    /// Commits that were refused because the tree had been taken since.
    pub fenced_commits: u64,
}

pub(super) struct Tables {
    trees: BTreeMap<TreeId, Row>,
    lease: Duration,
    now: Timestamp,
    last_number: u64,
    pub(super) checks_epochs: bool,
    pub(super) counts: LeaseCounts,
    pub(super) feed: MemoryLog,
}

#[derive(Default)]
struct Row {
    /// Tells the tree from an earlier one of the same name.
    key: u64,
    /// Grows each time that the tree is taken.
    epoch: u64,
    owner: Option<Owner>,
    unfinished: bool,
    /// When a tree with no owner has work.
    due: Option<Timestamp>,
    host: Option<String>,
    commits: Vec<Commit>,
    mail: Vec<Mail>,
    /// How many of its events the feed covers.
    fed: Position,
}

#[derive(Clone, Copy)]
struct Owner {
    worker: u64,
    expires: Timestamp,
}

/// Names one ownership of one tree.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    pub(super) tree: TreeId,
    pub(super) key: u64,
    epoch: u64,
}

pub(super) enum Taken {
    Leased { claim: Claim, commits: usize, host: Option<String> },
    Busy,
    Missing,
}

/// Why a tree needs a worker. It differs whenever there is a new reason to look at the tree.
#[derive(PartialEq, Eq)]
pub(super) struct Need {
    key: u64,
    epoch: u64,
    expired: Option<Timestamp>,
    is_due: bool,
    last_mail: Option<String>,
}

impl Row {
    fn is_owned(&self, now: Timestamp) -> bool {
        self.owner.is_some_and(|owner| owner.expires >= now)
    }

    fn head(&self) -> Position {
        self.commits.last().map_or(0, |last| last.first + last.events.len() as Position)
    }
}

pub(super) fn is_elsewhere(here: Option<&str>, pin: Option<&str>) -> bool {
    here.zip(pin).is_some_and(|(here, pin)| here != pin)
}

impl Tables {
    pub(super) fn new(lease: Duration) -> Self {
        Self {
            trees: BTreeMap::new(),
            lease,
            now: Timestamp::default(),
            last_number: 0,
            checks_epochs: true,
            counts: LeaseCounts::default(),
            feed: MemoryLog::default(),
        }
    }

    pub(super) fn begin_call(&mut self, callers_time: Timestamp) {
        self.now = self.now.max(callers_time);
        self.counts.calls += 1;
    }

    pub(super) fn unique(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// The claim's row, unless the tree has been given up or taken since. A lease that has run out
    /// still holds until then.
    fn held(&mut self, claim: &Claim) -> Option<&mut Row> {
        let row = self.trees.get_mut(&claim.tree).filter(|row| row.key == claim.key)?;
        let is_current = row.epoch == claim.epoch && row.owner.is_some();
        (is_current || !self.checks_epochs).then_some(row)
    }

    fn committed(&self, tree: &TreeId) -> Option<&Row> {
        self.trees.get(tree).filter(|row| !row.commits.is_empty())
    }

    pub(super) fn take(&mut self, tree: &TreeId, create: bool, worker: u64) -> Taken {
        if !create && !self.trees.contains_key(tree) {
            return Taken::Missing;
        }
        let key = self.unique();
        let row = self.trees.entry(tree.clone()).or_insert_with(|| Row { key, ..Row::default() });
        if row.is_owned(self.now) {
            return Taken::Busy;
        }
        self.counts.takeovers += u64::from(row.owner.is_some());
        row.owner = Some(Owner { worker, expires: self.now.after(self.lease) });
        row.epoch += 1;
        row.due = None;
        let claim = Claim { tree: tree.clone(), key: row.key, epoch: row.epoch };
        Taken::Leased { claim, commits: row.commits.len(), host: row.host.clone() }
    }

    pub(super) fn renew(&mut self, claim: &Claim) -> bool {
        let expires = self.now.after(self.lease);
        let Some(owner) = self.held(claim).and_then(|row| row.owner.as_mut()) else { return false };
        owner.expires = expires;
        true
    }

    /// Stores a commit, which renews the lease too. Only the epoch keeps a former owner out.
    pub(super) fn append(&mut self, claim: &Claim, at: Timestamp, events: &[Bytes]) -> bool {
        let Some(row) = self.held(claim) else {
            self.counts.fenced_commits += 1;
            return false;
        };
        row.commits.push(Commit { first: row.head(), at, events: events.to_vec() });
        row.unfinished = true;
        self.counts.commits += 1;
        self.renew(claim);
        true
    }

    /// Gives a tree up. With no `rest`, it is left as a crash would leave it.
    pub(super) fn release(&mut self, claim: &Claim, rest: Option<Rest>) -> bool {
        let Some(row) = self.held(claim) else { return false };
        if row.commits.is_empty() {
            self.trees.remove(&claim.tree);
            return true;
        }
        row.owner = None;
        row.due = match rest {
            None => row.unfinished.then(Timestamp::default),
            Some(Rest::Runnable) => Some(Timestamp::default()),
            Some(Rest::Idle(deadline)) => deadline,
            Some(Rest::Finished) => None,
        };
        if let Some(rest) = rest {
            row.unfinished = rest != Rest::Finished;
        }
        true
    }

    pub(super) fn delete(&mut self, claim: &Claim) -> bool {
        let may_delete = self.held(claim).is_some_and(|row| row.mail.is_empty());
        may_delete && self.trees.remove(&claim.tree).is_some()
    }

    pub(super) fn pin(&mut self, claim: &Claim, host: &str) -> bool {
        let Some(row) = self.held(claim) else { return false };
        row.host = Some(host.to_owned());
        true
    }

    pub(super) fn post(&mut self, tree: &TreeId, body: Bytes) -> bool {
        let key = self.unique().to_string();
        let Some(row) = self.trees.get_mut(tree).filter(|row| !row.commits.is_empty()) else {
            return false;
        };
        row.mail.push(Mail { key, body });
        true
    }

    pub(super) fn mail(&self, tree: &TreeId) -> &[Mail] {
        self.trees.get(tree).map_or(&[], |row| &row.mail)
    }

    pub(super) fn remove_mail(&mut self, claim: &Claim, keys: &[String]) {
        if let Some(row) = self.held(claim) {
            row.mail.retain(|mail| !keys.contains(&mail.key));
        }
    }

    pub(super) fn key(&self, tree: &TreeId) -> Option<u64> {
        self.committed(tree).map(|row| row.key)
    }

    /// A batch of commits, from the one with this index. `None` if the tree is gone.
    pub(super) fn commits(&self, tree: &TreeId, key: u64, from: usize) -> Option<Vec<Commit>> {
        let row = self.trees.get(tree).filter(|row| row.key == key)?;
        let mut batch = Vec::new();
        let mut size = 0;
        for commit in row.commits.iter().skip(from) {
            size += commit.events.iter().map(Bytes::len).sum::<usize>();
            if size > BATCH && !batch.is_empty() {
                break;
            }
            batch.push(commit.clone());
        }
        Some(batch)
    }

    pub(super) fn standing(&self, tree: &TreeId, here: Option<&str>) -> Standing {
        let Some(row) = self.trees.get(tree) else { return Standing::default() };
        Standing {
            owned: row.is_owned(self.now),
            finished: row.owner.is_none() && !row.unfinished && row.mail.is_empty(),
            host: row.host.clone(),
            elsewhere: is_elsewhere(here, row.host.as_deref()),
        }
    }

    pub(super) fn unfinished(&self) -> Vec<TreeId> {
        let rows = self.trees.iter().filter(|(_, row)| row.unfinished || !row.mail.is_empty());
        rows.map(|(tree, _)| tree.clone()).collect()
    }

    pub(super) fn list(&self, after: Option<&Listed>, limit: usize) -> Vec<Listed> {
        let listed = |(tree, row): (&TreeId, &Row)| {
            Some(Listed { tree: tree.clone(), changed: row.commits.last()?.at })
        };
        let mut rows: Vec<Listed> = self.trees.iter().filter_map(listed).collect();
        rows.retain(|row| after.is_none_or(|after| row.rank() > after.rank()));
        rows.sort_unstable_by(|a, b| a.rank().cmp(&b.rank()));
        rows.truncate(limit);
        rows
    }

    pub(super) fn version(&self, tree: &TreeId) -> Option<Version> {
        self.committed(tree).map(|row| [row.key, row.head()])
    }

    pub(super) fn changes(&self, all: bool) -> Vec<ChangedTree> {
        let rows = self.trees.iter().filter(|(_, row)| row.head() > if all { 0 } else { row.fed });
        rows.map(|(tree, row)| ChangedTree::at(tree.clone(), [row.key, row.head()])).collect()
    }

    pub(super) fn confirm(&mut self, trees: &[ChangedTree]) {
        for ChangedTree { tree, version, .. } in trees {
            if let Some((row, [key, head])) = self.trees.get_mut(tree).zip(*version)
                && row.key == key
            {
                row.fed = head;
            }
        }
    }

    /// Expired leases, due deadlines, and mail that no other worker will see to.
    pub(super) fn needs(&self, worker: u64, here: Option<&str>) -> BTreeMap<TreeId, Need> {
        let mut needs = BTreeMap::new();
        for (tree, row) in &self.trees {
            let expired = row.owner.map(|owner| owner.expires).filter(|at| *at < self.now);
            let is_due = row.due.is_some_and(|due| due <= self.now);
            let last_mail = row.mail.last().map(|mail| mail.key.clone());
            let has_mail = last_mail.is_some() && row.owner.is_none_or(|o| o.worker == worker);
            if (expired.is_some() || is_due || has_mail) && !is_elsewhere(here, row.host.as_deref())
            {
                let need = Need { key: row.key, epoch: row.epoch, expired, is_due, last_mail };
                needs.insert(tree.clone(), need);
            }
        }
        needs
    }

    pub(super) fn has_leases(&self, worker: u64) -> bool {
        self.trees.values().any(|row| row.owner.is_some_and(|owner| owner.worker == worker))
    }
}
