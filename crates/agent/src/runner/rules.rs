//! Whether a call runs, waits for approval or is refused.

use homing_domain::slug;
use homing_runtime::{RequestKind, RequestView, SessionId, SessionView, Snapshot};
use serde_json::Value;

use super::{AgentRunner, Settings, external};
use crate::definitions::{BUILT_IN_TOOLS, Definition, Kind, Permission, Permissions, WORKER};
use crate::permissions::ToolNames;
use crate::tool::Access;

/// What one session's calls are judged by.
pub(super) struct Rules<'a> {
    pub(super) settings: &'a Settings,
    pub(super) agent: &'a Definition,
    pub(super) grant: &'a Permissions,
}

/// A call, as the rules see it.
pub(super) struct Attempt<'a> {
    pub(super) tool: &'a str,
    pub(super) access: Access,
    /// Whether a job declared the tool.
    pub(super) is_external: bool,
    pub(super) arguments: &'a Value,
    /// The child that a message is for.
    pub(super) recipient: Option<&'a SessionView>,
}

impl Rules<'_> {
    pub(super) fn decide(&self, attempt: &Attempt<'_>) -> Permission {
        if attempt.is_external {
            return self.agent.decide_external(self.grant, attempt.tool, attempt.access);
        }
        let others = &self.settings.toolbox.other_names(attempt.tool);
        let names = ToolNames { own: attempt.tool, others };
        let own = self.agent.decide(self.grant, names, attempt.access);
        let given_a_task = match attempt.tool {
            "spawn_agent" => {
                let named = attempt.arguments["agent"].as_str();
                Some(named.filter(|name| !name.trim().is_empty()).unwrap_or(WORKER))
            }
            _ => attempt.recipient.map(|child| child.agent.as_str()),
        };
        match given_a_task {
            Some(agent) => own.max(self.to_give_a_task(agent)),
            None => own,
        }
    }

    /// Whether it can matter which child a message is for. If not, nobody need look it up.
    pub(super) fn depend_on_recipient(&self) -> bool {
        let mut names = self.settings.definitions.iter().map(|agent| &agent.definition.name);
        names.any(|name| self.to_give_a_task(name) != Permission::Allow)
    }

    /// A command agent does what its task says with no approvals of its own, so giving one a task
    /// takes the same permission as a shell.
    fn to_give_a_task(&self, agent: &str) -> Permission {
        match self.settings.definitions.get(agent).map(|agent| &agent.kind) {
            Ok(Kind::Command { .. }) if self.agent.read_only => Permission::Deny,
            Ok(Kind::Command { .. }) => self.grant.decide("shell", Access::Execute),
            _ => Permission::Allow,
        }
    }
}

/// The child that a message to `to` is for, where `by_name` finds a child by its plain name.
pub(super) fn recipient<T>(to: &str, by_name: impl Fn(&str) -> Option<T>) -> Option<T> {
    if to == "parent" {
        return None;
    }
    let last_part = to.rsplit('.').next().unwrap_or_default();
    by_name(&slug(to.trim())).or_else(|| by_name(&slug(last_part.trim())))
}

impl AgentRunner {
    /// Whether a call of `session` that waits for approval would not have asked under `grant`.
    pub fn would_allow(
        &self,
        tree: &Snapshot,
        session: &SessionId,
        request: &RequestView,
        grant: &Permissions,
    ) -> homing_runtime::Result<bool> {
        if request.kind != RequestKind::Approval {
            return Ok(false);
        }
        let assignment = tree.assignment(session)?;
        let agent: Definition = assignment.agent().definition()?;
        let tool = request.tool.as_str();
        let declared = external::declared(&assignment)?.into_iter().find(|it| it.name == tool);
        let built_in = BUILT_IN_TOOLS.iter().find(|(name, _)| *name == tool);
        let access = match (&declared, built_in) {
            (Some(declared), _) => external::access(declared),
            (None, Some((_, access))) => *access,
            (None, None) => self.0.toolbox.access(tool),
        };
        let to = request.arguments["to"].as_str().filter(|_| tool == "send_message");
        let child = |name: &str| tree.session(format!("{session}.{name}")).ok();
        let recipient = to.and_then(|to| recipient(to, child));
        let attempt = Attempt {
            tool,
            access,
            is_external: declared.is_some(),
            arguments: &request.arguments,
            recipient: recipient.as_ref(),
        };
        let rules = Rules { settings: &self.0, agent: &agent, grant };
        Ok(rules.decide(&attempt) == Permission::Allow)
    }
}
