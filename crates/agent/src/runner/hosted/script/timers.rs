//! A script's timers, whose notes it receives as mail.

use std::time::Duration;

use homing_runtime::{Action, Timer};

use super::note::{Kind, Note, Operation};
use super::pass::Pass;
use super::protocol::{Answer, Params};
use super::requests::{Handled, digest};

impl Pass {
    /// A timer keeps its first time through restarts, so that is no part of its input.
    pub(super) fn set_timer(&mut self, params: Params) -> Handled {
        let op = self.claim(Kind::Timer, &params, digest(&[&params.text]))?;
        let seconds = params.seconds.unwrap_or_default().max(0.0);
        let delay = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        let timer = match params.at {
            Some(at) => Timer::at(at, &params.text),
            None => Timer::after(delay, &params.text),
        };
        let action = Action::SetTimer(timer.with_name(&op.key.name));
        self.act_once(action, Note::TimerSet { op: op.clone(), note: params.text }, op)
    }

    pub(super) fn cancel_timer(&mut self, params: Params) -> Handled {
        let op = self.claim(Kind::Cancel, &params, digest(&["timer", &params.text]))?;
        let note = Note::TimerCancelled { op: op.clone(), timer: params.text.clone() };
        self.act_once(Action::CancelTimer(params.text), note, op)
    }

    fn act_once(&mut self, action: Action, note: Note, op: Operation) -> Handled {
        let answer = Answer::Stored(op.key.clone());
        if self.ledger.result(&op.key).is_none() {
            self.batch.act(action, note, Some(op));
        }
        Ok(Some(answer))
    }
}
