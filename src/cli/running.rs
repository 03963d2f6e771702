//! What the commands that run trees share.

use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use homing::{Builder, Decision, ErrorKind, RequestKind, RequestView, Session, Snapshot, Status};
use homing_agent::GRANT;
use homing_agent::definitions::{BUILT_IN_TOOLS, Definition, Kind, Leave, Permissions};
use homing_agent::tool::Access;
use serde_json::json;

use super::Failure;
use super::app::{App, Parts};
use super::drive::Followed;
use homing_workspace::Setup;

/// Approvals that are sent together share a commit.
const APPROVALS_AT_ONCE: usize = 256;

/// The flags of every command that runs trees.
#[derive(Args, Default)]
pub(crate) struct Running {
    /// What agents may do without asking: `write`, `shell` or tool names. Stored with the tree
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(crate) allow: Vec<String>,
    /// Leave the work to a background process, and print the session's id
    #[arg(long)]
    pub(crate) detach: bool,
}

impl Running {
    pub(crate) async fn open(&self, parts: Parts) -> Result<App, Failure> {
        parts.warn();
        if self.detach {
            return parts.open(launching_nothing).await;
        }
        let mut app = parts.open(|builder| builder).await?;
        app.early = super::screen::is_live().then(|| app.homing.progress()).into();
        super::os::hold_signals();
        Ok(app)
    }

    /// Readies an existing tree to go on: gives it what `--allow` names, also for the calls that wait,
    /// and lifts its pauses.
    pub(crate) async fn continue_with(
        &self,
        app: &App,
        session: Session,
    ) -> Result<Followed, Failure> {
        let followed = Followed::from_now(session).await?;
        let (session, snapshot) = (&followed.session, followed.session.snapshot().await?);
        if !self.allow.is_empty() {
            let stored: Permissions =
                snapshot.assignment(session.id())?.label(GRANT)?.unwrap_or_default();
            let widened = stored.clone().allowing(&self.allow).map_err(Failure::usage)?;
            if widened != stored {
                session.set_label(GRANT, json!(widened)).await?;
            }
            approve_allowed(app, &session.snapshot().await?, &widened).await?;
        }
        if snapshot.sessions().any(|s| s.status == Status::Paused && s.requests.is_empty()) {
            app.homing.session(snapshot.root().id)?.resume().await?;
        }
        Ok(followed)
    }
}

/// Approves the waiting calls that would not have asked under this grant.
async fn approve_allowed(app: &App, tree: &Snapshot, grant: &Permissions) -> Result<(), Failure> {
    let mut covered = Vec::new();
    for view in tree.sessions().filter(|view| !view.requests.is_empty()) {
        let agent: Definition = tree.assignment(&view.id)?.agent().definition()?;
        let session = app.homing.session(&view.id)?.in_incarnation(&tree.incarnation())?;
        let requests =
            view.requests.iter().filter(|it| is_covered(&app.parts.setup, &agent, grant, it));
        covered.extend(requests.map(|request| (session.clone(), request.id)));
    }
    let approve = |(session, request): (Session, u64)| async move {
        match session.decide(Some(request), Decision::Approve).await {
            // Someone else has decided it meanwhile.
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            decided => decided,
        }
    };
    Ok(stream::iter(covered).map(approve).buffer_unordered(APPROVALS_AT_ONCE).try_collect().await?)
}

fn is_covered(setup: &Setup, agent: &Definition, grant: &Permissions, call: &RequestView) -> bool {
    let tool = call.tool.as_str();
    let access = match BUILT_IN_TOOLS.iter().find(|(name, _)| *name == tool) {
        Some((_, access)) => *access,
        None if setup.tools.tools.get(tool).is_some_and(|tool| tool.read_only) => Access::Read,
        None => Access::Execute,
    };
    // A task for a command agent takes the leave of a shell.
    let has_commands =
        setup.agents.iter().any(|it| matches!(it.definition.kind, Kind::Command { .. }));
    let needs_shell = has_commands && ["spawn_agent", "send_message"].contains(&tool);
    call.kind == RequestKind::Approval
        && agent.decide(grant, tool, access) == Leave::Allow
        && (!needs_shell || grant.decide("shell", Access::Execute) == Leave::Allow)
}

/// Readies a new tree: fixes the commit that its worktrees will branch from.
pub(crate) async fn begin(app: &App, session: Session) -> Result<Followed, Failure> {
    // If git fails here, it is for the first worktree to say so; most trees need none.
    let _ = app.parts.tools.record_base(&session.incarnation().unwrap_or_default()).await;
    Followed::from_now(session).await
}

/// For a caller that will not stay: a run that it launched would only be cut off.
pub(crate) fn launching_nothing(builder: Builder) -> Builder {
    builder.max_trees(0)
}
