//! The rules: each file turns one kind of command into events.

mod activation;
mod command;
mod finish;
mod limits;
mod message;
mod park;
mod resume;
mod review;
mod run;
mod spawn;
mod timer;
mod turn;
mod wait;

use std::collections::VecDeque;

pub use activation::ActivationRouter;
pub use limits::DeriveLimits;
pub use message::Recipient;
pub use run::Exit;
pub use spawn::Origin;
pub use wait::Waited;

use crate::refusal::refuse;
use crate::{Broken, Event, Key, LATEST_FORMAT, Limits, MAX_TEXT, Refusal, RunId, Timestamp, Tree};

/// Decides one commit.
///
/// Each event is applied as it is decided, so a later command sees an earlier one. A refused
/// command leaves no event. If the events cannot be committed, the tree must be thrown away.
#[derive(Debug)]
pub struct Decider<'a> {
    tree: &'a mut Tree,
    /// The process's, with the tree's own over them.
    limits: Limits,
    derive: Option<&'a dyn DeriveLimits>,
    now: Timestamp,
    events: Vec<Event>,
    /// Sessions changed since they were last settled.
    touched: VecDeque<Key>,
    broken: Option<Broken>,
}

impl<'a> Decider<'a> {
    /// Begins a commit at `now`.
    pub fn new(tree: &'a mut Tree, limits: &Limits, now: Timestamp) -> Self {
        let limits = tree.effective_limits(limits);
        Self {
            tree,
            limits,
            derive: None,
            now,
            events: Vec::new(),
            touched: VecDeque::new(),
            broken: None,
        }
    }

    /// Makes room for about this many events, since moving them is a measurable part of a fan-out.
    pub fn reserve_events(&mut self, events: usize) {
        self.events.reserve(events);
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

    /// Keeps releases that do not read `format` away from the tree, for what a run is storing.
    pub fn require_format(&mut self, run: RunId, format: u32) -> Result<(), Refusal> {
        self.current(run)?;
        check_format(format)?;
        self.raise_format(format);
        Ok(())
    }

    fn raise_format(&mut self, format: u32) {
        if format > self.tree.format {
            self.record(Event::Format(format));
        }
    }

    /// The format is raised first, so that an older release stops there, and not at an event that
    /// it would take for damage.
    fn emit(&mut self, event: Event) {
        self.raise_format(event.format());
        self.record(event);
    }

    #[inline]
    fn record(&mut self, event: Event) {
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

fn check_format(format: u32) -> Result<(), Refusal> {
    if format > LATEST_FORMAT {
        refuse!(Invalid, "format {format} was asked for, and this release ends at {LATEST_FORMAT}");
    }
    Ok(())
}

fn check_text(what: &str, text: &str) -> Result<(), Refusal> {
    if text.len() > MAX_TEXT {
        let len = text.len();
        let mib = MAX_TEXT >> 20;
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
