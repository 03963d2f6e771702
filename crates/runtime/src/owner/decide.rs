//! Deciding one commit. Nothing here is visible outside until the commit is durable.

use homing_domain::{Broken, Decider, Event, Receipt, RunId, Timestamp, Tree};
use uuid::Uuid;

use super::change::Stepping;
use super::tasks::{Exited, Tasks};
use crate::mail::Posted;
use crate::request::{Reply, Request};
use crate::run_messages::{Effects, FromRun, StepReply};
use crate::run_queue::Next;
use crate::shared::Shared;
use crate::slots::Slot;
use crate::{Error, Result};

/// What a step that ends its session comes to, from the reply to the outcome's delivery.
const EVENTS_IN_A_STEP: usize = 7;

/// Everything that was waiting when the owner looked.
#[derive(Default)]
pub(super) struct Batch {
    /// Whether to end the runs of an earlier owner, and if so whether it crashed.
    pub(super) recover: Option<bool>,
    pub(super) read_mail: bool,
    pub(super) mail: Vec<Posted>,
    pub(super) requests: Vec<Request>,
    pub(super) from_runs: Vec<FromRun>,
    pub(super) exits: Vec<Exited>,
}

impl Batch {
    pub(super) fn decline(self, error: Error) -> Error {
        self.requests.into_iter().for_each(|request| request.decline(Some(&error)));
        error
    }
}

/// A reply that is held back until the commit is durable.
pub(super) enum HeldReply {
    Created(Reply<(Uuid, bool)>, Result<(Uuid, bool)>),
    Command(Reply<Receipt>, Result<Receipt>),
    Delete(Reply<bool>, Timestamp),
}

/// What to do once the commit is durable.
#[derive(Default)]
pub(super) struct Round {
    pub(super) answers: Vec<HeldReply>,
    pub(super) steps: Vec<(RunId, Effects, StepReply)>,
    pub(super) queries: Vec<FromRun>,
    pub(super) starts: Vec<(RunId, Slot)>,
    pub(super) read_mail: Vec<String>,
}

impl Round {
    pub(super) fn decide(
        shared: &Shared,
        tree: &mut Tree,
        tasks: &mut Tasks,
        now: Timestamp,
        batch: Batch,
        launch: bool,
    ) -> (Result<Vec<Event>, Broken>, Self) {
        let mut round = Self::default();
        let limits = tasks.limits.effective(&shared.limit_source, tree);
        let mut decider = Decider::new(tree, &limits, now).deriving(&shared.limit_source);
        decider.reserve_events(batch.from_runs.len() * EVENTS_IN_A_STEP);
        if let Some(crashed) = batch.recover {
            decider.recover(crashed);
        }
        decider.tick();
        decider.settle();
        batch.mail.into_iter().for_each(|mail| round.mail(&mut decider, mail));
        batch.requests.into_iter().for_each(|request| round.request(&mut decider, request));
        for message in batch.from_runs {
            round.step(&mut decider, message, shared);
        }
        for exited in batch.exits {
            tasks.record(&mut decider, exited);
            decider.settle();
        }
        // A run that this commit ends gives up its slot now, so that the next starts in it too.
        for (run, ..) in &round.steps {
            tasks.review(decider.tree(), decider.limits(), *run);
        }
        if !(launch && round.start_runs(shared, &mut decider, tasks)) {
            tasks.ticket.leave();
        }
        (decider.finish(), round)
    }

    fn mail(&mut self, decider: &mut Decider<'_>, mail: Posted) {
        if let Some(command) = mail.command {
            // The poster reads the result in the journal.
            let _ = decider.command(command);
            decider.settle();
        }
        self.read_mail.push(mail.key);
    }

    fn request(&mut self, decider: &mut Decider<'_>, request: Request) {
        self.answers.push(match request {
            Request::Create(new, reply) => {
                let created = decider.create(new.0, new.1).map_err(Error::from);
                HeldReply::Created(reply, created.map(|new| (decider.tree().incarnation, new)))
            }
            Request::Command(command, reply) if decider.tree().root().is_none() => {
                HeldReply::Command(reply, Err(Error::no_session(command.session)))
            }
            Request::Command(command, reply) => {
                HeldReply::Command(reply, decider.command(command).map_err(Error::from))
            }
            Request::Delete(cutoff, reply) => HeldReply::Delete(reply, cutoff),
            Request::Await(..) | Request::Wake(_) | Request::Look => return,
        });
        decider.settle();
    }

    fn step(&mut self, decider: &mut Decider<'_>, message: FromRun, shared: &Shared) {
        match message {
            FromRun::Step(run, changes, reply) => {
                self.steps.push((run, Stepping::decide(decider, run, changes, shared), reply));
            }
            FromRun::Wake(session) => decider.wake(session),
            query => return self.queries.push(query),
        }
        decider.settle();
    }

    /// Starts reserved runs while there are slots, and says whether one is left waiting for a slot.
    fn start_runs(
        &mut self,
        shared: &Shared,
        decider: &mut Decider<'_>,
        tasks: &mut Tasks,
    ) -> bool {
        tasks.ticket.begin();
        loop {
            match tasks.next_to_start(shared, decider) {
                Next::Nothing => return false,
                Next::WaitForSlot => return true,
                Next::Start(key, slot) => match decider.start_run(key) {
                    Some(run) => self.starts.push((run, slot)),
                    // A limit stopped it, which may have reserved or cancelled other runs.
                    None => decider.settle(),
                },
            }
        }
    }

    /// Tells the callers that the commit failed.
    pub(super) fn fail(self, error: Error) -> Error {
        for answer in self.answers {
            match answer {
                HeldReply::Created(reply, _) => drop(reply.send(Err(error.clone()))),
                HeldReply::Command(reply, _) => drop(reply.send(Err(error.clone()))),
                HeldReply::Delete(reply, _) => drop(reply.send(Err(error.clone()))),
            }
        }
        error
    }
}
