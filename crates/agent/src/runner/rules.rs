//! Whether a call runs, waits for approval or is refused.

use homing_domain::slug;
use homing_runtime::{Decision, SessionView};
use serde_json::Value;

use super::acp::asks_first;
use super::loop_state::Loop;
use super::settings::Settings;
use crate::access::Access;
use crate::definitions::{Definition, Kind, MERGE_TOOL, Permission, Permissions, WORKER};
use crate::model::ToolCall;
use crate::permissions::{Layer, PathRules, Subject, ToolNames, judge_command};
use crate::tool::{Folder, ToolError};

/// What one session's calls are judged by.
pub(super) struct Rules<'a> {
    pub(super) settings: &'a Settings,
    pub(super) agent: &'a Definition,
    pub(super) grant: &'a Permissions,
    /// Without one, a call that depends on its path needs approval.
    pub(super) folder: Option<&'a dyn Folder>,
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
        if self.agent.tools.has_function(attempt.tool) {
            // A process that lacks the function cannot tell whether it asks, so it approves nothing.
            let function = self.settings.functions.get(attempt.tool);
            return function
                .map_or(Permission::Ask, |it| self.agent.decide_function(self.grant, it));
        }
        let text = |key| attempt.arguments[key].as_str().unwrap_or_default();
        let others = &self.settings.toolbox.other_names(attempt.tool);
        let names = ToolNames { own: attempt.tool, others };
        let (best, layers) = self.agent.layers(self.grant, names, attempt.access);
        let verdict = match Subject::of(attempt.tool) {
            Some(Subject::Command) => judge_command(self.agent, self.grant, text("command")),
            Some(Subject::PathToRead | Subject::PathToWrite) if !layers.is_empty() => {
                let rules = PathRules::new(&layers, &self.settings.workspace);
                self.folder.map_or(Permission::Ask, |folder| folder.judge(text("path"), &rules))
            }
            None if attempt.tool == MERGE_TOOL && !text("verify").trim().is_empty() => {
                judge_command(self.agent, self.grant, text("verify"))
            }
            Some(Subject::Agent) => self.to_spawn(text("agent"), &layers),
            _ => attempt.recipient.map_or(Permission::Allow, |it| self.to_give_a_task(&it.agent)),
        };
        best.max(verdict)
    }

    /// What the model is told of a call that is denied. A tool that is denied whole is not offered.
    pub(super) fn refusal(&self, attempt: &Attempt<'_>) -> ToolError {
        if self.agent.tools.has_function(attempt.tool) {
            return denied_function();
        }
        let (_, layers) = self.agent.layers(self.grant, attempt.tool.into(), attempt.access);
        let what = match Subject::of(attempt.tool) {
            _ if layers.is_empty() => return not_allowed(),
            Some(Subject::Command) => "this command, or a part of it",
            Some(Subject::Agent) => "giving this agent a task",
            _ => "this path",
        };
        let advice = match layers.iter().find_map(Layer::only) {
            Some(allowed) => format!("You are limited to: {}", allowed.join(", ")),
            None => "Do not look for a way around that; go on without it, and say so.".to_owned(),
        };
        ToolError::Model(format!("A permission rule denies {what}. {advice}"))
    }

    fn to_spawn(&self, named: &str, layers: &[Layer<'_>]) -> Permission {
        let named = if named.trim().is_empty() { WORKER } else { named };
        // An agent that does not exist is refused when it is defined, with a list of those that do.
        let Ok(agent) = self.settings.definitions.get(named) else { return Permission::Allow };
        let verdicts = layers.iter().map(|layer| layer.judge_agent(&agent.name));
        verdicts.fold(self.to_give_a_task(named), Permission::max)
    }

    /// Whether it can matter which child a message is for. If not, nobody need look it up.
    pub(super) fn depend_on_recipient(&self) -> bool {
        let mut names = self.settings.definitions.iter().map(|agent| &agent.definition.name);
        names.any(|name| self.to_give_a_task(name) != Permission::Allow)
    }

    /// A command agent does what its task says with no approvals of its own, so giving one a task
    /// takes the same permission as a shell. So it does for an ACP agent that may never ask.
    fn to_give_a_task(&self, agent: &str) -> Permission {
        match self.settings.definitions.get(agent).map(|agent| &agent.kind) {
            Ok(Kind::Acp { argv }) if asks_first(argv) => Permission::Allow,
            Ok(Kind::Command { .. } | Kind::Acp { .. }) if self.agent.read_only => Permission::Deny,
            Ok(Kind::Command { .. } | Kind::Acp { .. }) => {
                self.grant.decide("shell", Access::Execute)
            }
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

impl Loop<'_> {
    /// What this call may touch, if it is of a file tool.
    pub(super) fn path_rules(&self, call: &ToolCall) -> PathRules {
        let access = match Subject::of(&call.name) {
            Some(Subject::PathToRead) => Access::Read,
            Some(Subject::PathToWrite) => Access::Write,
            _ => return PathRules::default(),
        };
        let agent = &self.work.spec.definition;
        let (_, layers) = agent.layers(&self.grant, call.name.as_str().into(), access);
        let open = self.work.run.open_calls().iter().find(|open| open.id == call.id);
        let is_approved = open.is_some_and(|open| open.decision == Some(Decision::Approve));
        PathRules::new(&layers, &self.work.settings.workspace).with_approval(is_approved)
    }
}

/// The refusal of a task for a command agent.
pub(super) fn not_allowed() -> ToolError {
    ToolError::Model("you are not allowed to run programs".to_owned())
}

/// The refusal of a call of a user's own function.
pub(super) fn denied_function() -> ToolError {
    ToolError::Model("A permission rule denies this tool.".to_owned())
}
