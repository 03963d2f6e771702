//! The rules: each file turns one kind of command into events.

mod activation;
mod command;
mod finish;
mod message;
mod resume;
mod review;
mod run;
mod spawn;
mod timer;
mod turn;
mod wait;

use std::collections::VecDeque;

pub use activation::ActivationRouter;
pub use message::Recipient;
pub use run::Exit;
pub use spawn::Origin;
pub use wait::Waited;

use crate::refusal::refuse;
use crate::{Broken, Event, Key, Limits, MAX_TEXT, Refusal, RunId, Timestamp, Tree};

/// Decides one commit.
///
/// Each event is applied as it is decided, so a later command sees an earlier one. A refused
/// command leaves no event. If the events cannot be committed, the tree must be thrown away.
#[derive(Debug)]
pub struct Decider<'a> {
    tree: &'a mut Tree,
    limits: &'a Limits,
    now: Timestamp,
    events: Vec<Event>,
    /// Sessions changed since they were last settled.
    touched: VecDeque<Key>,
    broken: Option<Broken>,
}

impl<'a> Decider<'a> {
    /// Begins a commit at `now`.
    pub fn new(tree: &'a mut Tree, limits: &'a Limits, now: Timestamp) -> Self {
        Self { tree, limits, now, events: Vec::new(), touched: VecDeque::new(), broken: None }
    }

    /// The state, with everything decided so far.
    pub fn tree(&self) -> &Tree {
        self.tree
    }

    /// Draws every consequence of the commands so far: runs end, outcomes go home and successors
    /// are reserved. Call it after each command, and never within one step of a run.
    pub fn settle(&mut self) {
        while self.broken.is_none() {
            match self.touched.pop_front() {
                Some(key) => self.route(key),
                None if self.release_unanswerable() => {}
                None => break,
            }
        }
    }

    /// The events to commit, all or none.
    pub fn finish(mut self) -> Result<Vec<Event>, Broken> {
        self.settle();
        self.broken.map_or(Ok(self.events), Err)
    }

    fn emit(&mut self, event: Event) {
        if let Err(broken) = self.tree.apply(self.now, &event) {
            self.broken.get_or_insert(broken);
        }
        if let Some(key) = event.session()
            && self.touched.back() != Some(&key)
        {
            self.touched.push_back(key);
        }
        self.events.push(event);
    }

    /// The session of a run that may still act.
    fn current(&self, run: RunId) -> Result<Key, Refusal> {
        if !self.tree.is_current(run) {
            refuse!(Stale, "this run is over");
        }
        Ok(run.session)
    }
}

fn check_text(what: &str, text: &str) -> Result<(), Refusal> {
    if text.len() > MAX_TEXT {
        let (len, mib) = (text.len(), MAX_TEXT >> 20);
        refuse!(
            Invalid,
            "the {what} has {len} bytes, over the limit of {mib} MiB; put it in a file and name that"
        );
    }
    if text.trim().is_empty() {
        refuse!(Invalid, "the {what} is empty; say what is wanted");
    }
    Ok(())
}
