//! `homing each`: one child for each line of stdin.

mod input;
mod table;

use std::time::Duration;

use clap::Args;
use homing_agent::{Recipe, Verify};
use homing_workspace::{ListRequest, StartedList};

use crate::cli::running::{Running, duration};
use crate::cli::terminal::{note, progress};
use crate::cli::{Explain, Failure, Global, drive};

#[derive(Args)]
#[command(after_help = "Examples:
  git ls-files '*.js' | homing each --task 'Port {} to TypeScript' --worktree --allow write
  ls crates | homing each --jobs 2 -- cargo test --manifest-path crates/{}/Cargo.toml")]
pub(super) struct Each {
    /// Each child's task, with {} for its item
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["command", "agent"])]
    task: Option<String>,
    /// The children's agent [default: worker]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The children's model
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Name the tree [default: a name made from the work and the items]
    #[arg(long)]
    id: Option<String>,
    /// How many children run at once [default: limits.max_running]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    jobs: Option<u32>,
    /// Give each child a git worktree and a branch
    #[arg(long)]
    worktree: bool,
    /// A shell command that each child's work must pass, with {} for its item
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// How many times a failed check is handed back to the child
    #[arg(long, value_name = "N", default_value_t = 2, requires = "verify")]
    verify_retries: u32,
    /// How long a check may run before it counts as failed [default: 30m]
    #[arg(long, value_name = "TIME", requires = "verify", value_parser = duration)]
    verify_timeout: Option<Duration>,
    /// The command may be run again if a crash or Ctrl-C cuts it off
    #[arg(long, conflicts_with_all = ["task", "agent"])]
    repeatable: bool,
    #[command(flatten)]
    running: Running,
    /// Instead of a task: a program and its arguments, with {} for the item
    #[arg(last = true, conflicts_with_all = ["task", "agent", "model"])]
    command: Vec<String>,
}

impl Each {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let recipe = self.recipe()?;
        let mut workspace = self.running.load(global)?;
        workspace.check_recipe(&recipe).await.explain(global)?;
        let list = input::read(global)?;
        let request = ListRequest { recipe, list, id: self.id.clone(), jobs: self.jobs };
        let plan = workspace.plan_list(request).await.explain(global)?;

        let foreground = self.running.open(global, workspace).await?;
        let started = foreground.runtime.start_list(plan).await.explain(global);
        let started = foreground.or_close(started).await?;
        self.announce(&started);
        let StartedList { root, list, skipped } = started;
        if self.running.detach {
            return drive::finish(global, &foreground, vec![root], true).await;
        }
        let resume = drive::resume_command(global, std::slice::from_ref(&root)).await;
        let body = async {
            let runtime = &foreground.runtime;
            progress::follow(runtime, &root.session, list.items(), &skipped).await?;
            table::report(global, runtime, root.session.id(), list.items(), &skipped).await
        };
        foreground.run(body, || format!("Go on with `{resume}`.")).await
    }

    fn announce(&self, started: &StartedList) {
        let again = match self.id {
            Some(_) => "The same command carries on",
            None => "With no --id, the same command and items carry on",
        };
        let done = started.skipped.len();
        note(format_args!(
            "{}: {} to do, {done} already done. {again}, skipping what succeeded.",
            started.root.session.id(),
            started.list.items().len() - done,
        ));
    }

    fn recipe(&self) -> Result<Recipe, Failure> {
        let texts = [("--task", self.task.as_ref()), ("--verify", self.verify.as_ref())];
        let mut texts = texts.into_iter().chain([("the command", self.command.first())]);
        if let Some((name, _)) = texts.find(|(_, text)| text.is_some_and(|t| t.trim().is_empty())) {
            return Err(Failure::usage(format!(
                "{name} is empty; say what is to be done with each item"
            )));
        }
        let verify = |command| Verify {
            command,
            retries: self.verify_retries,
            timeout: self.verify_timeout,
        };
        Ok(Recipe {
            task: self.task.clone().or_else(|| self.command.is_empty().then(|| "{}".to_owned())),
            agent: self.agent.clone(),
            model: self.model.clone(),
            command: self.command.clone(),
            repeatable: self.repeatable,
            worktree: self.worktree,
            verify: self.verify.clone().map(verify),
        })
    }
}
