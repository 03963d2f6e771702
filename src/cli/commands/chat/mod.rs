//! `homing chat`: a conversation with a session, while its tree goes on working.

mod editor;
mod input;
mod record;
mod slash;
mod talk;

use clap::Args;
use homing::Session;
use homing_workspace::{Overrides, Runtime, SupervisorOptions};

use self::talk::{Left, Talk};
use crate::cli::foreground::Foreground;
use crate::cli::terminal::{note, warn};
use crate::cli::{Explain, Failure, Global, background};

#[derive(Args)]
pub(super) struct Chat {
    /// The session [default: this workspace's default supervisor]
    #[arg(conflicts_with_all = ["new", "agent", "model", "orchestration_only"])]
    session: Option<String>,
    /// Replace the default supervisor with a fresh one. The old transcript is kept
    #[arg(long)]
    new: bool,
    /// The supervisor's agent, fixed when it is made [default: supervisor]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The supervisor's model, fixed when it is made
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Keep writing and programs from the supervisor, and leave them to its children
    #[arg(long)]
    orchestration_only: bool,
    /// Refuse to start unless the session has this incarnation id
    #[arg(long, value_name = "UUID", conflicts_with = "new")]
    incarnation: Option<String>,
    /// What agents may do without asking: `write`, `shell`, tool names or narrower rules
    /// such as 'shell(pytest *)'. Stored with the tree
    #[arg(long, value_name = "LIST")]
    allow: Vec<String>,
}

impl Chat {
    pub(super) async fn run(mut self, global: &Global) -> Result<(), Failure> {
        if let Some(name) = &mut self.session {
            *name = global.find(name).await?.to_string();
        }
        let global = &match &self.session {
            Some(session) => global.for_session(session).await?,
            None => global.clone(),
        };
        let workspace = global.load(Overrides::allowing(self.allow.clone()))?;
        warn(&workspace.warnings());
        let foreground = Foreground::open(global, workspace).await?;
        let again = global.command_line(&match &self.session {
            Some(session) => format!("chat {session}"),
            None => "chat".to_owned(),
        });
        let mut left = Left::Idle;
        let body = async {
            let session = self.join(global, &foreground.runtime).await.explain(global)?;
            left = Talk::open(global, &foreground, session).await?.run().await?;
            Ok(())
        };
        foreground.run(body, || format!("Go on with `{again}`.")).await?;
        match left {
            Left::Idle => {}
            Left::Working => note(format_args!(
                "The unfinished work is stored. It goes on when you return with `{again}`."
            )),
            Left::Detached(root) => {
                background::start(global, foreground.runtime.workspace(), &[root.to_string()])?;
                note(format_args!("It goes on in the background. Return with `{again}`."));
            }
        }
        Ok(())
    }

    /// The session to talk to.
    async fn join(&self, global: &Global, runtime: &Runtime) -> homing_workspace::Result<Session> {
        let session = match &self.session {
            Some(id) => runtime.homing().session(id)?,
            None => {
                let supervisor = runtime.default_supervisor(&self.supervisor_options()).await?;
                if let Some(old) = supervisor.replaced {
                    let show = global.command_line(&format!("show {old}"));
                    note(format_args!("The old conversation is kept: `{show}`."));
                }
                supervisor.session
            }
        };
        runtime.join(&session, self.incarnation.as_deref()).await
    }

    fn supervisor_options(&self) -> SupervisorOptions {
        SupervisorOptions {
            agent: self.agent.clone(),
            model: self.model.clone(),
            orchestration_only: self.orchestration_only,
            replace: self.new,
        }
    }
}
