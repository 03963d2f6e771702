//! Widening what an existing tree may do without asking.

use futures_util::{StreamExt, TryStreamExt, stream};
use homing_agent::GRANT;
use homing_agent::definitions::Permissions;
use homing_agent::definitions::is_mcp;
use homing_agent::permissions::Rule;
use homing_agent::tool::Toolbox;
use homing_runtime::{Decision, ErrorKind, ParkedCall, RequestView, Session, Snapshot};
use serde_json::json;

use crate::{Error, Result, Runtime, printable};

/// Approvals that are sent together share a commit.
const APPROVALS_AT_ONCE: usize = 256;

impl Runtime {
    /// Adds what the caller allows to the tree's grant, also for the calls that wait.
    pub(crate) async fn widen_grant(&self, session: &Session, tree: &Snapshot) -> Result<()> {
        let allow = &self.workspace.overrides.allow;
        if allow.is_empty() {
            return Ok(());
        }
        let stored: Permissions = tree.assignment(session.id())?.label(GRANT)?.unwrap_or_default();
        let widened =
            stored.clone().allowing(allow).map_err(|error| Error::Allow(error.to_string()))?;
        self.store_grant(session, &stored, widened).await
    }

    /// Approves a call, and adds the rule for calls like it to its tree's grant. Gives that rule.
    pub async fn approve_always(&self, tree: &Snapshot, call: &ParkedCall) -> Result<Rule> {
        let RequestView { id, tool, arguments, .. } = &call.request;
        let rule =
            Rule::for_calls_like(tool, arguments).ok_or_else(|| Error::NoRule(printable(tool)))?;
        let session = self.homing.session(&call.session)?.in_incarnation(&tree.incarnation())?;
        let current = session.snapshot().await?;
        if !current.session(&call.session)?.requests.iter().any(|request| request.id == *id) {
            // This is refused, with the reason. Whoever decided the call may not want the rule.
            session.decide(Some(*id), Decision::Approve).await?;
        }
        let stored: Permissions =
            current.assignment(session.id())?.label(GRANT)?.unwrap_or_default();
        let mut widened = stored.clone();
        widened.allow(&rule);
        self.store_grant(&session, &stored, widened).await?;
        // An `ask` rule may still hold it.
        approve(session, *id).await?;
        Ok(rule)
    }

    async fn store_grant(
        &self,
        session: &Session,
        stored: &Permissions,
        widened: Permissions,
    ) -> Result<()> {
        if widened != *stored {
            // First, because an older release fails a session on a rule that it cannot read.
            session.require_format(widened.format()).await?;
            session.set_label(GRANT, json!(widened)).await?;
        }
        // Read again, since a call may have been parked before the new grant was stored.
        self.approve_allowed(&session.snapshot().await?, &widened).await
    }

    /// Approves the waiting calls that would not have asked under this grant.
    async fn approve_allowed(&self, tree: &Snapshot, grant: &Permissions) -> Result<()> {
        // A rule may use an MCP tool's other names, which are known once its server has listed it.
        if tree.sessions().any(|view| view.requests.iter().any(|request| is_mcp(&request.tool))) {
            self.workspace.tools.tools().await;
        }
        let mut allowed = Vec::new();
        for view in tree.sessions().filter(|view| !view.requests.is_empty()) {
            let session = self.homing.session(&view.id)?.in_incarnation(&tree.incarnation())?;
            for request in &view.requests {
                if self.workspace.runner.would_allow(tree, &view.id, request, grant).await? {
                    allowed.push(approve(session.clone(), request.id));
                }
            }
        }
        stream::iter(allowed).buffer_unordered(APPROVALS_AT_ONCE).try_collect().await
    }
}

async fn approve(session: Session, request: u64) -> Result<()> {
    match session.decide(Some(request), Decision::Approve).await {
        // Someone else has decided it meanwhile.
        Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
        decided => Ok(decided?),
    }
}
