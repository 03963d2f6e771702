//! Agents whose loop is a framework's, in the host.
//!
//! The host tells of each reply, and asks before each model call and each tool call. What it tells
//! is stored as the built-in loop's items, with the framework's own form beside them, so every
//! reader shows these transcripts as it shows any other.
//!
//! A run that continues a turn has the host put the stored reply through its framework again, in
//! place of a model call. Calls that have a result get that, and the others run.

mod calls;
mod driver;
mod waiters;
mod wire;

use std::collections::BTreeMap;

use homing_runtime::{Activity, RunError};
use serde::de::DeserializeOwned;

use self::driver::{Driver, Unstored, is_result};
use self::waiters::{Calls, Wish};
use self::wire::{Answer, Entries, Finished, History, Replied, Start, Trouble, Turn};
use super::host::FORMAT;
use super::{Link, Message as FromHost, Raised, ReplyTo, Request};
use crate::model::Stop;
use crate::runner::item::{Item, shown};
use crate::runner::loop_state::Loop;
use crate::runner::prompt;
use crate::runner::turns::stop_for;
use crate::runner::work::Work;
use crate::tool::ToolError;

pub(super) async fn run(work: Work<'_>, link: Link) -> Result<(), RunError> {
    let turns = Loop::new(work).await?;
    let mut driver = Driver { turns, link, calls: Calls::default() };
    if driver.start().await? {
        driver.serve().await?;
    }
    Ok(())
}

impl Driver<'_> {
    /// Starts the host's loop, unless the run ends before there is anything for that to do.
    async fn start(&mut self) -> Result<bool, RunError> {
        let run = &mut *self.turns.work.run;
        let last_turn = run.history().iter().rev().find(|item| !is_result(item));
        let continues_turn = last_turn.is_some_and(|item| item.blocks().is_some());
        if !continues_turn && !run.safe_point().await? {
            return Ok(false);
        }
        while shown(run.history()).is_empty() {
            run.record().answer("Ready.").commit().await?;
            if !run.safe_point().await? {
                return Ok(false);
            }
        }
        run.reporter().report(Activity::Thinking);
        let Loop { work, offers, .. } = &self.turns;
        self.link.start(&Start {
            continues_turn,
            instructions: prompt::for_foreign(work, offers),
            tools: offers.specs.iter().map(Into::into).collect(),
        });
        Ok(true)
    }

    async fn serve(&mut self) -> Result<(), RunError> {
        while !self.is_over() {
            // All that has arrived is read first, so that parallel calls share their commits.
            let message = match self.link.try_next() {
                Some(message) => message,
                None => {
                    self.settle_calls().await?;
                    if self.is_over() {
                        break;
                    }
                    self.link.next().await
                }
            };
            match message {
                FromHost::Request(request) => self.handle(request).await?,
                FromHost::Returned(trouble) => return self.stop(self.parse(trouble.get())?).await,
                FromHost::Raised(raised) => return self.fail(raised).await,
            }
        }
        Ok(())
    }

    async fn handle(&mut self, request: Request) -> Result<(), RunError> {
        let params = request.params.get();
        let reply_to = request.reply_to;
        match request.method.as_str() {
            "history" => {
                let History { from } = self.parse(params)?;
                self.send_history(reply_to, from);
            }
            "turn" => self.begin_turn(self.parse(params)?, reply_to).await?,
            "reply" => self.store_reply(self.parse(params)?, reply_to).await?,
            "answer" => self.answer(self.parse(params)?, reply_to).await?,
            "use" => self.calls.wait(self.parse(params)?, Wish::Use, reply_to),
            "start" => self.calls.wait(self.parse(params)?, Wish::Start, reply_to),
            "decision" => self.calls.wait(self.parse(params)?, Wish::Decision, reply_to),
            "defer" => self.calls.defer(self.parse(params)?),
            "finished" => self.calls.finish(self.parse(params)?),
            _ => return Err(request.unknown()),
        }
        Ok(())
    }

    /// Whatever the host sends may be stored, and a server or a tool may have repeated a key.
    fn parse<T: DeserializeOwned>(&self, json: &str) -> Result<T, RunError> {
        let mut json = json.to_owned();
        self.turns.work.settings.models.hide_keys(&mut json);
        Ok(serde_json::from_str(&json)?)
    }

    fn is_over(&self) -> bool {
        self.turns.work.run.is_over()
    }

    fn send_history(&self, reply_to: ReplyTo, from: usize) {
        let history = shown(self.turns.work.run.history());
        let entries = history.iter().skip(from).map(Into::into).collect();
        self.link.reply(reply_to, &Entries { entries });
    }

    /// Ends the last turn, and admits mail for the next.
    async fn begin_turn(&mut self, turn: Turn, reply_to: ReplyTo) -> Result<(), RunError> {
        let Turn { from, finished, notes } = turn;
        let unstored = self.end_turn(finished);
        if !unstored.is_empty() || !notes.is_empty() {
            let mut step = self.turns.work.run.record();
            unstored.record(&mut step);
            for note in notes {
                step.append(note.into());
            }
            step.commit().await?;
        }
        self.admit(reply_to, from).await
    }

    async fn admit(&mut self, reply_to: ReplyTo, from: usize) -> Result<(), RunError> {
        if self.turns.work.run.safe_point().await? {
            self.turns.work.run.reporter().report(Activity::Thinking);
            self.send_history(reply_to, from);
        }
        Ok(())
    }

    async fn store_reply(&mut self, reply: Replied, reply_to: ReplyTo) -> Result<(), RunError> {
        let work = &mut self.turns.work;
        let is_unpriced = reply.usage.as_ref().is_some_and(|usage| usage.cost_usd.is_none());
        let mut step = work.run.step(reply.to_item());
        step.require_format(FORMAT);
        if let Some(usage) = reply.usage {
            step.spend(usage.counted());
        }
        for call in &reply.calls {
            step.call(&call.id);
        }
        step.commit().await?;
        // Only the reply says which model the framework chose. It is kept, as it has been paid for.
        if is_unpriced && work.needs_price() {
            return Err(RunError::pause(format_args!(
                "max_cost_usd is set, but the model of the agent `{}` has no known price; give it \
                 a `price` where it is added, or cap max_tokens instead",
                work.spec.definition.name
            )));
        }
        self.link.reply(reply_to, &());
        Ok(())
    }

    /// The host hears back only if it has to answer again.
    async fn answer(&mut self, answer: Answer, reply_to: ReplyTo) -> Result<(), RunError> {
        let Answer { from, finished, text } = answer;
        let unstored = self.end_turn(finished);
        let spec = &self.turns.work.spec;
        // Otherwise the framework has judged it, and may well mean an empty answer.
        let conclusion = if spec.report_tool().is_some() || spec.verify.is_some() {
            self.turns.judge_prose(text, &Stop::End).await?
        } else {
            self.turns.work.conclude(text, None).await?
        };
        let mut step = self.turns.work.run.record();
        unstored.record(&mut step);
        conclusion.record(&mut step, None);
        step.commit().await?;
        self.admit(reply_to, from).await
    }

    /// Takes what is left to store of the turn. A call that the framework passed over gets a result.
    fn end_turn(&mut self, finished: Finished) -> Unstored {
        self.calls.finish(finished);
        let mut unstored = self.take_finished();
        for call in self.turns.work.run.open_calls() {
            if !unstored.results.iter().any(|(id, _)| *id == call.id) {
                let passed_over = ToolError::Model("This call was not run.".to_owned());
                unstored.results.push((call.id.clone(), Item::result(&call.id, Err(passed_over))));
            }
        }
        self.calls = Calls::default();
        unstored
    }

    /// Takes the results that the host has sent. A call keeps the first that it gets.
    fn take_finished(&mut self) -> Unstored {
        let mut sent = BTreeMap::new();
        let mut unstored = Unstored::default();
        for finished in self.calls.take_finished() {
            unstored.usage.extend(finished.usage);
            for result in finished.results {
                sent.entry(result.call.clone()).or_insert(result);
            }
        }
        for call in self.turns.work.run.open_calls() {
            if let Some(result) = sent.remove(&call.id) {
                unstored.results.push((call.id.clone(), result.into()));
            }
        }
        unstored
    }

    async fn store_finished(&mut self) -> Result<(), RunError> {
        let unstored = self.take_finished();
        if !unstored.is_empty() {
            let mut step = self.turns.work.run.record();
            unstored.record(&mut step);
            step.commit().await?;
        }
        Ok(())
    }

    async fn stop(&mut self, trouble: Trouble) -> Result<(), RunError> {
        let Some(error) = trouble.to_model_error(&self.turns.work.spec.definition.name) else {
            let Trouble { message, traceback, .. } = trouble;
            return self.fail(Raised { message, traceback }).await;
        };
        self.store_finished().await?;
        Err(stop_for(error))
    }

    async fn fail(&mut self, mut raised: Raised) -> Result<(), RunError> {
        let models = &self.turns.work.settings.models;
        models.hide_keys(&mut raised.message);
        models.hide_keys(&mut raised.traceback);
        let unstored = self.take_finished();
        let mut step = self.turns.work.run.record();
        unstored.record(&mut step);
        raised.record(&mut step);
        step.commit().await?;
        Ok(())
    }
}
