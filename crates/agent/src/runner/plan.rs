//! How each call gets its result, and whether it needs approval first.

use homing_runtime::{Action, Decision, RequestKind};
use serde_json::Value;

use super::instant::{Instant, PendingMessage};
use super::loop_state::Loop;
use super::offer::Offer;
use super::orchestration::{Operation, Query};
use super::rules::{Attempt, Rules};
use super::skills::ReadSkill;
use super::{background, external};
use crate::access::Access;
use crate::definitions::{Permission, closest};
use crate::model::ToolCall;
use crate::tool::{CallResult, ToolError};

/// A call that has no result yet.
pub(super) struct OpenCall {
    pub(super) call: ToolCall,
    /// Its latest request, and the answer to that.
    pub(super) decided: Option<(RequestKind, Decision)>,
}

impl OpenCall {
    /// The result that a decision from outside gives it. An approval gives none.
    pub(super) fn decided_result(&self) -> Option<CallResult> {
        Some(match self.decided.as_ref()? {
            (_, Decision::Result(text)) => Ok(text.clone()),
            // This is how an external tool fails.
            (RequestKind::Result, Decision::Deny(reason)) => Err(ToolError::Model(reason.clone())),
            (_, Decision::Deny(reason)) => {
                let denial = format!("The user denied this call. {reason}");
                Err(ToolError::Model(denial.trim().to_owned()))
            }
            _ => return None,
        })
    }
}

/// How one call gets its result.
pub(super) enum Plan {
    Instant(Instant),
    Query(Box<dyn Query>),
    Report(Result<Value, ToolError>),
    Read(Value),
    Effect(Value),
    Park(RequestKind, Value),
    Message(PendingMessage),
}

impl Loop<'_> {
    /// The leading calls that one commit can decide. Later ones keep their place, since a spawn may
    /// depend on a file written before it.
    pub(super) fn plan_instant(&self, calls: &[OpenCall], is_cut: bool) -> Vec<(String, Instant)> {
        let instant = |open: &OpenCall| match self.plan(open, is_cut) {
            Plan::Instant(instant) => Some((open.call.id.clone(), instant)),
            _ => None,
        };
        calls.iter().map_while(instant).collect()
    }

    pub(super) fn plan(&self, open: &OpenCall, is_cut: bool) -> Plan {
        self.try_plan(open, is_cut)
            .unwrap_or_else(|error| Plan::Instant(Instant::Result(Err(error))))
    }

    /// An error is what the model can put right, and goes back to it as the call's result.
    fn try_plan(&self, open: &OpenCall, is_cut: bool) -> Result<Plan, ToolError> {
        let call = &open.call;
        let (tool, offer) =
            self.offers.get(&call.name).ok_or_else(|| self.unknown_tool(&call.name))?;
        if let Some(result) = open.decided_result() {
            return Ok(Plan::Instant(Instant::Result(result)));
        }
        let is_approved = open.decided.is_some();
        let arguments = self.read_arguments(call, tool, offer, is_cut);
        let (plan, access) = match offer {
            Offer::Report => return Ok(Plan::Report(arguments)),
            Offer::External(access) => {
                let arguments = arguments.clone()?;
                external::check_arguments(tool, &arguments)?;
                // After an approval this is the call's second request, which replaces the first.
                (Plan::Park(RequestKind::Result, arguments), access)
            }
            Offer::Skills => {
                let read = ReadSkill::new(&self.work, &self.grant, arguments.clone()?)?;
                (Plan::Query(Box::new(read)), Access::Read)
            }
            Offer::Function(access) | Offer::Toolbox(access) => {
                let arguments = arguments.clone()?;
                if let Some(function) = self.function(&call.name) {
                    function.check_arguments(&arguments)?;
                }
                match access {
                    Access::Read => (Plan::Read(arguments), access),
                    _ if matches!(offer, Offer::Toolbox(_))
                        && let Some(spawn) = background::spawn_for(&call.name, &arguments) =>
                    {
                        (Plan::Instant(spawn), access)
                    }
                    Access::Write | Access::Execute => (Plan::Effect(arguments), access),
                }
            }
            Offer::Orchestration(handle) => match handle(arguments.clone()?)? {
                Operation::Query(query) => (Plan::Query(query), Access::Read),
                Operation::Act(Action::Send { to, text }, describe)
                    if to != "parent" && self.rules().depend_on_recipient() =>
                {
                    let arguments = arguments?;
                    return Ok(Plan::Message(PendingMessage {
                        to,
                        text,
                        describe,
                        arguments,
                        is_approved,
                    }));
                }
                Operation::Act(Action::Ask(_), _) if self.work.spec.asks_person => {
                    (Plan::Park(RequestKind::Result, arguments.clone()?), Access::Read)
                }
                Operation::Act(Action::Spawn(task), describe) => {
                    let spawn = Action::Spawn(self.work.under_tree_cap(task));
                    (Plan::Instant(Instant::Act(spawn, describe)), Access::Read)
                }
                Operation::Act(action, describe) => {
                    (Plan::Instant(Instant::Act(action, describe)), Access::Read)
                }
            },
        };
        let arguments = arguments?;
        let attempt = Attempt {
            tool: &call.name,
            access,
            is_external: matches!(offer, Offer::External(_)),
            arguments: &arguments,
            recipient: None,
        };
        match self.rules().decide(&attempt) {
            Permission::Deny => Err(self.rules().refusal(&attempt)),
            Permission::Ask if !is_approved => Ok(Plan::Park(RequestKind::Approval, arguments)),
            _ => Ok(plan),
        }
    }

    pub(super) fn rules(&self) -> Rules<'_> {
        Rules {
            settings: self.work.settings,
            agent: &self.work.spec.definition,
            grant: &self.grant,
            folder: Some(self.bench.folder()),
        }
    }

    fn unknown_tool(&self, name: &str) -> ToolError {
        let hint = match closest(name, self.offers.names()) {
            Some(near) => format!(" Did you mean {near}?"),
            None => String::new(),
        };
        let known = self.offers.names().take(40).collect::<Vec<_>>().join(", ");
        ToolError::Model(format!("You have no tool named {name:?}.{hint} Your tools are: {known}."))
    }
}
