//! Answering an agent's requests for permission: by the rules, from the store, or through a person.

use homing_acp::PermissionRequest;
use homing_domain::sha256;
use homing_runtime::{Decision, RequestKind, RunError};
use serde_json::Value;

use super::agent::Agent;
use super::driver::Driver;
use super::note::{self, Decided, Note};
use super::{permission, prompt};
use crate::model::ToolCall;
use crate::permissions::Permission;
use crate::runner::item::{Item, calls_of};
use crate::runner::labels::GRANT;
use crate::tool::ToolError;

/// Starts the id of a call that stands for a request. The call that then runs has an entry of its
/// own, since the agent may do other things first, and nothing can be stored while a call is open.
const ID_PREFIX: &str = "request-";

const DENIED_BY_RULE: &str = "A permission rule, or the paths that you may write, forbid this call. \
    Do not look for a way around that; go on without it, and say so.";

const MAKE_IT_AGAIN: &str = "The user approved this call, but it has not run. Make exactly the \
    same call again, and it will be let through once.";

pub(super) fn is_request_id(id: &str) -> bool {
    id.starts_with(ID_PREFIX)
}

fn fingerprint(call: &ToolCall) -> String {
    sha256(format!("{} {}", call.name, call.arguments))
}

fn started(call: &ToolCall) -> Note {
    Note { started: Some(prompt::summary(&call.name, &call.arguments)), ..Note::default() }
}

impl Driver<'_> {
    /// Answers a request, or parks it. Then the run is over, and this is the id of its call.
    pub(super) async fn answer_request(
        &mut self,
        agent: &mut Agent,
        request: PermissionRequest,
    ) -> Result<Option<String>, RunError> {
        if agent.turn.is_interrupted || self.is_at_limit() {
            agent.client.reject(&request);
            agent.interrupt();
            return Ok(None);
        }
        // `--allow` may have widened it since the run began.
        self.turns.grant = self.turns.work.run.assignment().label(GRANT)?.unwrap_or_default();
        let (tool, arguments) = permission::describe(&request.call, &agent.folder);
        let verdict = permission::judge_any(&self.turns.rules(), &tool, &arguments);
        let call = self.call(ID_PREFIX, tool, &arguments);
        let fingerprint = fingerprint(&call);
        let assignment = self.turns.work.run.assignment().number();
        let stored = note::unused_decision(self.history(), assignment, &fingerprint);
        match (verdict, stored.map(|decided| decided.denial.clone())) {
            (Permission::Deny, _) => {
                let denial = Item::result(&call.id, Err(ToolError::Model(DENIED_BY_RULE.into())));
                self.record_call(agent, call, denial).await?;
                agent.deny(&request);
            }
            (_, Some(Some(reason))) => {
                let denial = Item::result(&call.id, Err(ToolError::Model(reason)));
                let note = Note { used: Some(fingerprint), ..Note::default() };
                self.record_call(agent, call, note.on(denial)).await?;
                agent.deny(&request);
            }
            (_, Some(None)) => {
                // Stored first, so that one approval never lets two calls through.
                let note = Note { used: Some(fingerprint), ..started(&call) };
                let item = note.on(Item::reminder("The call that was approved is let through."));
                self.turns.work.run.record().append(item).commit().await?;
                agent.allow(&request)?;
            }
            (Permission::Allow, None) => agent.allow(&request)?,
            (Permission::Ask, None) => {
                let shown: Value = serde_json::from_str(&call.arguments)?;
                let reply = self.reply(agent, vec![call.clone()], Note::default());
                let mut step = reply.begin(self.turns.work.run);
                step.request(&call.id, RequestKind::Approval, &call.name, &shown).commit().await?;
                agent.turn.parked = Some(request);
                return Ok(Some(call.id));
            }
        }
        Ok(None)
    }

    /// What a parked request is called among those of all trees.
    pub(super) fn request_name(&self, id: &str) -> String {
        let run = &self.turns.work.run;
        format!("{} {} {id}", run.assignment().incarnation(), run.session())
    }

    /// If this run continues one that parked a request, gives the decision to the process that
    /// asked and follows its turn. If that is gone, the decision is stored for the next.
    pub(super) async fn pass_on_decision(&mut self) -> Result<Option<Agent>, RunError> {
        let Some((call, denial)) = self.decided_request() else { return Ok(None) };
        let mut agent = self.host.take(&self.request_name(&call.id));
        let request = agent.as_mut().and_then(|agent| agent.turn.parked.take());
        let result = |text: &str| match &denial {
            Some(reason) => Item::result(&call.id, Err(ToolError::Model(reason.clone()))),
            None => Item::result(&call.id, Ok(text.to_owned())),
        };
        let run = &mut *self.turns.work.run;
        let Some((mut agent, request)) = agent.zip(request) else {
            let decided = Decided {
                fingerprint: fingerprint(&call),
                assignment: run.assignment().number(),
                denial: denial.clone(),
            };
            let item = Note { decided: Some(decided), ..Note::default() }.on(result(MAKE_IT_AGAIN));
            run.record().result(&call.id, item).commit().await?;
            return Ok(None);
        };
        let item = result("The user approved this call.");
        if denial.is_some() {
            run.record().result(&call.id, item).commit().await?;
            agent.deny(&request);
        } else {
            run.record().result(&call.id, started(&call).on(item)).commit().await?;
            agent.allow(&request)?;
        }
        self.follow(agent).await
    }

    /// The open call that stands for a request, and what the agent is told if it was not approved.
    fn decided_request(&self) -> Option<(ToolCall, Option<String>)> {
        let open = self.turns.work.run.open_calls().iter().find(|it| is_request_id(&it.id))?;
        let blocks = self.history().iter().rev().find_map(Item::blocks)?;
        let call = calls_of(blocks).find(|call| call.id == open.id)?;
        let reason = match &open.decision {
            Some(Decision::Approve) => return Some((call.clone(), None)),
            Some(Decision::Deny(reason)) => reason.as_str(),
            _ => "",
        };
        let denial = format!("The user denied this call. {reason}");
        Some((call.clone(), Some(denial.trim_end().to_owned())))
    }
}

impl Agent {
    fn allow(&mut self, request: &PermissionRequest) -> Result<(), RunError> {
        if self.client.allow(request) {
            return Ok(());
        }
        Err(RunError::fail(format!("{} offers no way to allow a call just once", self.name)))
    }

    /// Only a prompt can carry the reason, so the turn is ended for one. Some agents would end it
    /// anyway, and others would go on without knowing why.
    fn deny(&mut self, request: &PermissionRequest) {
        self.client.reject(request);
        self.turn.deferred.clear();
        self.interrupt();
    }
}
