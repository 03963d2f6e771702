//! What a child that runs out of turns can still tell its parent.
//!
//! The last word is the last of its turns, not one more, so `max_turns` still bounds model calls.

use homing_runtime::{Action, RunError, Step};

use super::clip::clip;
use super::instant::Instant;
use super::item::{Item, RetryReason, calls_of, text_of};
use super::loop_state::Loop;
use crate::definitions::Kind;

/// With fewer turns than this, an agent is meant to use them all, and its last is like any other.
const MIN_TURNS: u32 = 4;

/// Opens a last word that is a whole answer. Any other is taken for unfinished work, so a model
/// that overlooks this is never reported as completed.
const FINISHED: &str = "FINISHED";

/// A detail is shown to the parent whole.
const MAX_DETAIL: usize = 4 << 10;

/// The answer in a last word, if it says that the task is finished.
pub(super) fn finished_answer(text: &str) -> Option<&str> {
    let (first_line, answer) = text.trim_start().split_once('\n')?;
    let word = first_line.trim_matches(|c: char| !c.is_alphanumeric());
    (word == FINISHED).then(|| answer.trim_start_matches(['\r', '\n']))
}

/// Keeps the text of a last turn that goes to sleep. Its session fails when it is woken, with no
/// run that could give an output.
pub(super) fn keep_if_sleeping(step: &mut Step<'_, Item>, calls: &[(String, Instant)], text: &str) {
    let sleeps = |(_, call): &(String, Instant)| {
        matches!(call, Instant::Act(Action::Wait(_) | Action::Ask(_), _))
    };
    if calls.iter().any(sleeps) {
        step.detail("last_word", clip(text, MAX_DETAIL));
    }
}

impl Loop<'_> {
    /// Whether this is a model whose parent would want to hear how far it got.
    pub(super) fn gets_last_word(&self) -> bool {
        let spec = &self.work.spec;
        spec.definition.kind == Kind::Model && !spec.reviews && self.work.run.session().depth() > 0
    }

    /// Tells a child that is still calling tools that its next turn is its last.
    pub(super) async fn announce_last_turn(&mut self) -> Result<(), RunError> {
        let run = &*self.work.run;
        if run.turns_left() != 1 || run.turns() + 1 < MIN_TURNS || !self.gets_last_word() {
            return Ok(());
        }
        let last_reply = run.history().iter().rev().find_map(Item::blocks).unwrap_or_default();
        if calls_of(last_reply).next().is_none() || self.is_last_word() {
            return Ok(());
        }
        let if_finished = match self.work.spec.report_tool() {
            Some(tool) => format!("call {}", tool.name),
            None => format!("write {FINISHED} alone on the first line, and then your answer"),
        };
        let notice = format!(
            "This is your last turn (max_turns), so you will not see the result of another call. \
             Reply in text with what you have found, what you have changed and what is left to do. \
             Only if the whole task is done, {if_finished}."
        );
        let item = Item { retry_reason: Some(RetryReason::LastTurn), ..Item::reminder(&notice) };
        self.work.run.record().append(item).commit().await?;
        Ok(())
    }

    /// Whether the reply that is to be judged follows that notice.
    pub(super) fn is_last_word(&self) -> bool {
        let earlier = match self.work.run.history() {
            [earlier @ .., reply] if reply.before_check => earlier,
            all => all,
        };
        let mut since_reply = earlier.iter().rev().take_while(|item| item.blocks().is_none());
        since_reply.any(|item| item.retry_reason == Some(RetryReason::LastTurn))
    }

    /// Fails a child that has no turn left, as the next safe point would, but with its latest text.
    pub(super) async fn stop_if_out_of_turns(&mut self) -> Result<(), RunError> {
        if self.work.run.turns_left() == 0 && !self.work.run.is_over() && self.gets_last_word() {
            let output = self.latest_text();
            self.work.run.record().fail_out_of_turns(output).commit().await?;
        }
        Ok(())
    }

    /// The last thing that the model said in this assignment.
    pub(super) fn latest_text(&self) -> Option<String> {
        let run = &*self.work.run;
        let replies = run.history().iter().rev().filter_map(Item::blocks);
        replies.take(run.turns() as usize).map(text_of).find(|text| !text.trim().is_empty())
    }
}
