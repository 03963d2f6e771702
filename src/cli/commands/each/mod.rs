//! `homing each`: one child for each line of stdin.

mod list;
mod progress;
mod table;

use std::collections::HashSet;

use clap::Args;
use homing::{ErrorKind, Observer, Runner, Session, SessionId, Snapshot, Status};
use homing_agent::definitions::Definition;
use homing_agent::{Items, Recipe, Verify};
use homing_domain::sha256;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::list::Item;
use crate::cli::app::{App, Parts};
use crate::cli::drive::{self, Followed};
use crate::cli::running::{self, Running};
use crate::cli::{Failure, Global, note};

/// The label that holds a tree's [`Size`].
const SIZE: &str = "each";

#[derive(Args)]
#[command(after_help = "Examples:
  git ls-files '*.js' | homing each --task 'Port {} to TypeScript' --worktree --allow write
  ls crates | homing each --jobs 2 -- cargo test --manifest-path crates/{}/Cargo.toml")]
pub(crate) struct Each {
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
    /// The command may be run again if a crash or Ctrl-C cuts it off
    #[arg(long, conflicts_with_all = ["task", "agent"])]
    repeatable: bool,
    #[command(flatten)]
    running: Running,
    /// Instead of a task: a program and its arguments, with {} for the item
    #[arg(last = true, conflicts_with_all = ["task", "agent", "model"])]
    command: Vec<String>,
}

/// What a list needs of whichever process runs it.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Size {
    items: u32,
    jobs: Option<u32>,
}

impl Size {
    fn of(tree: &Snapshot) -> Option<Self> {
        tree.assignment(tree.root().id).ok()?.label(SIZE).ok()?
    }

    fn apply(&self, parts: &mut Parts) {
        let limits = &mut parts.setup.limits;
        // The configured number is left for the children's own children.
        limits.max_sessions = limits.max_sessions.saturating_add(self.items);
        limits.max_running = self.jobs.unwrap_or(limits.max_running);
    }
}

/// Whether `each` started the tree.
#[cfg(feature = "server")]
pub(crate) fn is_list(tree: &Snapshot) -> bool {
    Size::of(tree).is_some()
}

/// Sets the limits for going on with these sessions' trees, if `each` started any of them.
pub(crate) async fn fit(parts: &mut Parts, observer: &Observer, sessions: &[impl AsRef<str>]) {
    let mut all = Size::default();
    for session in sessions {
        let tree = observer.snapshot(session).await.ok().filter(|it| it.scope() == parts.scope());
        if let Some(Size { items, jobs }) = tree.as_ref().and_then(Size::of) {
            all =
                Size { items: all.items.max(items), jobs: all.jobs.into_iter().chain(jobs).min() };
        }
    }
    all.apply(parts);
}

impl Each {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (recipe, mut parts) = (self.recipe()?, Parts::load(global, &self.running.allow)?);
        check(&parts, &recipe).await?;
        let items = list::read()?;
        let id = self.id.clone().unwrap_or_else(|| derive_id(&parts, &recipe, &items));
        let before = match global.observer().await?.snapshot(&id).await {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if before.is_none() && self.id.is_none() {
            refuse_if_interrupted(global, &parts, &recipe).await?;
        }
        let size = self.size(before.as_ref(), &items);
        size.apply(&mut parts);

        let app = self.running.open(parts).await?;
        let root = recipe.root().with_name(&id).with_label(SIZE, json!(size));
        let session = app.homing.submit(root).await.map_err(explain_conflict)?;
        let followed = match session.is_new() {
            true => running::begin(&app, session).await?,
            false => self.running.continue_with(&app, session).await?,
        };
        let skipped = hand_in(&followed.session, &items, &size).await?;
        let again = match self.id {
            Some(_) => "The same command carries on",
            None => "With no --id, the same command and items carry on",
        };
        note(format_args!(
            "{id}: {} to do, {} already done. {again}, skipping what succeeded.",
            items.len() - skipped.len(),
            skipped.len()
        ));
        if self.running.detach {
            return drive::finish(global, &app, vec![followed], true).await;
        }
        see_through(global, &app, followed, &items, &skipped).await
    }

    fn recipe(&self) -> Result<Recipe, Failure> {
        let texts = [("--task", self.task.as_ref()), ("--verify", self.verify.as_ref())];
        let mut texts = texts.into_iter().chain([("the command", self.command.first())]);
        if let Some((name, _)) = texts.find(|(_, text)| text.is_some_and(|t| t.trim().is_empty())) {
            return Err(Failure::usage(format!(
                "{name} is empty; say what is to be done with each item"
            )));
        }
        let verify = |command| Verify { command, retries: self.verify_retries };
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

    fn size(&self, before: Option<&Snapshot>, items: &[Item]) -> Size {
        let mut names: HashSet<String> = items.iter().map(|item| item.name.clone()).collect();
        let children = before.into_iter().flat_map(Snapshot::sessions);
        names.extend(children.filter(|it| it.id.depth() == 1).map(|it| it.id.name().to_owned()));
        let stored = before.and_then(Size::of).unwrap_or_default();
        Size { items: stored.items.max(names.len() as u32), jobs: self.jobs.or(stored.jobs) }
    }
}

/// Refuses a recipe with which no child could start.
async fn check(parts: &Parts, recipe: &Recipe) -> Result<(), Failure> {
    let root = parts.runner.define(&recipe.root(), None).map_err(Failure::usage)?;
    let child = parts.runner.define(&recipe.child("item"), Some(&root)).map_err(Failure::usage)?;
    let child: Definition = child.definition()?;
    if (recipe.worktree || child.isolation.is_some())
        && parts.tools.head().await.map_err(Failure::usage)?.is_none()
    {
        return Err(Failure::usage(format!(
            "worktrees need a git repository with a commit, and {} is in none; commit first, or do without",
            parts.setup.paths.workspace.display()
        )));
    }
    match child.kind.argv().and_then(<[_]>::first) {
        // A path may be one that `worktree.setup` makes.
        Some(program) if program.contains("{task}") || recipe.worktree && program.contains('/') => {
            Ok(())
        }
        Some(program) => parts.tools.check_program(program, &child.env).map_err(Failure::usage),
        None => Ok(()),
    }
}

/// The order of the items is left out, since `find` and the like do not keep to one.
fn derive_id(parts: &Parts, recipe: &Recipe, items: &[Item]) -> String {
    let mut items: Vec<&str> = items.iter().map(|item| item.text.as_str()).collect();
    items.sort_unstable();
    let work = json!([parts.scope(), recipe.root().text(), items]);
    format!("each-{}", &sha256(work.to_string().as_bytes())[..10])
}

/// A list such as `grep -l` gives shrinks as the work goes on. After a crash it would name a second
/// tree, and the first would later do the same items again.
async fn refuse_if_interrupted(
    global: &Global,
    parts: &Parts,
    recipe: &Recipe,
) -> Result<(), Failure> {
    let observer = global.observer().await?;
    for root in observer.unfinished().await? {
        let Ok(mut tree) = observer.snapshot(&root).await else { continue };
        if tree.scope() == parts.scope()
            && !tree.root().status.is_finished()
            && tree.task(&root).await? == recipe.root().text()
        {
            let cancel = global.command_line(&format!("cancel {root}"));
            return Err(Failure::usage(format!(
                "`{root}` is unfinished, with the same work for other items; carry on there with `--id {root}`, or stop it with `{cancel}`, or give a new --id"
            )));
        }
    }
    Ok(())
}

fn explain_conflict(error: homing::Error) -> Failure {
    match error.kind() {
        ErrorKind::Conflict => Failure::usage(format!(
            "{error}\nTo carry on with it, give the same task or command, --agent, --model, --worktree, --repeatable and --verify."
        )),
        _ => error.into(),
    }
}

/// Sends the root the items that need starting, and gives the children that have succeeded before.
async fn hand_in(
    root: &Session,
    items: &[Item],
    size: &Size,
) -> Result<HashSet<SessionId>, Failure> {
    let tree = root.snapshot().await?;
    if Size::of(&tree).as_ref() != Some(size) {
        root.set_label(SIZE, json!(size)).await?;
    }
    // To carry on is not to try again: a command that was cut off may have done half its work.
    let retry = !root.is_new() && tree.root().status.is_finished();
    let (mut due, mut skipped) = (Vec::new(), HashSet::new());
    for item in items {
        match item.child(&tree) {
            Some(child) if child.status == Status::Completed => drop(skipped.insert(child.id)),
            Some(_) if !retry => {}
            _ => due.push(item.text.clone()),
        }
    }
    if !due.is_empty() {
        root.send(json!(Items { items: due, retry }).to_string()).await?;
    }
    Ok(skipped)
}

async fn see_through(
    global: &Global,
    app: &App,
    followed: Followed,
    items: &[Item],
    skipped: &HashSet<SessionId>,
) -> Result<(), Failure> {
    let root = followed.session.clone();
    let body = async {
        progress::follow(&root, items, skipped).await?;
        table::report(global, &app.homing.observer(), root.id(), items, skipped).await
    };
    app.run(body, || drive::resume_hint(global, &[followed])).await
}
