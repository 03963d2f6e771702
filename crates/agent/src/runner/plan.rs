//! How each call gets its result, and whether it needs approval first.

use homing_runtime::{Action, Decision, RequestKind};
use serde_json::Value;

use super::offer::Offer;
use super::orchestration::{self, Order, Query};
use super::rules::{Attempt, Rules};
use super::turns::Loop;
use crate::definitions::{Permission, closest};
use crate::model::ToolCall;
use crate::tool::Access;

pub(super) const NO_PROGRAMS: &str = "you are not allowed to run programs";

/// How one call gets its result.
pub(super) enum Plan {
    Instant(Instant),
    Query(Query),
    Report(Result<Value, String>),
    Read(Value),
    Effect(Value),
    Park(RequestKind, Value),
    /// A message that is judged once its child is known, which may be a command agent.
    Message {
        to: String,
        text: String,
        arguments: Value,
        approved: bool,
    },
}

/// A call that is decided within a commit.
pub(super) enum Instant {
    Result(Result<String, String>),
    Act(Action),
}

fn parse_arguments(call: &ToolCall, cut: bool) -> Result<Value, String> {
    let text = Some(call.arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    match serde_json::from_str(text) {
        Ok(Value::Object(arguments)) => Ok(Value::Object(arguments)),
        Ok(_) => Err("the arguments must be a JSON object".to_owned()),
        Err(_) if cut => Err("your reply reached the output limit in the middle of this call, so it was not run; make it in smaller pieces".to_owned()),
        Err(error) => Err(format!("the arguments are not valid JSON ({error}); make the call again")),
    }
}

impl Loop<'_> {
    /// The leading calls that one commit can decide. Later ones keep their place, since a spawn may
    /// depend on a file written before it.
    pub(super) fn plan_instant<'c>(
        &self,
        calls: impl Iterator<Item = (&'c ToolCall, Option<&'c Decision>)>,
        cut: bool,
    ) -> Vec<(String, Instant)> {
        let instant = |(call, decision): (&ToolCall, _)| match self.plan(call, decision, cut) {
            Plan::Instant(instant) => Some((call.id.clone(), instant)),
            _ => None,
        };
        calls.map_while(instant).collect()
    }

    pub(super) fn plan(&self, call: &ToolCall, decision: Option<&Decision>, cut: bool) -> Plan {
        self.try_plan(call, decision, cut)
            .unwrap_or_else(|error| Plan::Instant(Instant::Result(Err(error))))
    }

    /// An error is what the model can put right, and goes back to it as the call's result.
    fn try_plan(
        &self,
        call: &ToolCall,
        decision: Option<&Decision>,
        cut: bool,
    ) -> Result<Plan, String> {
        let offer = *self.offers.get(&call.name).ok_or_else(|| self.unknown_tool(&call.name))?;
        let arguments = parse_arguments(call, cut);
        let approved = match decision {
            Some(Decision::Result(text)) => {
                return Ok(Plan::Instant(Instant::Result(Ok(text.clone()))));
            }
            Some(Decision::Deny(reason)) if offer == Offer::External => return Err(reason.clone()),
            Some(Decision::Deny(reason)) => {
                return Err(format!("The user denied this call. {reason}").trim().to_owned());
            }
            decision => decision.is_some(),
        };
        let (plan, access) = match offer {
            Offer::Report => return Ok(Plan::Report(arguments)),
            Offer::External => return Ok(Plan::Park(RequestKind::Result, arguments?)),
            Offer::Toolbox(Access::Read) => (Plan::Read(arguments.clone()?), Access::Read),
            Offer::Toolbox(access) => (Plan::Effect(arguments.clone()?), access),
            Offer::Orchestration => match orchestration::parse(&call.name, arguments.clone()?)? {
                Order::Query(query) => (Plan::Query(query), Access::Read),
                Order::Act(Action::Send { to, text })
                    if to != "parent" && self.rules().depend_on_recipient() =>
                {
                    return Ok(Plan::Message { to, text, arguments: arguments?, approved });
                }
                Order::Act(action) => (Plan::Instant(Instant::Act(action)), Access::Read),
            },
        };
        let arguments = arguments?;
        let attempt = Attempt { tool: &call.name, access, arguments: &arguments, recipient: None };
        match self.rules().decide(&attempt) {
            Permission::Deny => Err(NO_PROGRAMS.to_owned()),
            Permission::Ask if !approved => Ok(Plan::Park(RequestKind::Approval, arguments)),
            _ => Ok(plan),
        }
    }

    pub(super) fn rules(&self) -> Rules<'_> {
        Rules {
            definitions: &self.work.settings.definitions,
            agent: &self.work.spec.definition,
            grant: &self.grant,
        }
    }

    fn unknown_tool(&self, name: &str) -> String {
        let names = || self.offers.keys().map(String::as_str);
        let hint = closest(name, names())
            .map_or_else(String::new, |near| format!(" Did you mean {near}?"));
        let known = names().take(40).collect::<Vec<_>>().join(", ");
        format!("You have no tool named {name:?}.{hint} Your tools are: {known}.")
    }
}
