//! What a runner is told of the work that it runs, closes or sweeps, and what a cleanup reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use homing_domain::{Json, SessionId, Tree, TreeLimits};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Agent, Labels, Result};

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

/// What [`Runner::close`](crate::Runner::close) has to report.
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

/// The tree that [`Runner::sweep`](crate::Runner::sweep) is called for.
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
