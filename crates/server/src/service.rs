//! What both doors, HTTP and MCP, are given by the program that wires them.

use std::fmt::Debug;
use std::sync::Arc;

use homing_runtime::Jobs;
use serde::Serialize;
use utoipa::ToSchema;

use crate::review::Review;

/// One workspace's jobs and agents.
#[derive(Clone, Debug)]
pub struct Service {
    pub(crate) jobs: Jobs,
    pub(crate) agents: Arc<[AgentInfo]>,
    pub(crate) provider_errors: Option<Arc<dyn ProviderErrors>>,
    pub(crate) review: Option<Arc<dyn Review>>,
}

/// Counts the model calls that have failed in this process.
pub trait ProviderErrors: Debug + Send + Sync {
    /// The total so far, for each provider and kind of error.
    fn counts(&self) -> Vec<(String, &'static str, u64)>;
}

/// An agent that a job can name.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = Agent)]
pub struct AgentInfo {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The file that defines it, or `built-in`.
    pub source: String,
    /// Its own model, if it has one.
    pub model: Option<String>,
    /// The tools that it gets.
    pub tools: Vec<String>,
}

impl Service {
    /// Offers these jobs. `agents` is only shown; the runner decides what a job may name.
    pub fn new(jobs: Jobs, agents: Vec<AgentInfo>) -> Self {
        Self { jobs, agents: agents.into(), provider_errors: None, review: None }
    }

    /// Adds these counts to the metrics.
    #[must_use]
    pub fn with_provider_errors(self, errors: impl ProviderErrors + 'static) -> Self {
        Self { provider_errors: Some(Arc::new(errors)), ..self }
    }

    /// Lets the page show results and diffs, and merge.
    #[must_use]
    pub fn with_review(self, review: impl Review + 'static) -> Self {
        Self { review: Some(Arc::new(review)), ..self }
    }

    /// Whether any agent has a tool of this name.
    pub(crate) fn has_tool(&self, name: &str) -> bool {
        self.agents.iter().flat_map(|agent| &agent.tools).any(|tool| tool == name)
    }
}
