//! The agents' runner, with what the workspace adds to it.

use async_trait::async_trait;
use homing_agent::{AgentRunner, Item};
use homing_runtime::{Agent, Assignment, Cleanup, Envelope, Run, RunError, Runner, Sweep, Task};

use crate::named_config::NamedConfig;
use crate::notes::Notes;

/// Removes a tree's notes too, by whichever way the runtime deletes it, and says when a pause may
/// be due to this process's config.
pub(crate) struct WorkspaceRunner {
    pub(crate) agents: AgentRunner,
    pub(crate) notes: Notes,
    /// The format that the labels of a new tree need.
    pub(crate) root_format: u32,
    /// The file that was named for this process.
    pub(crate) config: Option<NamedConfig>,
}

#[async_trait]
#[warn(clippy::missing_trait_methods, reason = "a default would hide the agents' own method")]
impl Runner for WorkspaceRunner {
    type Item = Item;

    fn admit(&self, envelope: Envelope) -> Item {
        self.agents.admit(envelope)
    }

    async fn run(&self, run: &mut Run<Item>) -> Result<(), RunError> {
        let Err(stop) = self.agents.run(run).await else { return Ok(()) };
        match run.assignment().label::<NamedConfig>(NamedConfig::LABEL) {
            Ok(Some(named)) if !named.is_read_by(self.config.as_ref()) => Err(stop
                .remark_on_pause(format_args!(
                    "the process that ran it had another config than the tree's, which is {}",
                    named.file
                ))),
            _ => Err(stop),
        }
    }

    fn define(&self, task: &Task, parent: Option<&Agent>) -> Result<Agent, String> {
        let agent = self.agents.define(task, parent)?;
        Ok(if parent.is_none() { agent.require_format(self.root_format) } else { agent })
    }

    async fn close(&self, assignment: &Assignment, resources: &[String]) -> Cleanup {
        self.agents.close(assignment, resources).await
    }

    fn is_costly_to_close(&self, assignment: &Assignment) -> bool {
        self.agents.is_costly_to_close(assignment)
    }

    fn reads_outputs(&self, agent: &Agent) -> bool {
        self.agents.reads_outputs(agent)
    }

    async fn sweep(&self, sweep: &Sweep) {
        self.agents.sweep(sweep).await;
    }

    async fn forget(&self, incarnation: &str) {
        self.notes.forget(incarnation).await;
        self.agents.forget(incarnation).await;
    }
}
