//! The commit that a child's worktree starts from: what its parent has committed at the spawn.
//!
//! It goes into the child's stored definition, so the commit that spawns the child also fixes it.

use homing_runtime::{Action, RunError, Task};

use super::Recipe;
use super::instant::Instant;
use super::settings::Settings;
use super::work::Work;
use crate::definitions::WORKER;

impl Settings {
    /// Whether a child started for this task gets a worktree of its own.
    fn isolates(&self, task: &Task) -> bool {
        let agent = self.definitions.get(task.agent().unwrap_or(WORKER));
        task.options().get("isolation").is_some_and(|isolation| !isolation.is_null())
            || agent.is_ok_and(|agent| agent.isolation.is_some())
    }

    /// Whether the children of a list get worktrees.
    pub(super) fn isolates_items(&self, recipe: &Recipe) -> bool {
        self.isolates(&recipe.sample_child())
    }
}

impl Work<'_> {
    /// Whether this call spawns a child that has to be given its base first.
    pub(super) fn needs_base(&self, call: &Instant) -> bool {
        matches!(call, Instant::Act(Action::Spawn(task), _) if self.settings.isolates(task))
    }

    /// Gives a base to each of these calls that needs one.
    pub(super) async fn add_bases(&self, calls: &mut [(String, Instant)]) -> Result<(), RunError> {
        let spawns = calls.iter_mut().filter_map(|(_, call)| match call {
            Instant::Act(Action::Spawn(task), _) => Some(task),
            _ => None,
        });
        self.add_bases_to(spawns.collect()).await
    }

    /// Gives a base to each of these tasks that needs one. Git is asked once, or not at all.
    pub(super) async fn add_bases_to(&self, mut tasks: Vec<&mut Task>) -> Result<(), RunError> {
        tasks.retain(|task| self.settings.isolates(task));
        if tasks.is_empty() {
            return Ok(());
        }
        // The commit may exist on this host alone.
        self.run.pin_to_host().await?;
        // With no commit, it is for the child to fail and say so.
        let Some(base) = self.settings.toolbox.head(&self.caller).await? else { return Ok(()) };
        for task in tasks {
            *task = task.clone().with_option("base", base.as_str());
        }
        Ok(())
    }
}
