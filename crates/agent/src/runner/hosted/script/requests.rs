//! Finding a request's operation by its name, and a script's steps.

use homing_domain::sha256;
use homing_runtime::RunError;

use super::note::{Key, Kind, Note, Operation, StepError};
use super::pass::Pass;
use super::protocol::{Answer, Params};
use crate::runner::hosted::{Fault, ReplyTo, Request};
use crate::runner::work::Work;

/// The most bytes in a name, which is stored with every note of its operation.
const MAX_NAME: usize = 4 << 10;

/// An answer, or none yet.
pub(super) type Handled = Result<Option<Answer>, Fault>;

/// Stored operations are compared by this, so it must stay the same in every release.
pub(super) fn digest(parts: &[&str]) -> String {
    let text: String = parts.iter().map(|part| format!("{}:{part}", part.len())).collect();
    sha256(text)[..24].to_owned()
}

impl Pass {
    pub(super) fn handle(&mut self, request: &Request, work: &Work<'_>) -> Result<(), RunError> {
        let params: Params = request.parse()?;
        let to = request.reply_to;
        let history = work.run.history();
        self.idle = (request.method == "idle").then_some(params.requests);
        let handled = match request.method.as_str() {
            "idle" => Ok(None),
            "step" => self.step(&params),
            "finish" => self.finish(params),
            "spawn" => {
                self.spawn(params, work);
                Ok(None)
            }
            "send" => self.send(params),
            "cancel" => self.cancel(&params),
            "wait" => self.wait(&params, to, history),
            "answer" => {
                self.answer(params, to);
                Ok(None)
            }
            "receive" => self.receive(&params, to),
            "ask" => self.ask(&params, to),
            "approval" => self.approval(&params, to),
            "sleep" => self.sleep(&params, to),
            "set_timer" => self.set_timer(params),
            "cancel_timer" => self.cancel_timer(params),
            "abandon" => {
                self.abandon(params.id);
                Ok(None)
            }
            _ => return Err(request.unknown()),
        };
        let answer = handled.unwrap_or_else(|fault| Some(Answer::Fault(fault)));
        if let Some(answer) = answer.filter(|_| to != ReplyTo(None)) {
            self.answers.push((to, answer));
        }
        Ok(())
    }

    /// The operation that a request stands for, unless its name is taken.
    pub(super) fn claim(
        &mut self,
        kind: Kind,
        params: &Params,
        input: String,
    ) -> Result<Operation, Fault> {
        let word = kind.word();
        let Some(name) = &params.name else {
            let scope = params.scope.map(|place| place.to_string()).unwrap_or_default();
            let alike = Key::named(kind, digest(&[&input, &scope]));
            let count = self.counts.entry(alike.clone()).or_default();
            *count += 1;
            return Ok(Operation { key: Key { nth: Some(*count), ..alike }, input: String::new() });
        };
        if name.trim().is_empty() || name.len() > MAX_NAME {
            let message = format!("the name of a {word} must have 1 to {MAX_NAME} bytes of text");
            return Err(Fault::new("invalid", message));
        }
        let key = Key::named(kind, name.clone());
        if !self.names.insert(key.clone()) {
            let message = format!(
                "the {word} `{name}` is used twice; give each its own name, such as one with the loop's index"
            );
            return Err(Fault::new("conflict", message));
        }
        if self.ledger.records.get(&key).is_some_and(|record| record.input != input) {
            let message = format!(
                "the {word} `{name}` had other input before the restart; compute what may change in a step, or give this another name"
            );
            return Err(Fault::new("conflict", message));
        }
        Ok(Operation { key, input })
    }

    /// The answer for an operation that was done before.
    pub(super) fn replay(&self, op: &Operation) -> Option<Answer> {
        self.ledger.result(&op.key).map(|_| Answer::Stored(op.key.clone()))
    }

    fn step(&mut self, params: &Params) -> Handled {
        let op = self.claim(Kind::Step, params, params.input.clone())?;
        if let Some(stored) = self.replay(&op) {
            return Ok(Some(stored));
        }
        if !params.repeatable {
            if self.ledger.records.contains_key(&op.key) {
                let message = format!(
                    "outcome unknown: the step `{}` was started and cut off, and may have taken effect; check that in another step, or mark it repeatable",
                    op.key.name
                );
                return Err(Fault::new("outcome_unknown", message));
            }
            self.batch.note(Note::Started { op: op.clone() });
        }
        self.steps.insert(params.id, op);
        Ok(Some(Answer::Run))
    }

    fn finish(&mut self, params: Params) -> Handled {
        let Some(op) = self.steps.remove(&params.id) else {
            return Err(Fault::new("invalid", "no such step is running"));
        };
        let Some(failure) = params.error else {
            self.batch.note(Note::Returned { op, json: params.value });
            return Ok(Some(Answer::Done));
        };
        let answer = Answer::Stored(op.key.clone());
        self.batch.note(Note::Raised { op, error: StepError::new(failure.kind, &failure.raised) });
        Ok(Some(answer))
    }
}
