//! `homing run`

use clap::Args;
use homing::Task;

use crate::cli::app::Parts;
use crate::cli::drive;
use crate::cli::reuse::Work;
use crate::cli::running::{Running, begin};
use crate::cli::stdin::text_or_stdin;
use crate::cli::{Failure, Global, note};

#[derive(Args)]
pub(crate) struct Run {
    /// What to do, or `-` to read it from stdin
    task: String,
    /// The root's agent [default: supervisor]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The root's model, which its children inherit
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Name the tree. The same id and task again continue it, or give its stored result
    #[arg(long)]
    id: Option<String>,
    /// Keep writing and programs from the root, and leave them to its children
    #[arg(long)]
    orchestration_only: bool,
    /// Print the stored outcome, if the agent, model, task, declared inputs and scripts are unchanged
    #[arg(long, conflicts_with = "id")]
    reuse: bool,
    #[command(flatten)]
    running: Running,
}

impl Run {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let mut task = Task::new(text_or_stdin(self.task, "task")?);
        task = self.agent.into_iter().fold(task, Task::with_agent);
        task = self.id.into_iter().fold(task, Task::with_name);
        task = self.model.into_iter().fold(task, |task, model| task.with_option("model", model));
        if self.orchestration_only {
            task = task.with_option("orchestration_only", true);
        }
        let parts = Parts::load(global, &self.running.allow)?;
        let work = match Work::of(&parts, &task).await {
            Ok(work) if self.reuse && work.report_stored(global).await? => return Ok(()),
            Err(failure) if self.reuse => return Err(failure),
            work => work.ok(),
        };
        let app = self.running.open(parts).await?;
        let followed = match app.homing.submit(task).await? {
            session if session.is_new() => {
                if let Some(Err(error)) = work.map(|work| work.remember(&session)) {
                    note(format_args!("warning: --reuse will not find this run: {error}"));
                }
                begin(&app, session).await?
            }
            session => self.running.continue_with(&app, session).await?,
        };
        drive::finish(global, &app, vec![followed], self.running.detach).await
    }
}
