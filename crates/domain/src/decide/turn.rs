//! What a run records: replies, calls, results and answers.

use std::collections::BTreeSet;

use crate::refusal::refuse;
use crate::{Decider, Event, Json, Key, Refusal, RequestKind, RunId, Stored, Usage, Verdict};

impl Decider<'_> {
    /// Begins a turn with the model's reply and the ids of the calls that it makes.
    pub fn reply(&mut self, run: RunId, item: Json, calls: Vec<String>) -> Result<(), Refusal> {
        let session = self.between_turns(run)?;
        if calls.iter().collect::<BTreeSet<_>>().len() < calls.len() {
            refuse!(Invalid, "two calls of one turn have the same id");
        }
        self.emit(Event::Replied { session, item, calls });
        Ok(())
    }

    /// Adds an item that is neither a reply nor a result.
    pub fn append(&mut self, run: RunId, item: Json) -> Result<(), Refusal> {
        let session = self.between_turns(run)?;
        self.emit(Event::Appended { session, item, progress: false });
        Ok(())
    }

    /// Replaces the history with a summary and its last `keep` entries.
    pub fn compact(&mut self, run: RunId, item: Json, keep: u32) -> Result<(), Refusal> {
        let session = self.between_turns(run)?;
        self.emit(Event::Compacted { session, item, keep });
        Ok(())
    }

    /// Counts a model call toward the tree's budget.
    pub fn spend(&mut self, run: RunId, usage: Usage) -> Result<(), Refusal> {
        let session = self.current(run)?;
        self.emit(Event::Spent { session, usage });
        Ok(())
    }

    /// Records that a call with side effects is about to run, so that it is never repeated.
    pub fn start_call(&mut self, run: RunId, call: String) -> Result<(), Refusal> {
        let session = self.with_open_call(run, &call)?;
        self.emit(Event::CallStarted { session, call });
        Ok(())
    }

    /// Gives a call its one result.
    pub fn finish_call(&mut self, run: RunId, call: String, item: Json) -> Result<(), Refusal> {
        let session = self.with_open_call(run, &call)?;
        self.emit(Event::Returned { session, call, item, answer: None });
        Ok(())
    }

    /// Parks a call until a decision comes from outside. The run ends with this step.
    pub fn request(
        &mut self,
        run: RunId,
        call: String,
        kind: RequestKind,
        tool: String,
        arguments: Json,
    ) -> Result<(), Refusal> {
        let session = self.with_open_call(run, &call)?;
        self.emit(Event::Requested { session, call, kind, tool, arguments });
        Ok(())
    }

    /// Records that the session is about to open something that finalizing must close.
    pub fn open(&mut self, run: RunId, resource: String) -> Result<(), Refusal> {
        let session = self.current(run)?;
        if !self.tree[session].resources.contains(&resource) {
            self.emit(Event::Opened { session, resource });
        }
        Ok(())
    }

    /// Sets a fact for the outcome, or removes it with `null`.
    pub fn detail(&mut self, run: RunId, name: String, value: Json) -> Result<(), Refusal> {
        let session = self.current(run)?;
        if !value.is_null() || self.tree[session].details.contains_key(&name) {
            self.emit(Event::DetailSet { session, name, value });
        }
        Ok(())
    }

    /// Gives an answer. It ends the run, unless the last safe point left envelopes behind for size:
    /// otherwise one burst of mail would cost a chain of successors.
    pub fn answer(
        &mut self,
        run: RunId,
        text: String,
        verdict: Option<Verdict>,
    ) -> Result<(), Refusal> {
        let session = self.current(run)?;
        self.record_answer(session, text, verdict);
        self.close_after_answer(session);
        Ok(())
    }

    /// Gives a call its result and answers, with a text that is stored once for both. The item has
    /// [`ANSWER_STAND_IN`](crate::ANSWER_STAND_IN) where the text belongs.
    pub fn finish_call_with_answer(
        &mut self,
        run: RunId,
        call: String,
        item: Json,
        text: String,
    ) -> Result<(), Refusal> {
        let session = self.with_open_call(run, &call)?;
        let answer = Some(self.tree.position + 1);
        self.emit(Event::Returned { session, call, item, answer });
        self.emit(Event::Answered { session, text: Stored::Text(text), verdict: None });
        self.close_after_answer(session);
        Ok(())
    }

    fn close_after_answer(&mut self, session: Key) {
        if self.tree[session].run().is_some_and(|run| !run.left_behind) {
            self.close(session);
        }
    }

    pub(super) fn record_answer(&mut self, session: Key, text: String, verdict: Option<Verdict>) {
        // The step's reply, if it has one, is among the last few events of this commit.
        let mut recent = self.events.iter().rev().zip((0..self.tree.position).rev()).take(8);
        let reply = recent.find_map(|(event, at)| match event {
            Event::Replied { session: speaker, item, .. } if *speaker == session => {
                Some((at, item))
            }
            _ => None,
        });
        let text = match reply {
            Some((at, item)) => Stored::within(text, at, item),
            None => Stored::Text(text),
        };
        self.emit(Event::Answered { session, text, verdict });
    }

    pub(super) fn between_turns(&self, run: RunId) -> Result<Key, Refusal> {
        let session = self.current(run)?;
        if let Some(call) = self.tree[session].calls.first() {
            refuse!(Invalid, "the call `{}` needs its result first", call.id);
        }
        Ok(session)
    }

    /// The run's session, if it has this call open.
    pub fn with_open_call(&self, run: RunId, call: &str) -> Result<Key, Refusal> {
        let session = self.current(run)?;
        if self.tree[session].call(call).is_none() {
            refuse!(Invalid, "no call with the id `{call}` is waiting for a result");
        }
        Ok(session)
    }
}
