//! An agent's calls of our own tools, which come over MCP and are answered by the built-in loop.

use homing_acp::ToolRequest;
use homing_runtime::{Action, RunError};

use super::agent::Agent;
use super::driver::Driver;
use super::note::Note;
use crate::model::{Message, ToolCall, ToolResult};
use crate::runner::instant::Instant;
use crate::runner::item::{Item, calls_of};
use crate::runner::labels::GRANT;
use crate::runner::plan::{OpenCall, Plan};

const ID_PREFIX: &str = "homing-";

/// Calls that wait for the end of one turn.
const MAX_DEFERRED: usize = 64;

const END_YOUR_TURN: &str = "Noted. End your turn now, and make no further call. What comes of \
    this will be your next message.";

const TOO_LATE: &str = "This call was not made, because your turn is being ended.";

const REPEAT: &str = "You had made this very call already, so it was not made again. To start a \
    second child on the same task, give it another name.";

pub(super) fn is_own_id(id: &str) -> bool {
    id.starts_with(ID_PREFIX)
}

impl Driver<'_> {
    pub(super) async fn answer_own_call(
        &mut self,
        agent: &mut Agent,
        request: ToolRequest,
    ) -> Result<(), RunError> {
        if agent.turn.is_interrupted || self.is_at_limit() {
            request.respond(TOO_LATE, true);
            agent.interrupt();
            return Ok(());
        }
        self.turns.grant = self.turns.work.run.assignment().label(GRANT)?.unwrap_or_default();
        let call = self.call(ID_PREFIX, request.tool.clone(), &request.arguments);
        if let Some(earlier) = earlier_result(self.history(), &call) {
            let text = format!("{}\n{REPEAT}", earlier.text);
            let result = Item::result(&call.id, Ok(text.clone()));
            self.record_call(agent, call, result).await?;
            request.respond(&text, false);
            return Ok(());
        }
        if self.ends_the_run(&call) {
            request.respond(END_YOUR_TURN, false);
            agent.defer(call);
            return Ok(());
        }
        let id = call.id.clone();
        let reply = self.reply(agent, vec![call], Note::default());
        reply.begin(self.turns.work.run).commit().await?;
        self.turns.answer_calls().await?;
        match result_of(self.history(), &id) {
            Some(result) => request.respond(&result.text, result.is_error),
            None => request.respond(END_YOUR_TURN, false),
        }
        Ok(())
    }

    /// Such a call is made once the agent's turn has ended, so that the turn's usage can still be
    /// stored, and the agent's own history is left in good order.
    fn ends_the_run(&self, call: &ToolCall) -> bool {
        let plan = self.turns.plan(&OpenCall { call: call.clone(), decided: None }, false);
        matches!(
            plan,
            Plan::Park(..)
                | Plan::Report(_)
                | Plan::Instant(Instant::Act(Action::Wait(_) | Action::Ask(_), _))
        )
    }
}

impl Agent {
    fn defer(&mut self, mut call: ToolCall) {
        let deferred = &mut self.turn.deferred;
        let is_repeat = |earlier: &ToolCall| {
            earlier.name == call.name
                && (call.name == "wait_agents" || earlier.arguments == call.arguments)
        };
        // It polls, and will not end its turn by itself.
        if deferred.iter().any(is_repeat) {
            return self.interrupt();
        }
        call.id = format!("{}-{}", call.id, deferred.len() + 1);
        deferred.push(call);
        if deferred.len() == MAX_DEFERRED {
            self.interrupt();
        }
    }
}

fn result_of<'h>(entries: &'h [Item], id: &str) -> Option<&'h ToolResult> {
    entries.iter().rev().find_map(|item| match item.message() {
        Message::Result(result) if result.call == id => Some(result),
        _ => None,
    })
}

/// What the same spawn, message or timer gave earlier in this turn. A crash can fall between our commit and
/// the agent's record of the result, and the call that it then makes again has a new id.
fn earlier_result<'h>(history: &'h [Item], call: &ToolCall) -> Option<&'h ToolResult> {
    if !matches!(call.name.as_str(), "spawn_agent" | "send_message" | "set_timer") {
        return None;
    }
    let has_ended = |item: &Item| item.acp.as_ref().is_some_and(|note| note.ended);
    let turn = &history[history.iter().rposition(has_ended).map_or(0, |at| at + 1)..];
    let calls = turn.iter().filter_map(Item::blocks).flat_map(calls_of);
    calls
        .filter(|earlier| earlier.name == call.name && earlier.arguments == call.arguments)
        .find_map(|earlier| result_of(turn, &earlier.id).filter(|result| !result.is_error))
}
