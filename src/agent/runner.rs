//! The built-in loop, as a program without a workspace runs it.

use std::fmt;

use homing_agent::{AgentRunner, Item};

use crate::{Agent, Envelope, Run, RunError, Runner, Task, async_trait};

/// What a parent's model could ask for in a workspace. Here the program has chosen each agent's
/// model, and there are no files.
const NOT_FOR_A_PARENT: [&str; 3] = ["model", "write_paths", "isolation"];

/// Functions leave nothing for the runtime to close, sweep or forget.
pub(super) struct LibraryRunner {
    pub(super) agents: AgentRunner,
    /// The agent of a root that names none.
    pub(super) default: String,
}

#[async_trait]
impl Runner for LibraryRunner {
    type Item = Item;

    fn admit(&self, envelope: Envelope) -> Item {
        self.agents.admit(envelope)
    }

    async fn run(&self, run: &mut Run<Item>) -> Result<(), RunError> {
        self.agents.run(run).await
    }

    fn define(&self, task: &Task, parent: Option<&Agent>) -> Result<Agent, String> {
        if parent.is_some() {
            if let Some(option) =
                NOT_FOR_A_PARENT.iter().find(|it| task.options().contains_key(**it))
            {
                return Err(format!("`{option}` cannot be set here; leave it out"));
            }
        } else if task.agent().is_none() {
            return self.agents.define(&task.clone().with_agent(&self.default), None);
        }
        self.agents.define(task, parent)
    }
}

impl fmt::Debug for LibraryRunner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("default", &self.default).finish_non_exhaustive()
    }
}
