//! Following one prompt's turn to its end, and mirroring it in the transcript.

use std::time::Duration;

use homing_acp::{Call, Event, StopReason, ToolRequest, Trouble, TroubleKind};
use homing_domain::MAX_TEXT;
use homing_runtime::{Activity, Run, RunError, Step, Usage};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::agent::{Agent, explain};
use super::driver::Driver;
use super::note::{self, Note};
use super::permission;
use crate::model::{Block, Stop, ToolCall};
use crate::runner::clip::clip;
use crate::runner::item::{Item, text_of};
use crate::tool::ToolError;

/// How long an agent has to end its turn, once it has been asked to or been cancelled.
const ENDING_TIME: Duration = Duration::from_secs(30);
/// Bytes of a call's result that the transcript keeps. The agent has all of it.
const RESULT_BYTES: usize = 16 << 10;
const MAX_DEATHS: usize = 3;

enum Input {
    Event(Event),
    OwnCall(ToolRequest),
    Gone,
    Timeout,
}

/// Why a turn is not followed any further.
enum Ending {
    Stopped(Result<StopReason, Trouble>),
    /// The call with this id waits for a person.
    Parked(String),
    /// A call of our tools has ended the run.
    RunOver,
    Gone,
    Silent,
}

/// What the agent has said and used since the last entry.
pub(super) struct Reply {
    item: Item,
    calls: Vec<String>,
    usage: Option<Usage>,
}

impl Reply {
    /// Begins the step that stores it as a turn, with its calls open.
    pub(super) fn begin(self, run: &mut Run<Item>) -> Step<'_, Item> {
        let mut step = run.step(self.item);
        for call in self.calls {
            step.call(call);
        }
        if let Some(usage) = self.usage {
            step.spend(usage);
        }
        step
    }

    /// The same, as no turn.
    fn append(self, run: &mut Run<Item>) -> Step<'_, Item> {
        let mut step = run.record();
        step.append(self.item);
        if let Some(usage) = self.usage {
            step.spend(usage);
        }
        step
    }
}

impl Agent {
    pub(super) fn interrupt(&mut self) {
        if !self.turn.is_interrupted {
            self.turn.is_interrupted = true;
            self.turn.ending_since = Some(Instant::now());
            self.client.cancel();
        }
    }

    async fn next_input(&mut self, stall_timeout: Duration) -> Input {
        if !self.turn.deferred.is_empty() {
            self.turn.ending_since.get_or_insert_with(Instant::now);
        }
        let deadline = match self.turn.ending_since {
            Some(since) => since + ENDING_TIME.min(stall_timeout),
            None => Instant::now() + stall_timeout,
        };
        // Here and not below, where an agent that never stops talking would hold it off.
        if deadline <= Instant::now() {
            return Input::Timeout;
        }
        let own_call = async { self.server.as_mut()?.next().await };
        tokio::select! {
            // Text comes before the call that follows it.
            biased;
            event = self.client.next() => event.map_or(Input::Gone, Input::Event),
            Some(request) = own_call => Input::OwnCall(request),
            () = sleep_until(deadline) => Input::Timeout,
        }
    }
}

impl Driver<'_> {
    /// Follows the agent's turn, and gives the agent back if it can take another prompt.
    pub(super) async fn follow(&mut self, mut agent: Agent) -> Result<Option<Agent>, RunError> {
        let ending = loop {
            let input = agent.next_input(self.host.config.stall_timeout).await;
            if let Some(ending) = self.take_in(&mut agent, input).await? {
                break ending;
            }
        };
        match ending {
            Ending::Parked(id) => {
                // The time that a person takes is not the agent's.
                agent.turn.ending_since = None;
                self.host.keep(self.request_name(&id), agent).await;
                Ok(None)
            }
            Ending::RunOver => Ok(Some(agent)),
            Ending::Stopped(Ok(reason)) => {
                self.record_end(&mut agent, reason).await?;
                Ok(Some(agent))
            }
            // Some agents report a cancel as an error.
            Ending::Stopped(Err(trouble))
                if agent.turn.is_interrupted && trouble.kind == TroubleKind::Failure =>
            {
                self.record_end(&mut agent, StopReason::Cancelled).await?;
                Ok(Some(agent))
            }
            Ending::Gone | Ending::Silent if agent.turn.is_interrupted => {
                self.record_end(&mut agent, StopReason::Cancelled).await?;
                agent.close().await;
                Ok(None)
            }
            Ending::Stopped(Err(trouble)) => Err(self.stop_for_trouble(agent, trouble).await?),
            Ending::Silent => Err(self.stop_for_stall(agent).await?),
            Ending::Gone => Err(self.stop_for_death(agent).await?),
        }
    }

    async fn take_in(
        &mut self,
        agent: &mut Agent,
        input: Input,
    ) -> Result<Option<Ending>, RunError> {
        let reporter = self.turns.work.run.reporter();
        match input {
            Input::Event(Event::Text(text)) => {
                agent.turn.text.push_str(&text);
                if agent.turn.text.len() > MAX_TEXT {
                    let most = MAX_TEXT >> 20;
                    return Err(RunError::fail(format!("{} said over {most} MiB", agent.name)));
                }
                reporter.report(Activity::Text(self.hide_keys(text)));
            }
            Input::Event(Event::Working(title)) => {
                reporter.report(Activity::Tool(self.hide_keys(title).chars().take(80).collect()));
            }
            Input::Event(Event::Called(call)) => {
                self.mirror_call(agent, &call).await?;
                reporter.report(Activity::Thinking);
            }
            Input::Event(Event::Permission(request)) => {
                return Ok(self.answer_request(agent, *request).await?.map(Ending::Parked));
            }
            Input::Event(Event::Usage { context, cost_usd }) => {
                agent.turn.meter.observe(context, cost_usd);
            }
            Input::Event(Event::Ended(result, tokens)) => {
                agent.turn.meter.finish(tokens);
                return Ok(Some(Ending::Stopped(result)));
            }
            Input::Event(Event::Alive) => {}
            Input::OwnCall(request) => {
                self.answer_own_call(agent, request).await?;
                return Ok(self.turns.work.run.is_over().then_some(Ending::RunOver));
            }
            Input::Timeout if !agent.turn.is_interrupted && !agent.turn.deferred.is_empty() => {
                agent.interrupt();
            }
            Input::Timeout => return Ok(Some(Ending::Silent)),
            Input::Gone => return Ok(Some(Ending::Gone)),
        }
        Ok(None)
    }

    /// Whether the next safe point would stop the session. A turn may last for hours, so it is
    /// ended for that.
    pub(super) fn is_at_limit(&self) -> bool {
        let run = &self.turns.work.run;
        run.turns_left() == 0 || run.is_budget_spent()
    }

    /// A call with an id that no other has.
    pub(super) fn call(&self, id_prefix: &str, name: String, arguments: &Value) -> ToolCall {
        let id = format!("{id_prefix}{}", self.history().len());
        ToolCall { id, name, arguments: self.hide_keys(arguments.to_string()) }
    }

    pub(super) fn reply(&self, agent: &mut Agent, calls: Vec<ToolCall>, note: Note) -> Reply {
        let text = self.hide_keys(std::mem::take(&mut agent.turn.text));
        let text = Some(text.trim()).filter(|text| !text.is_empty());
        let ids = calls.iter().map(|call| call.id.clone()).collect();
        let mut blocks = Vec::from_iter(text.map(|text| Block::Text(text.to_owned())));
        blocks.extend(calls.into_iter().map(Block::Call));
        let (usage, cost_usd) = agent.turn.meter.take(agent.habits, self.history());
        Reply { item: Note { cost_usd, ..note }.on(Item::assistant(blocks)), calls: ids, usage }
    }

    /// Stores a call together with its result.
    pub(super) async fn record_call(
        &mut self,
        agent: &mut Agent,
        call: ToolCall,
        result: Item,
    ) -> Result<(), RunError> {
        let id = call.id.clone();
        let reply = self.reply(agent, vec![call], Note::default());
        let run = &mut *self.turns.work.run;
        if run.turns_left() > 0 {
            reply.begin(run).result(id, result).commit().await?;
        } else {
            reply.append(run).append(result).commit().await?;
        }
        Ok(())
    }

    /// Stores a call that the agent has run itself. Each counts as a turn.
    async fn mirror_call(&mut self, agent: &mut Agent, call: &Call) -> Result<(), RunError> {
        // Those are stored as they are answered.
        if self.turns.offers.names().any(|tool| call.looks_like_ours(tool)) {
            return Ok(());
        }
        let (tool, arguments) = permission::describe(call, &agent.folder);
        let stored = self.call("call-", tool, &arguments);
        let output = clip(&self.hide_keys(call.output()), RESULT_BYTES);
        let result = if call.has_failed { Err(ToolError::Model(output)) } else { Ok(output) };
        let result = Item::result(&stored.id, result);
        self.record_call(agent, stored, result).await?;
        if self.is_at_limit() {
            agent.interrupt();
        }
        Ok(())
    }

    async fn record_end(&mut self, agent: &mut Agent, reason: StopReason) -> Result<(), RunError> {
        let deferred = std::mem::take(&mut agent.turn.deferred);
        let is_cut_off = agent.turn.is_interrupted && deferred.is_empty();
        if is_cut_off || self.turns.work.run.turns_left() == 0 {
            return self.record_cut(agent, "Homing ended the turn.", Note::default()).await;
        }
        let stop = match reason {
            _ if !deferred.is_empty() => Stop::End,
            StopReason::EndTurn => Stop::End,
            StopReason::MaxTokens => Stop::Length,
            StopReason::Refusal => Stop::Refusal(format!("{} gave no reason", agent.name)),
            StopReason::Cancelled => {
                let cause = format!("{} cancelled its own turn", agent.name);
                self.record_cut(agent, &cause, Note::default()).await?;
                return Err(RunError::fail(cause));
            }
        };
        let mut reply = self.reply(agent, deferred, Note { ended: true, ..Note::default() });
        if stop == Stop::End {
            // It is judged once it is stored, since a check can take long.
            reply.item.before_check = reply.calls.is_empty();
            reply.begin(self.turns.work.run).commit().await?;
            return Ok(());
        }
        let text = text_of(reply.item.blocks().unwrap_or_default());
        let conclusion = self.turns.judge_prose(text, &stop).await?;
        let mut step = reply.begin(self.turns.work.run);
        conclusion.record(&mut step, None);
        step.commit().await?;
        Ok(())
    }

    /// Stores why a turn did not end in good order, and what it used. Its last text is not kept as
    /// a reply, since it may be the error itself.
    async fn record_cut(
        &mut self,
        agent: &mut Agent,
        why: &str,
        note: Note,
    ) -> Result<(), RunError> {
        let (usage, cost_usd) = agent.turn.meter.take(agent.habits, self.history());
        let item = Item::reminder(&self.hide_keys(why.to_owned()));
        let reply = Reply { item: Note { cost_usd, ..note }.on(item), calls: Vec::new(), usage };
        reply.append(self.turns.work.run).commit().await?;
        Ok(())
    }

    async fn stop_for_trouble(
        &mut self,
        mut agent: Agent,
        trouble: Trouble,
    ) -> Result<RunError, RunError> {
        let error = explain(&agent.name, &trouble);
        self.record_cut(&mut agent, &error.to_string(), Note::default()).await?;
        agent.close().await;
        Ok(match error {
            ToolError::Transient(reason) => {
                RunError::retry(self.hide_keys(reason), trouble.resets_in)
            }
            error => self.stop_for(error),
        })
    }

    /// opencode, for one, meets a usage limit in silence.
    async fn stop_for_stall(&mut self, mut agent: Agent) -> Result<RunError, RunError> {
        let seconds = self.host.config.stall_timeout.as_secs_f64();
        let reason = format!("{} was silent for {seconds} s (acp.stall_timeout)", agent.name);
        self.record_cut(&mut agent, &reason, Note::default()).await?;
        agent.client.cancel();
        agent.close().await;
        Ok(RunError::retry(reason, None))
    }

    async fn stop_for_death(&mut self, mut agent: Agent) -> Result<RunError, RunError> {
        let name = agent.name.clone();
        let note = Note { died: true, ..Note::default() };
        self.record_cut(&mut agent, &format!("{name} ended in mid-turn."), note).await?;
        let how = self.hide_keys(agent.close().await);
        let deaths = note::deaths_in_a_row(self.history());
        Ok(if deaths < MAX_DEATHS {
            RunError::retry(format!("in mid-turn, {name} {how}"), None)
        } else {
            RunError::fail(format!("outcome unknown: {deaths} times in a row, {name} {how}"))
        })
    }
}
