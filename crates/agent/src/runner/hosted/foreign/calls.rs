//! The calls of a framework's turn: which may start, which are refused and which wait for a person.
//!
//! A run that parks loses every call that has started and has no result. So a call that needs a
//! decision waits here until the host's other tools have finished.

use std::collections::{BTreeMap, BTreeSet};

use homing_runtime::{Activity, RequestKind, RunError};
use serde_json::Value;

use super::driver::{Driver, is_result};
use super::waiters::{Waiter, Wish};
use super::wire::Entry;
use crate::definitions::Permission;
use crate::functions::Traits;
use crate::model::{Message, ToolCall};
use crate::runner::hosted::Fault;
use crate::runner::item::Item;
use crate::runner::labels::GRANT;
use crate::runner::plan::{OpenCall, Plan};
use crate::runner::rules::denied_function;
use crate::tool::CallResult;

/// What becomes of a call of one of the framework's tools.
enum Verdict {
    Go,
    Answered(CallResult),
    Park(RequestKind),
}

impl Driver<'_> {
    /// Stores what has finished, and does all that can be done for the calls that wait.
    pub(super) async fn settle_calls(&mut self) -> Result<(), RunError> {
        self.store_finished().await?;
        if self.calls.waiting.is_empty() || self.is_over() {
            return Ok(());
        }
        // `--allow` may have widened it since the run began.
        self.turns.grant = self.turns.work.run.assignment().label(GRANT)?.unwrap_or_default();
        self.answer_own_tools().await?;
        if self.is_over() {
            return Ok(());
        }
        self.start_host_tools().await?;
        self.send_results();
        if self.calls.running.is_empty() && !self.calls.waiting.is_empty() && !self.is_over() {
            self.park().await?;
        }
        Ok(())
    }

    /// The open calls that wait with one of these wishes, in the order in which they were made.
    fn waiting(&self, wishes: &[Wish]) -> Vec<OpenCall> {
        let mut open = self.turns.open_calls();
        let waiter = |open: &OpenCall| self.calls.waiting.get(&open.call.id);
        open.retain(|open| waiter(open).is_some_and(|waiter| wishes.contains(&waiter.wish)));
        open
    }

    /// Answers calls of Homing's own tools as the built-in loop does, up to one that has to wait.
    async fn answer_own_tools(&mut self) -> Result<(), RunError> {
        while !self.is_over() {
            let open = self.waiting(&[Wish::Use]);
            let Some(first) = open.first() else { break };
            match self.turns.plan(first, false) {
                Plan::Instant(_) | Plan::Query(_) => {}
                Plan::Park(..) => break,
                // Any other may end the run, by parking or by meeting trouble.
                _ if !self.calls.running.is_empty() => break,
                _ => {}
            }
            self.turns.answer_leading(&open).await?;
        }
        Ok(())
    }

    async fn start_host_tools(&mut self) -> Result<(), RunError> {
        let mut cleared = Vec::new();
        let mut results = Vec::new();
        for open in self.waiting(&[Wish::Start, Wish::Decision]) {
            match self.judge(&open) {
                Verdict::Go => {
                    let waiter = self.calls.waiting.remove(&open.call.id);
                    cleared.extend(waiter.map(|waiter| (waiter, open.call.name)));
                }
                Verdict::Answered(result) => results.push((open.call.id, result)),
                Verdict::Park(_) => {}
            }
        }
        let has_effect = |waiter: &&Waiter| waiter.wish == Wish::Start && !waiter.call.repeatable;
        let starts: Vec<_> = cleared.iter().map(|(waiter, _)| waiter).filter(has_effect).collect();
        if !starts.is_empty() || !results.is_empty() {
            let mut step = self.turns.work.run.record();
            for (id, result) in results {
                step.result(&id, Item::result(&id, result));
            }
            for waiter in starts {
                step.start_call(&waiter.call.id);
            }
            step.commit().await?;
        }
        for (waiter, tool) in cleared {
            if waiter.wish == Wish::Start {
                self.turns.work.run.reporter().report(Activity::Tool(tool));
                self.calls.deferred.remove(&waiter.call.id);
                self.calls.running.insert(waiter.call.id);
            }
            self.link.reply(waiter.reply_to, &None::<Entry<'_>>);
        }
        Ok(())
    }

    /// A framework's tool is judged as a user's own function is.
    fn judge(&self, open: &OpenCall) -> Verdict {
        if let Some(result) = open.decided_result() {
            return Verdict::Answered(result);
        }
        let call = self.calls.waiting.get(&open.call.id).map(|waiter| &waiter.call);
        let needs = call.and_then(|call| call.needs);
        let traits = Traits {
            read_only: call.is_some_and(|call| call.read_only),
            approval: needs == Some(RequestKind::Approval),
            ..Traits::default()
        };
        let agent = &self.turns.work.spec.definition;
        match agent.decide_own_tool(&self.turns.grant, &open.call.name, traits) {
            Permission::Deny => Verdict::Answered(Err(denied_function())),
            Permission::Ask if open.decided.is_none() => Verdict::Park(RequestKind::Approval),
            _ if needs == Some(RequestKind::Result) => Verdict::Park(RequestKind::Result),
            _ => Verdict::Go,
        }
    }

    /// Replies to those that wait for a call which is no longer open.
    fn send_results(&mut self) {
        let run = &*self.turns.work.run;
        let mut results = BTreeMap::new();
        for item in run.history().iter().rev().take_while(|item| is_result(item)) {
            if let Message::Result(result) = &item.message {
                results.insert(result.call.as_str(), item);
            }
        }
        let open: BTreeSet<&str> = run.open_calls().iter().map(|call| call.id.as_str()).collect();
        for (id, waiter) in self.calls.waiting.extract_if(.., |id, _| !open.contains(id.as_str())) {
            match results.get(id.as_str()) {
                Some(item) => self.link.reply(waiter.reply_to, &Entry::from(*item)),
                None => {
                    let message = format!("the last reply made no call with the id `{id}`");
                    self.link.refuse(waiter.reply_to, Fault::new("invalid", message));
                }
            }
        }
    }

    /// Makes the requests of all the calls that need a decision, which ends the run.
    async fn park(&mut self) -> Result<(), RunError> {
        let mut requests = Vec::new();
        for open in self.turns.open_calls() {
            let id = &open.call.id;
            let request = match self.calls.waiting.get(id).map(|waiter| waiter.wish) {
                Some(Wish::Use) => match self.turns.plan(&open, false) {
                    Plan::Park(kind, arguments) => Some((kind, arguments)),
                    _ => None,
                },
                Some(_) => match self.judge(&open) {
                    Verdict::Park(kind) => Some((kind, arguments_of(&open.call))),
                    _ => None,
                },
                None => self.calls.deferred.get(id).map(|kind| (*kind, arguments_of(&open.call))),
            };
            requests.extend(request.map(|(kind, arguments)| (open.call, kind, arguments)));
        }
        let mut step = self.turns.work.run.record();
        for (call, kind, arguments) in requests {
            step.request(call.id, kind, call.name, &arguments);
        }
        step.commit().await?;
        Ok(())
    }
}

/// What is not JSON is shown as it was written, since the framework may make something of it.
fn arguments_of(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).unwrap_or_else(|_| call.arguments.as_str().into())
}
