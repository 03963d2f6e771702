//! The one trait that an embedder implements.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use homing_domain::{Json, SessionId, Tree, TreeLimits};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Agent, Envelope, Labels, Result, Run, RunError, Task};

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

/// One session's work from a task, or a follow-up, to its outcome.
#[derive(Clone, Debug)]
pub struct Assignment {
    session: SessionId,
    number: u32,
    incarnation: uuid::Uuid,
    agent: Agent,
    pub(crate) labels: Arc<BTreeMap<String, Json>>,
    pub(crate) limits: TreeLimits,
    pub(crate) max_cost_usd: Option<f64>,
}

impl Assignment {
    pub(crate) fn of(tree: &Tree, session: &homing_domain::Session) -> Self {
        Self {
            session: session.id.clone(),
            number: session.assignment,
            incarnation: tree.incarnation,
            agent: Agent(session.agent.clone()),
            labels: tree.labels.clone(),
            limits: tree.limits,
            max_cost_usd: tree.limits.max_cost_usd,
        }
    }

    /// The session.
    pub fn session(&self) -> &SessionId {
        &self.session
    }

    /// Which of the session's assignments it is, counted from 1.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Tells the tree from any other that had the same id.
    pub fn incarnation(&self) -> String {
        self.incarnation.to_string()
    }

    /// What the session is.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// A label of the tree, as of the run's latest step or safe point, or the start of the cleanup.
    pub fn label<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Labels(&self.labels).get(name)
    }

    /// The limits that are stored with the tree, as of the same moment as its labels.
    pub fn limits(&self) -> TreeLimits {
        self.limits
    }

    /// The dollar cap in force for a run, be it stored, derived or the process's. Outside a run it
    /// is the stored one alone.
    #[doc(hidden)]
    pub fn max_cost_usd(&self) -> Option<f64> {
        self.max_cost_usd
    }
}

/// What [`Runner::close`] has to report.
#[derive(Clone, Debug, Default)]
pub struct Cleanup {
    pub(crate) details: BTreeMap<String, Json>,
    pub(crate) failure: Option<String>,
}

impl Cleanup {
    /// Adds a fact to the outcome, such as a branch name.
    #[must_use]
    pub fn with_detail(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.details.insert(name.into(), Json::from(&value.into()));
        self
    }

    /// Says that something could not be closed, which turns a success into `failed`. The detail
    /// goes to the log only.
    #[must_use]
    pub fn with_failure(self, detail: impl Into<String>) -> Self {
        Self { failure: Some(detail.into()), ..self }
    }
}

/// The tree that [`Runner::sweep`] is called for.
#[derive(Clone, Debug)]
pub struct Sweep {
    pub(crate) incarnation: uuid::Uuid,
    pub(crate) lost: bool,
}

impl Sweep {
    /// The tree's [incarnation](Assignment::incarnation).
    pub fn incarnation(&self) -> String {
        self.incarnation.to_string()
    }

    /// Whether this process lost the tree to a fault, such as a lease that ran out. Another may be
    /// running it already, so end only what this one started.
    pub fn is_lost(&self) -> bool {
        self.lost
    }
}
