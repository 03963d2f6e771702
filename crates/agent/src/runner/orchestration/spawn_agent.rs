use homing_runtime::{Action, Effect, Task};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::operation::{Arguments, Operation, given};
use crate::tool::ToolError;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SpawnAgent {
    /// All that the child will know: the goal, the files, what to report
    task: String,
    /// A short name for it
    name: Option<String>,
    /// Which agent; the default is worker
    agent: Option<String>,
    /// provider/model; the default is your own
    model: Option<String>,
    read_only: Option<bool>,
    /// The only files and folders that it may change
    write_paths: Option<Vec<String>>,
    /// worktree gives it a git branch of its own
    // With one choice, a model that fills in every field could not decline it.
    #[schemars(extend("enum" = ["default", "worktree"]))]
    isolation: Option<String>,
}

impl Arguments for SpawnAgent {
    const NAME: &str = "spawn_agent";
    const DESCRIPTION: &str =
        "Start a child agent in the background. Its outcome arrives later as a message.";

    fn handle(self) -> Result<Operation, ToolError> {
        let mut task = Task::new(self.task);
        if let Some(name) = given(self.name) {
            task = task.with_name(name);
        }
        if let Some(agent) = given(self.agent) {
            task = task.with_agent(agent);
        }
        if let Some(model) = given(self.model) {
            task = task.with_option("model", model);
        }
        if let Some(read_only) = self.read_only {
            task = task.with_option("read_only", read_only);
        }
        if let Some(paths) = self.write_paths {
            task = task.with_option("write_paths", paths);
        }
        if let Some(isolation) = given(self.isolation).filter(|it| it != "default" && it != "none")
        {
            task = task.with_option("isolation", isolation);
        }
        Ok(Operation::Act(Action::Spawn(task), describe))
    }
}

fn describe(effect: &Effect) -> Value {
    match effect {
        Effect::Spawned { child, queued, .. } => {
            json!({"name": child.name(), "status": if *queued { "queued" } else { "running" }})
        }
        _ => json!({}),
    }
}
