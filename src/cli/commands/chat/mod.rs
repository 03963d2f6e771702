//! `homing chat`: a conversation with a session, while its tree goes on working.

mod commands;
mod editor;
mod input;
mod record;
mod supervisor;
mod talk;

use clap::Args;
use homing::Task;
use homing_agent::OPENING;

pub(crate) use self::supervisor::refuse_if_replaced;
use self::talk::{Left, Talk};
use crate::cli::app::Parts;
use crate::cli::running::Running;
use crate::cli::{Failure, Global, background, note};

#[derive(Args)]
pub(crate) struct Chat {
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
    /// What agents may do without asking: `write`, `shell` or tool names. Stored with the tree
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    allow: Vec<String>,
}

impl Chat {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let global = &match &self.session {
            Some(session) => global.for_session(session).await?,
            None => global.clone(),
        };
        let mut running = Running::default();
        running.allow.clone_from(&self.allow);
        let app = running.open(Parts::load(global, &self.allow)?).await?;
        let again = global.command_line(&match &self.session {
            Some(session) => format!("chat {session}"),
            None => "chat".to_owned(),
        });
        let mut left = Left::Idle;
        let body = async {
            let session = self.find(global, &app).await?;
            running.continue_with(&app, session.clone()).await?;
            left = Talk::open(global, &app, session).await?.run().await?;
            Ok(())
        };
        app.run(body, || format!("Go on with `{again}`.")).await?;
        match left {
            Left::Idle => {}
            Left::Working => note(format_args!(
                "The unfinished work is stored. It goes on when you return with `{again}`."
            )),
            Left::Detached(root) => {
                background::start(global, &app.parts, &[root.to_string()])?;
                note(format_args!("It goes on in the background. Return with `{again}`."));
            }
        }
        Ok(())
    }

    /// What a new default supervisor is made from.
    fn task(&self) -> Task {
        let task = self.agent.iter().fold(Task::new(OPENING), Task::with_agent);
        let task = self.model.iter().fold(task, |task, m| task.with_option("model", m.as_str()));
        task.with_option("orchestration_only", self.orchestration_only)
    }
}
