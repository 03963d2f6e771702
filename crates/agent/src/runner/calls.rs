//! Answering calls in the order that the agent made them.

use futures_util::stream::{self, StreamExt};
use homing_runtime::{Action, Activity, RequestKind, RunError, Step};
use serde_json::Value;

use super::conclude::ReportFault;
use super::instant::{Instant, PendingMessage};
use super::interrupt::{cut_short, not_made};
use super::item::{Item, calls_of};
use super::labels::GRANT;
use super::loop_state::Loop;
use super::orchestration::refused;
use super::plan::{OpenCall, Plan};
use super::rules::{Attempt, not_allowed, recipient};
use super::work::TOOLS;
use crate::access::Access;
use crate::definitions::Permission;
use crate::model::ToolCall;
use crate::tool::{CallResult, Invocation, Prepared, ToolError};

/// Reads that run at once in one session.
const PARALLEL_READS: usize = 8;

pub(super) fn record_instant(step: &mut Step<'_, Item>, calls: Vec<(String, Instant)>) {
    for (id, instant) in calls {
        match instant {
            Instant::Result(result) => step.result(&id, Item::result(&id, result)),
            Instant::Act(action, describe) => step.act_for(id.clone(), action, move |effect| {
                let result = effect.as_ref().map(|effect| describe(effect).to_string());
                Item::result(&id, result.map_err(refused))
            }),
        };
    }
}

/// A call in a few words, for the live tree.
fn headline(tool: &str, arguments: &Value) -> String {
    let subject =
        ["command", "pattern", "path"].into_iter().find_map(|key| arguments[key].as_str());
    let subject: String = subject.unwrap_or_default().chars().take(80).collect();
    format!("{tool} {subject}").trim_end().to_owned()
}

impl Loop<'_> {
    /// Gives every open call its result, unless one has to be parked.
    pub(super) async fn answer_calls(&mut self) -> Result<(), RunError> {
        while !self.work.run.is_over() {
            let open = self.open_calls();
            if open.is_empty() {
                break;
            }
            if self.listener.is_interrupted() {
                let refusals = open.into_iter().map(|open| (open.call.id, Err(not_made())));
                return self.commit_results(refusals.collect()).await;
            }
            // `--allow` may have widened it since the run began.
            self.grant = self.work.run.assignment().label(GRANT)?.unwrap_or_default();
            self.answer_leading(&open).await?;
        }
        Ok(())
    }

    /// Answers or parks the first of these calls, with those after it that can share its commit.
    pub(super) async fn answer_leading(&mut self, open: &[OpenCall]) -> Result<(), RunError> {
        let Some(first) = open.first() else { return Ok(()) };
        let call = &first.call;
        match self.plan(first, false) {
            Plan::Instant(_) => {
                let mut instant = self.plan_instant(open, false);
                self.work.add_bases(&mut instant).await?;
                let mut step = self.work.run.record();
                record_instant(&mut step, instant);
                step.commit().await?;
            }
            Plan::Read(_) => {
                let read = |open: &OpenCall| match self.plan(open, false) {
                    Plan::Read(arguments) => Some((open.call.clone(), arguments)),
                    _ => None,
                };
                let reads = open.iter().map_while(read).take(PARALLEL_READS * 4).collect();
                self.read(reads).await?;
            }
            Plan::Effect(arguments) => self.act(call, arguments).await?,
            Plan::Query(query) => {
                let result = query.answer(self.work.run, self.work.settings).await;
                self.commit_results(vec![(call.id.clone(), result)]).await?;
            }
            Plan::Report(report) => {
                let conclusion = self
                    .judge_report(report.map_err(ReportFault::Arguments), &call.arguments)
                    .await?;
                let mut step = self.work.run.record();
                conclusion.record(&mut step, Some(&call.id));
                step.commit().await?;
            }
            Plan::Message(message) => self.message_child(call, message).await?,
            Plan::Park(kind, arguments) => self.park(call, kind, &arguments).await?,
        }
        Ok(())
    }

    pub(super) fn open_calls(&self) -> Vec<OpenCall> {
        let run = &*self.work.run;
        if run.open_calls().is_empty() {
            return Vec::new();
        }
        let blocks = run.history().iter().rev().find_map(Item::blocks).unwrap_or_default();
        let if_open = |call: &ToolCall| {
            let open = run.open_calls().iter().find(|open| open.id == call.id)?;
            Some(OpenCall { call: call.clone(), decided: open.request.zip(open.decision.clone()) })
        };
        calls_of(blocks).filter_map(if_open).collect()
    }

    async fn park(
        &mut self,
        call: &ToolCall,
        kind: RequestKind,
        arguments: &Value,
    ) -> Result<(), RunError> {
        self.work.run.record().request(&call.id, kind, &call.name, arguments).commit().await?;
        Ok(())
    }

    async fn message_child(
        &mut self,
        call: &ToolCall,
        message: PendingMessage,
    ) -> Result<(), RunError> {
        let PendingMessage { to, text, describe, arguments, is_approved } = message;
        let children = self.work.run.children().await?;
        let recipient = recipient(&to, |name| children.iter().find(|it| it.id.name() == name));
        let attempt = Attempt {
            tool: &call.name,
            access: Access::Read,
            is_external: false,
            arguments: &arguments,
            recipient,
        };
        let permission = self.rules().decide(&attempt);
        let instant = match (permission, recipient) {
            (_, None) => {
                Instant::Result(Err(ToolError::Model(format!("you have no child named {to:?}"))))
            }
            (Permission::Deny, _) => Instant::Result(Err(not_allowed())),
            (Permission::Ask, _) if !is_approved => {
                return self.park(call, RequestKind::Approval, &arguments).await;
            }
            // By its plain name, so that the child that gets it is the one that was judged.
            (_, Some(child)) => {
                Instant::Act(Action::Send { to: child.id.name().to_owned(), text }, describe)
            }
        };
        let mut step = self.work.run.record();
        record_instant(&mut step, vec![(call.id.clone(), instant)]);
        step.commit().await?;
        Ok(())
    }

    /// Records what has to be on record before these tools are used.
    async fn will_use(&mut self, tools: &[&str]) -> Result<(), RunError> {
        let pins_to_host =
            |tool: &&str| self.function(tool).is_none_or(|it| it.traits().pins_to_host);
        if tools.iter().any(pins_to_host) {
            self.work.run.pin_to_host().await?;
        }
        let toolbox = &self.work.settings.toolbox;
        let needs_close = |tool: &&str| self.function(tool).is_none() && toolbox.needs_close(tool);
        if !self.is_toolbox_open && tools.iter().any(needs_close) {
            self.work.run.record().open_resource(TOOLS).commit().await?;
            self.is_toolbox_open = true;
        }
        Ok(())
    }

    /// Gets a call of a function or of the toolbox ready. After an error it has had no effect.
    async fn prepare_call(
        &self,
        call: &ToolCall,
        arguments: Value,
    ) -> Result<Prepared<CallResult>, ToolError> {
        self.work.run.reporter().report(Activity::Tool(headline(&call.name, &arguments)));
        if let Some(function) = self.function(&call.name) {
            return Ok(self.prepare_function(function, call, arguments));
        }
        let turn = self.work.run.tree_turn();
        let paths = self.path_rules(call);
        self.bench.prepare(Invocation { tool: &call.name, arguments, turn, paths }).await
    }

    /// Runs calls that change nothing, and commits their results.
    async fn read(&mut self, calls: Vec<(ToolCall, Value)>) -> Result<(), RunError> {
        let tools: Vec<&str> = calls.iter().map(|(call, _)| call.name.as_str()).collect();
        self.will_use(&tools).await?;
        let this = &*self;
        let read_one = |(call, arguments): (ToolCall, Value)| async move {
            let result = match this.prepare_call(&call, arguments).await {
                Ok(prepared) => prepared.start().await,
                Err(error) => Err(error),
            };
            (call.id, result)
        };
        let mut results: Vec<_> =
            stream::iter(calls).map(read_one).buffered(PARALLEL_READS).collect().await;
        // Results keep their order, so a read that has to wait takes the later ones with it.
        let stop = results.iter().enumerate().find_map(|(at, (_, result))| match result {
            Ok(_) | Err(ToolError::Model(_)) => None,
            Err(error) => Some((at, error.clone())),
        });
        let Some((at, error)) = stop else { return self.commit_results(results).await };
        results.truncate(at);
        self.commit_results(results).await?;
        Err(error.into())
    }

    /// Runs a call with side effects. Its start is committed first.
    async fn act(&mut self, call: &ToolCall, arguments: Value) -> Result<(), RunError> {
        self.will_use(&[&call.name]).await?;
        let result = match self.prepare_call(call, arguments).await {
            Ok(prepared) => {
                self.work.run.record().start_call(&call.id).commit().await?;
                // From here on it cannot be made again, so the model hears of any trouble.
                let result = self.listener.unless_interrupted(prepared.start()).await;
                result.unwrap_or_else(|| Err(cut_short()))
            }
            Err(error @ ToolError::Model(_)) => Err(error),
            Err(error) => return Err(error.into()),
        };
        self.commit_results(vec![(call.id.clone(), result)]).await
    }

    async fn commit_results(&mut self, results: Vec<(String, CallResult)>) -> Result<(), RunError> {
        let mut step = self.work.run.record();
        for (id, mut result) in results {
            let (Ok(text)
            | Err(
                ToolError::Model(text)
                | ToolError::NeedsOperator(text)
                | ToolError::Transient(text),
            )) = &mut result;
            self.work.settings.models.hide_keys(text);
            step.result(&id, Item::result(&id, result));
        }
        step.commit().await?;
        Ok(())
    }
}
