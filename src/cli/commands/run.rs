//! `homing run`

use clap::Args;
use homing::{Homing, SessionView, Task};
use homing_workspace::{Reusable, Work};

use crate::cli::running::Running;
use crate::cli::terminal::report::report;
use crate::cli::terminal::stdin::text_or_stdin;
use crate::cli::terminal::{format, note};
use crate::cli::{Explain, Failure, Global, drive};

#[derive(Args)]
pub(super) struct Run {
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
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let task = self.task()?;
        let workspace = self.running.load(global)?;
        let work = if self.reuse {
            let work = workspace.work(&task).await.explain(global)?;
            if let Some(found) = workspace.find_reusable(&work).await.explain(global)? {
                return report_reused(global, found, &work);
            }
            Some(work)
        } else {
            // It only serves a later `--reuse`, so it must not stop this run.
            workspace.work(&task).await.ok()
        };
        let foreground = self.running.open(global, workspace).await?;
        // Starting sets an unfinished tree going, and it may end at once. So this look comes first.
        let finished = self.finished_root(foreground.homing()).await;
        let started = foreground.runtime.start(self.id.as_deref(), task).await.explain(global);
        let root = foreground.or_close(started).await?;
        if let Some(work) = work.filter(|_| root.session.is_new())
            && let Err(error) = foreground.runtime.remember(&work, &root.session)
        {
            note(format_args!("warning: --reuse will not find this run: {error}"));
        }
        if let Some(finished) = finished.filter(|_| !root.session.is_new()) {
            note_stored(&finished);
        }
        drive::finish(global, &foreground, vec![root], self.running.detach).await
    }

    /// The root that has this id, if it has finished. Any trouble is for the start to report.
    async fn finished_root(&self, homing: &Homing) -> Option<SessionView> {
        let tree = homing.observer().snapshot(self.id.as_ref()?).await.ok()?;
        Some(tree.root()).filter(|root| root.status.is_finished())
    }

    fn task(&self) -> Result<Task, Failure> {
        let mut task = Task::new(text_or_stdin(self.task.clone(), "task")?);
        if let Some(agent) = &self.agent {
            task = task.with_agent(agent);
        }
        if let Some(model) = &self.model {
            task = task.with_option("model", model.as_str());
        }
        if self.orchestration_only {
            task = task.with_option("orchestration_only", true);
        }
        Ok(task)
    }
}

/// A job that cron starts under one id would otherwise seem to run each time.
fn note_stored(root: &SessionView) {
    note(format_args!(
        "This is the stored result of {}, from {} ago. Nothing was run; give another --id for that.",
        root.id,
        format::duration(format::now().since(root.changed)),
    ));
}

fn report_reused(global: &Global, found: Reusable, work: &Work) -> Result<(), Failure> {
    let Reusable { tree, mut outcome } = found;
    let root = tree.root();
    note(format_args!(
        "Reusing the outcome of {}, from {} ago. Files compared: {}.",
        root.id,
        format::duration(format::now().since(root.changed)),
        work.file_count(),
    ));
    if !global.json {
        // The line above has said it.
        outcome.details.remove(Reusable::DETAIL);
    }
    report(global, &tree, &root.id, Some(outcome))
}
