//! Judging a waiting call again, under a wider grant.

use homing_runtime::{RequestKind, RequestView, SessionId, Snapshot};

use super::rules::{Attempt, Rules, recipient};
use super::spec::Spec;
use super::{AgentRunner, acp, external};
use crate::definitions::{BUILT_IN_TOOLS, Kind, Permission, Permissions};

impl AgentRunner {
    /// Whether a call of `session` that waits for approval would not have asked under `grant`.
    pub async fn would_allow(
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
        let spec: Spec = assignment.agent().definition()?;
        let tool = request.tool.as_str();
        let declared = external::declared(&assignment)?.into_iter().find(|it| it.name == tool);
        let built_in = BUILT_IN_TOOLS.iter().find(|(name, _)| *name == tool);
        let access = match (&declared, built_in) {
            (Some(declared), _) => external::access(declared),
            (None, Some((_, access))) => *access,
            (None, None) => self.settings.toolbox.access(tool),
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
        let folder = self.settings.toolbox.find_folder(&spec.caller(&assignment)).await;
        let rules = Rules {
            settings: &self.settings,
            agent: &spec.definition,
            grant,
            folder: folder.as_deref(),
        };
        if matches!(spec.definition.kind, Kind::Acp { .. })
            && let Some(verdict) = acp::judge(&rules, tool, &request.arguments)
        {
            return Ok(verdict == Permission::Allow);
        }
        Ok(rules.decide(&attempt) == Permission::Allow)
    }
}
