//! How each part of a step reaches the rules.

use std::panic::{AssertUnwindSafe, catch_unwind};

use homing_domain::{Decider, Json, Recipient, RunId, Waited};

use crate::action::Due;
use crate::run_messages::{Act, Change, Effects, Render};
use crate::shared::Shared;
use crate::{Effect, Error, ErrorKind, Result, Timer};

/// One step on its way through the rules.
pub(super) struct Stepping<'d, 't> {
    decider: &'d mut Decider<'t>,
    run: RunId,
    /// Slots that no reserved run is in line for.
    spare_slots: usize,
    effects: Vec<Result<Effect>>,
}

impl<'d, 't> Stepping<'d, 't> {
    /// Decides a step. If it breaks the protocol, the session fails in the same commit, so that
    /// half a step is never carried on from.
    pub(super) fn decide(
        decider: &'d mut Decider<'t>,
        run: RunId,
        changes: Vec<Change>,
        shared: &Shared,
    ) -> Effects {
        let queued = decider.tree().agenda.queued().len();
        let spare_slots = shared.slots.free_for(decider).saturating_sub(queued);
        let mut step = Self { decider, run, spare_slots, effects: Vec::new() };
        for change in changes {
            if let Err(error) = step.change(change) {
                let _ = step.decider.give_up(run, error.to_string(), None);
                return Err(error);
            }
        }
        Ok(step.effects)
    }

    fn change(&mut self, change: Change) -> Result<()> {
        let (decider, run) = (&mut *self.decider, self.run);
        Ok(match change {
            Change::Act(act, call) => return self.act_for(act, call),
            Change::ActAndAppend(act, render) => return self.act_and_append(act, render),
            Change::AppendResult(item) => decider.append_result(run, item),
            Change::AdmitAll => decider.admit_all(run),
            Change::SafePoint if !decider.tree().is_current(run) => Ok(()),
            Change::SafePoint => decider.safe_point(run),
            Change::Reply(item, calls) => {
                decider.check_turns(run).and_then(|()| decider.reply(run, item, calls))
            }
            Change::Spend(usage) => decider.spend(run, usage),
            Change::StartCall(call) => decider.start_call(run, call),
            Change::Result(call, item) => decider.finish_call(run, call, item),
            Change::ResultWithAnswer(call, item, text) => {
                decider.finish_call_with_answer(run, call, item, text)
            }
            Change::Request(call, kind, tool, args) => decider.request(run, call, kind, tool, args),
            Change::Append(item) => decider.append(run, item),
            Change::Compact(item, keep) => decider.compact(run, item, keep),
            Change::RequireFormat(format) => decider.require_format(run, format),
            Change::Open(resource) => decider.open(run, resource),
            Change::Detail(name, value) => decider.detail(run, name, value),
            Change::Answer(text, verdict) => decider.answer(run, text, verdict),
            Change::Review(text, guardian, max) => {
                decider.answer_for_review(run, text, guardian, max)
            }
            Change::Fail(cause, output) => decider.give_up(run, cause, output),
            Change::OutOfTurns(output) => decider.give_up_out_of_turns(run, output),
        }?)
    }

    fn act_for(&mut self, act: Result<Act>, call: Option<(String, Render)>) -> Result<()> {
        if let Some((call, _)) = &call {
            self.decider.with_open_call(self.run, call)?;
        }
        let effect = act.and_then(|act| self.act(act));
        match (call, &effect) {
            (Some((call, render)), _) => {
                self.decider.finish_call(self.run, call, rendered(render, &effect)?)?;
            }
            (None, Err(error)) if error.kind() == ErrorKind::Stale => return Err(error.clone()),
            (None, Err(error)) => self.decider.notify(self.run, format!("Refused: {error}")),
            (None, Ok(_)) => {}
        }
        self.effects.push(effect);
        Ok(())
    }

    fn act_and_append(&mut self, act: Result<Act>, render: Render) -> Result<()> {
        let effect = act.and_then(|act| self.act(act));
        self.decider.append_result(self.run, rendered(render, &effect)?)?;
        self.effects.push(effect);
        Ok(())
    }

    fn act(&mut self, act: Act) -> Result<Effect> {
        let (decider, run) = (&mut *self.decider, self.run);
        Ok(match act {
            Act::Spawn(child) => {
                let needs_slot = !child.agent.external;
                let key = decider.spawn(run, child)?;
                let queued = needs_slot && self.spare_slots == 0;
                self.spare_slots = self.spare_slots.saturating_sub(usize::from(needs_slot));
                Effect::Spawned { child: decider.tree()[key].id.clone(), queued }
            }
            Act::Wait(wait) => {
                match decider.wait(run, wait.children.as_deref(), wait.until, wait.timeout)? {
                    Waited::Armed(working) => Effect::Waiting { working },
                    Waited::Holds => Effect::WaitOver,
                }
            }
            Act::Send(to, text) => {
                let to = if to == "parent" { Recipient::Parent } else { Recipient::Child(&to) };
                decider.send(run, to, text).map(|_| Effect::Sent)?
            }
            Act::Ask(question) => decider.ask(run, question).map(|()| Effect::Asked)?,
            Act::SetTimer(Timer { name, due, note }) => {
                let at = match due {
                    Due::After(delay) => decider.now().after(delay),
                    Due::At(at) => at,
                };
                Effect::TimerSet { name: decider.set_timer(run, name, at, note)?, at }
            }
            Act::CancelTimer(name) => match decider.cancel_timer(run, name)? {
                true => Effect::Cancelled,
                false => Effect::AlreadyEnded,
            },
            // No mail tells of a refusal that was appended, so the run stays to read it.
            Act::Script(action) if action.ends_run() && self.effects.iter().any(Result::is_err) => {
                Effect::WaitOver
            }
            Act::Script(action) => action.decide(decider, run)?,
            Act::Cancel(name) => {
                let child = decider.cancel_child(run, &name)?;
                if decider.tree()[child].is_stopping() {
                    Effect::Cancelled
                } else {
                    Effect::AlreadyEnded
                }
            }
        })
    }
}

fn rendered(render: Render, effect: &Result<Effect>) -> Result<Json> {
    let panicked = |_| Error::new(ErrorKind::Invalid, "rendering a call's result panicked");
    catch_unwind(AssertUnwindSafe(|| render(effect))).map_err(panicked)?
}
