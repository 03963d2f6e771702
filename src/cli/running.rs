//! What the commands that run trees share.

use clap::Args;
use homing::{Builder, Decision, ErrorKind, RequestKind, Session, Snapshot, Status};
use homing_agent::GRANT;
use homing_agent::definitions::{BUILT_IN_TOOLS, Definition, Leave, Permissions};
use homing_agent::tool::Access;
use serde_json::json;

use super::Failure;
use super::app::{App, Parts};
use super::drive::Followed;

/// The flags of every command that runs trees.
#[derive(Args, Default)]
pub(super) struct Running {
    /// What agents may do without asking: `write`, `shell` or tool names. Stored with the tree
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(super) allow: Vec<String>,
    /// Leave the work to a background process, and print the session's id
    #[arg(long)]
    pub(super) detach: bool,
}

impl Running {
    pub(super) async fn open(&self, parts: Parts) -> Result<App, Failure> {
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
    pub(super) async fn continue_with(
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
            approve_allowed(app, &snapshot, &widened).await?;
        }
        if snapshot.sessions().any(|s| s.status == Status::Paused && s.requests.is_empty()) {
            app.homing.session(snapshot.root().id)?.resume().await?;
        }
        Ok(followed)
    }
}

/// Approves the waiting calls that would not have asked under this grant.
async fn approve_allowed(app: &App, tree: &Snapshot, grant: &Permissions) -> Result<(), Failure> {
    for view in tree.sessions().filter(|view| !view.requests.is_empty()) {
        let agent: Definition = tree.assignment(&view.id)?.agent().definition()?;
        let session = app.homing.session(&view.id)?.in_incarnation(&tree.incarnation())?;
        for request in view.requests.iter().filter(|it| it.kind == RequestKind::Approval) {
            let built_in = BUILT_IN_TOOLS.iter().find(|(name, _)| *name == request.tool);
            let access = built_in.map_or(Access::Execute, |(_, access)| *access);
            // These ask for the sake of a command agent that they may start.
            let starts = ["spawn_agent", "send_message"].contains(&request.tool.as_str());
            if agent.decide(grant, &request.tool, access) == Leave::Allow
                && (!starts || grant.decide("shell", Access::Execute) == Leave::Allow)
            {
                match session.decide(Some(request.id), Decision::Approve).await {
                    // Someone else has decided it meanwhile.
                    Err(error) if error.kind() == ErrorKind::Conflict => {}
                    decided => decided?,
                }
            }
        }
    }
    Ok(())
}

/// Readies a new tree: fixes the commit that its worktrees will branch from.
pub(super) async fn begin(app: &App, session: Session) -> Result<Followed, Failure> {
    // If git fails here, it is for the first worktree to say so; most trees need none.
    let _ = app.parts.tools.record_base(&session.incarnation().unwrap_or_default()).await;
    Followed::from_now(session).await
}

/// For a caller that will not stay: a run that it launched would only be cut off.
pub(super) fn launching_nothing(builder: Builder) -> Builder {
    builder.max_trees(0)
}
