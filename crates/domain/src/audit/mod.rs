//! Checks a journal against Homing's promises.
//!
//! It keeps its own books from the events alone, and shares no state or rule with the fold or the
//! decider, so that a fault in those cannot hide itself. It checks promises, not policy: limits,
//! budgets and the order of work may differ between releases.

mod ledger;
mod mail;
mod promise;

pub use self::promise::{Promise, Violation};

use std::collections::{BTreeMap, BTreeSet};

use self::ledger::Ledger;
use self::mail::Awaited;
use self::promise::Kept;
use crate::{Content, Event, Key, Position, Refusal, Status, Stored};

const UNKNOWN: (Promise, &str) = (Promise::Durable, "it names a session or agent never stored");

/// Checks one journal, commit by commit. No step scans the sessions or an inbox.
#[derive(Clone, Debug, Default)]
pub struct Audit {
    position: Position,
    /// The format that the journal has declared, if it has.
    format: u32,
    /// For each agent, whether its work is done elsewhere.
    external: Vec<bool>,
    sessions: Vec<Ledger>,
    /// The ids of commands that are used up.
    commands: BTreeSet<String>,
    /// Outcomes that are published and not yet delivered, by child and assignment.
    unsent: BTreeMap<(Key, u32), Status>,
    /// The sessions that a run, a timer, a person or an outside worker will move on.
    moving: BTreeSet<Key>,
}

impl Audit {
    /// Checks the next commit. After a violation, later results mean nothing.
    pub fn commit(&mut self, events: &[Event]) -> Result<(), Violation> {
        let broke = |position, session| {
            move |(promise, problem)| Violation { position, session, promise, problem }
        };
        let mut touched = BTreeSet::new();
        let mut last = self.position;
        for event in events {
            last = self.position;
            self.event(event).map_err(broke(last, event.session().unwrap_or(Key::ROOT)))?;
            if let Some(key) = event.session() {
                touched.insert(key);
                touched.extend(self.account(key));
            }
            self.position += 1;
        }
        if let Some(((child, _), _)) = self.unsent.first_key_value() {
            let lost = (Promise::ExactlyOnce, "an outcome is published and not delivered");
            return Err(broke(last, *child)(lost));
        }
        for key in touched {
            self.sessions[key.0 as usize].at_rest().map_err(broke(last, key))?;
        }
        let finished = self.sessions.first().is_none_or(|root| root.ended().is_some());
        Promise::NeverAsleep
            .needs(finished || !self.moving.is_empty(), "nothing in the tree can go on")
            .map_err(broke(last, Key::ROOT))
    }

    fn ledger(&mut self, key: Key) -> Kept<&mut Ledger> {
        self.sessions.get_mut(key.0 as usize).ok_or(UNKNOWN)
    }

    /// Notes what a session's state means to the tree and to its parent, which it returns.
    fn account(&mut self, key: Key) -> Option<Key> {
        let session = &self.sessions[key.0 as usize];
        let live = session.ended().is_none();
        let stopping = session.stopping;
        include(&mut self.moving, key, session.is_moving());
        let parent = session.parent?;
        let ledger = &mut self.sessions[parent.0 as usize];
        include(&mut ledger.live, key, live);
        include(&mut ledger.unstopped, key, live && !stopping);
        Some(parent)
    }

    /// The part of an event that reaches beyond one session.
    fn event(&mut self, event: &Event) -> Kept {
        if let Event::Answered { text: Stored::Quote(text), .. }
        | Event::Reviewed { text, .. }
        | Event::Published { output: Some(text), .. } = event
        {
            Promise::Durable.needs(text.at < self.position, "it refers to text not yet stored")?;
        }
        if let Event::Spawned { session, parent, agent, .. } = event {
            return self.spawned(*session, *parent, *agent);
        }
        if let Some(key) = event.session() {
            self.ledger(key)?.event(event)?;
        }
        match event {
            Event::Format(format) => self.format = *format,
            Event::Requested { session, call, .. } if self.format > crate::FIRST_FORMAT => {
                self.ledger(*session)?.take_start_back(call);
            }
            Event::Defined(agent) => self.external.push(agent.external),
            Event::CommandDone { id, result, .. } => {
                let fresh = !self.commands.contains(id);
                Promise::ExactlyOnce.needs(fresh, "a command is carried out twice")?;
                if !result.as_ref().is_err_and(Refusal::is_retryable) {
                    self.commands.insert(id.clone());
                }
            }
            Event::Assigned { session } => {
                let parent = self.ledger(*session)?.parent;
                self.check_receives(parent)?;
            }
            &Event::Published { session, assignment, status, .. } if session != Key::ROOT => {
                self.unsent.insert((session, assignment), status);
            }
            Event::Delivered { session, seq, content, fence } => {
                let outcome = self.sent_home(*session, content)?;
                self.ledger(*session)?.delivered(*seq, outcome, *fence)?;
            }
            Event::WaitArmed { session, children, until, deadline, once } => {
                let ended = children.iter().map(|key| Ok((*key, self.ledger(*key)?.ended())));
                let mut awaited =
                    Awaited::new(ended.collect::<Kept<_>>()?, *until, deadline.is_some());
                // Such a wait on no child is one for mail.
                awaited.met &= !(*once && children.is_empty());
                self.ledger(*session)?.mail.wait_for(awaited);
            }
            _ => {}
        }
        Ok(())
    }

    fn spawned(&mut self, key: Key, parent: Option<Key>, agent: u32) -> Kept {
        let next = key.0 as usize == self.sessions.len() && parent.is_none() == (key == Key::ROOT);
        Promise::ExactlyOnce.needs(next, "a session is spawned twice or out of turn")?;
        self.check_receives(parent)?;
        let external = *self.external.get(agent as usize).ok_or(UNKNOWN)?;
        self.sessions.push(Ledger::new(parent, external));
        Ok(())
    }

    fn check_receives(&mut self, parent: Option<Key>) -> Kept {
        let Some(parent) = parent else { return Ok(()) };
        let open = self.ledger(parent)?.takes_children();
        Promise::NothingLeft.needs(open, "work begins under a session that is ending or has ended")
    }

    /// Marks the outcome that an envelope carries as delivered, and says whose it is and how it ended.
    fn sent_home(&mut self, to: Key, content: &Content) -> Kept<Option<(Key, Status)>> {
        let Content::Outcome { from, assignment } = *content else { return Ok(None) };
        let home = self.ledger(from)?.parent == Some(to);
        Promise::ExactlyOnce.needs(home, "an outcome goes to a session that is not the parent")?;
        match self.unsent.remove(&(from, assignment)) {
            Some(status) => Ok(Some((from, status))),
            None => Err((Promise::ExactlyOnce, "an outcome is delivered twice, or unpublished")),
        }
    }
}

fn include(set: &mut BTreeSet<Key>, key: Key, member: bool) {
    if member {
        set.insert(key);
    } else {
        set.remove(&key);
    }
}
