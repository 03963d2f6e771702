//! The model loop.

use std::sync::Arc;

use homing_runtime::{Activity, RunError, Usage};

use super::calls::record_instant;
use super::interrupt::{Interruption, Listener, STOPPED};
use super::item::{Item, calls_of, shown, text_of};
use super::labels::GRANT;
use super::loop_state::Loop;
use super::offer::Offers;
use super::plan::OpenCall;
use super::work::Work;
use super::{last_word, program, prompt};
use crate::definitions::{Kind, is_mcp};
use crate::model::{Block, Message, Model, ModelError, Reply, Request, Stop, ToolCall};

impl<'a> Loop<'a> {
    pub(super) async fn new(work: Work<'a>) -> Result<Self, RunError> {
        let grant = work.run.assignment().label(GRANT)?.unwrap_or_default();
        let offers = Offers::of(&work, &grant).await?;
        let bench = work.settings.toolbox.open(work.caller.clone()).await?;
        let system = prompt::system(&work, &offers, &grant);
        Ok(Self {
            work,
            system,
            offers,
            grant,
            bench,
            is_toolbox_open: false,
            listener: Listener::default(),
        })
    }

    pub(super) async fn run(mut self) -> Result<(), RunError> {
        loop {
            // First, because a run may continue a turn that a crash or an approval cut in two.
            self.answer_calls().await?;
            self.heed_interruption().await?;
            // Before the safe point, where a limit could stop work that is done. The check may be
            // one that a kill cut off. Had mail come since, that would be last, and be answered.
            let is_unchecked = self.work.run.history().last().is_some_and(|it| it.before_check);
            if is_unchecked && !self.work.run.is_over() {
                self.check_stored_reply().await?;
            }
            self.stop_if_out_of_turns().await?;
            if !self.work.run.safe_point().await? {
                return Ok(());
            }
            self.check_repeats().await?;
            if self.work.run.is_over() {
                return Ok(());
            }
            self.refresh_offers().await?;
            if shown(self.work.run.history()).is_empty() {
                self.work.run.record().answer("Ready.").commit().await?;
                continue;
            }
            let Some(mut reply) = self.think().await? else { continue };
            self.hide_keys(&mut reply.blocks);
            self.take_turn(reply).await?;
        }
    }

    /// The next reply, or `None` if the model was interrupted or has been told to try again.
    async fn think(&mut self) -> Result<Option<Reply>, RunError> {
        if let Kind::Program { argv } = self.work.spec.definition.kind.clone() {
            return program::take_turn(&mut self.work, argv, &self.system, &self.offers.specs)
                .await
                .map(Some);
        }
        let name = self.work.spec.definition.model.as_deref().unwrap_or_default();
        // The config may have changed since the spawn, and can be put right.
        let model =
            self.work.settings.model(name, self.work.needs_price()).map_err(RunError::pause)?;
        self.make_room(&model).await?;
        self.announce_last_turn().await?;
        for thorough in [false, true] {
            let Some(result) = self.complete(&model).await? else { return Ok(None) };
            match result {
                // A summary of the task would be another task.
                Err(ModelError::Overflow(reason)) if shown(self.work.run.history()).len() == 1 => {
                    return Err(RunError::fail(format!(
                        "the task does not fit the model; shorten it, or put it in a file and name that: {reason}"
                    )));
                }
                Err(ModelError::Overflow(_)) => self.compact(&model, thorough).await?,
                result => return self.accept(result).await,
            }
        }
        let Some(result) = self.complete(&model).await? else { return Ok(None) };
        self.accept(result).await
    }

    async fn accept(
        &mut self,
        result: Result<Reply, ModelError>,
    ) -> Result<Option<Reply>, RunError> {
        match result {
            Ok(reply) => Ok(Some(reply)),
            Err(ModelError::RejectedCall(reason)) => {
                self.hand_back_rejected_call(&reason).await?;
                Ok(None)
            }
            Err(error) => Err(stop_for(error)),
        }
    }

    /// Makes one call, unless it is interrupted. The outer error is the store's.
    async fn complete(
        &mut self,
        model: &Arc<dyn Model>,
    ) -> Result<Option<Result<Reply, ModelError>>, RunError> {
        let run = &*self.work.run;
        let messages: Vec<&Message> = shown(run.history()).iter().map(Item::message).collect();
        let request = Request {
            system: &self.system,
            messages: &messages,
            tools: &self.offers.specs,
            cache_key: run.session().as_str(),
            effort: self.work.spec.definition.effort.as_deref(),
        };
        let reporter = run.reporter();
        reporter.report(Activity::Thinking);
        let on_text = |text: &str| reporter.report(Activity::Text(text.to_owned()));
        match self.listener.unless_interrupted(model.complete(request, &on_text)).await {
            None => Ok(None),
            Some(Ok(reply)) => Ok(Some(Ok(reply))),
            Some(Err(failed)) => {
                self.spend(failed.usage).await?;
                Ok(Some(Err(failed.error)))
            }
        }
    }

    /// Counts a call that gave no reply toward the budget.
    pub(super) async fn spend(&mut self, usage: Usage) -> Result<(), RunError> {
        if usage.total_tokens() > 0 {
            self.work.run.record().spend(usage).commit().await?;
        }
        Ok(())
    }

    /// A server may repeat the key that it was sent. Signed blocks have to stay as they are.
    pub(super) fn hide_keys(&self, blocks: &mut [Block]) {
        for block in blocks {
            match block {
                Block::Text(text) => self.work.settings.models.hide_keys(text),
                Block::Call(call) => self.work.settings.models.hide_keys(&mut call.arguments),
                Block::Opaque { .. } => {}
            }
        }
    }

    /// Commits the reply together with what it does at once: its answer, or its leading calls that
    /// touch nothing outside the tree.
    async fn take_turn(&mut self, reply: Reply) -> Result<(), RunError> {
        let open = |call: &ToolCall| OpenCall { call: call.clone(), decided: None };
        let calls: Vec<_> = calls_of(&reply.blocks).map(open).collect();
        // A check can take long, and what has been paid for must outlive a kill during it.
        let before_check =
            calls.is_empty() && reply.stop == Stop::End && self.work.spec.verify.is_some();
        let mut conclusion = None;
        if calls.is_empty() && !before_check {
            conclusion = Some(self.judge_prose(text_of(&reply.blocks), &reply.stop).await?);
        }
        let mut instant = self.plan_instant(&calls, reply.stop == Stop::Length);
        // Asking git for a base can fail, so such a spawn waits until the reply is stored.
        if let Some(at) = instant.iter().position(|(_, call)| self.work.needs_base(call)) {
            instant.truncate(at);
        }
        let mut last_text = None;
        if self.work.run.turns_left() == 1 && self.gets_last_word() {
            let text = Some(text_of(&reply.blocks)).filter(|text| !text.trim().is_empty());
            last_text = text.or_else(|| self.latest_text());
        }
        let prompt_tokens = Some(reply.usage.input_tokens).filter(|tokens| *tokens > 0);
        let item = Item { prompt_tokens, before_check, ..Item::assistant(reply.blocks) };
        let mut step = self.work.run.step(item);
        if reply.usage.total_tokens() > 0 {
            step.spend(reply.usage);
        }
        for open in &calls {
            step.call(&open.call.id);
        }
        if let Some(text) = last_text {
            last_word::keep_if_sleeping(&mut step, &instant, &text);
        }
        record_instant(&mut step, instant);
        if let Some(conclusion) = conclusion {
            conclusion.record(&mut step, None);
        }
        step.commit().await?;
        Ok(())
    }

    /// Judges the reply that ends the history.
    pub(super) async fn check_stored_reply(&mut self) -> Result<(), RunError> {
        let blocks = self.work.run.history().last().and_then(Item::blocks).unwrap_or_default();
        let conclusion = self.judge_prose(text_of(blocks), &Stop::End).await?;
        let mut step = self.work.run.record();
        conclusion.record(&mut step, None);
        step.commit().await?;
        Ok(())
    }

    /// Lists the tools again if the last turn called an MCP server, as that may have changed them.
    async fn refresh_offers(&mut self) -> Result<(), RunError> {
        let blocks = self.work.run.history().iter().rev().find_map(Item::blocks);
        if calls_of(blocks.unwrap_or_default()).any(|call| is_mcp(&call.name)) {
            self.offers = Offers::of(&self.work, &self.grant).await?;
        }
        Ok(())
    }

    /// Acts on an interruption. Every call must have its result by now.
    async fn heed_interruption(&mut self) -> Result<(), RunError> {
        let interruption = self.listener.signal.send_replace(None);
        if interruption == Some(Interruption::Stop) && !self.work.run.is_over() {
            let reminder = Item::reminder(STOPPED);
            self.work.run.record().append(reminder).answer("Stopped by the user.").commit().await?;
        }
        Ok(())
    }
}

/// Trouble that passes fails nobody, and trouble that a person can mend pauses.
pub(super) fn stop_for(error: ModelError) -> RunError {
    match error {
        ModelError::Transient { reason, retry_after } => RunError::retry(reason, retry_after),
        ModelError::CoolingDown { reason, remaining } => RunError::sleep(reason, remaining),
        ModelError::NeedsOperator(reason) => RunError::pause(reason),
        ModelError::Overflow(reason) => RunError::fail(format!(
            "the prompt does not fit the model even after compaction: {reason}"
        )),
        // Only a summary gets here, and it has no conversation in which to be told.
        ModelError::RejectedCall(reason) => RunError::retry(reason, None),
        ModelError::Refused(reason) => RunError::fail(reason),
    }
}
