//! The one trait that an embedder implements.

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::assignment::{Assignment, Cleanup, Sweep};
use crate::{Agent, Envelope, Result, Run, RunError, Task};

/// An agent loop. One runner serves every session; [`Run::agent`] says which agent to be.
///
/// A run can be cut off at any `await`, by a cancel or a crash, and a later run goes on from the
/// transcript. So keep what matters in [`Step`](crate::Step)s, not in local variables.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// One entry of a transcript, such as a chat message.
    type Item: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// Turns an admitted envelope into an entry. It is called again whenever a history is loaded.
    fn admit(&self, envelope: Envelope) -> Self::Item;

    /// Takes turns until [`Run::safe_point`] says that the run is over.
    async fn run(&self, run: &mut Run<Self::Item>) -> Result<(), RunError>;

    /// Fixes what a new session is, or says why it cannot be started. `parent` is `None` for a root.
    ///
    /// By default any agent name is accepted, and the task's options become its definition.
    fn define(&self, task: &Task, parent: Option<&Agent>) -> Result<Agent, String> {
        let default = if parent.is_some() { "worker" } else { "supervisor" };
        let agent = Agent::new(task.agent().unwrap_or(default));
        if task.options().is_empty() {
            return Ok(agent);
        }
        agent.with_definition(task.options()).map_err(|error| error.to_string())
    }

    /// Closes what an assignment recorded with [`Step::open_resource`](crate::Step::open_resource), before its
    /// outcome is published. After a crash it may be called again. After ten minutes it is
    /// dropped, and counts as failed.
    async fn close(&self, assignment: &Assignment, resources: &[String]) -> Cleanup {
        let _ = (assignment, resources);
        Cleanup::default()
    }

    /// Whether closing this assignment is heavy on the machine. Only eight such calls of
    /// [`Runner::close`] run at once in a process, and their ten minutes begin with their turn.
    #[doc(hidden)]
    fn is_costly_to_close(&self, assignment: &Assignment) -> bool {
        let _ = assignment;
        false
    }

    /// Whether this agent's history needs its children's outputs. If not, each outcome is admitted
    /// without one, and they stay on disk.
    #[doc(hidden)]
    fn reads_outputs(&self, agent: &Agent) -> bool {
        let _ = agent;
        true
    }

    /// Ends whatever is still running for a tree, such as processes.
    ///
    /// It is called for a tree with open resources, before it is recovered and before it is given
    /// up, and for any tree that this process loses to a fault. After a minute it is dropped.
    async fn sweep(&self, sweep: &Sweep) {
        let _ = sweep;
    }

    /// Deletes what the runner keeps outside the store for the tree of this
    /// [incarnation](Assignment::incarnation), such as files.
    ///
    /// [`Homing::delete`](crate::Homing::delete) calls it once the store has deleted the tree, and
    /// returns after it. It is dropped after a minute, and is not called again after a crash.
    async fn forget(&self, incarnation: &str) {
        let _ = incarnation;
    }
}
