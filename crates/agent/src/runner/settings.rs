//! The settings of an `AgentRunner`.

use std::path::PathBuf;
use std::sync::Arc;

use super::hosted::Host;
use crate::definitions::{Definitions, Instructions, Skills};
use crate::functions::Functions;
use crate::model::{Models, Unavailable};
use crate::tool::{Programs, Toolbox};

/// What the agents of one workspace are made from.
pub struct Settings {
    /// The workspace.
    pub workspace: PathBuf,
    /// The agents that can be started.
    pub definitions: Definitions,
    /// `AGENTS.md` and its like, for every prompt.
    pub instructions: Instructions,
    /// The skills that agents can read.
    pub skills: Arc<Skills>,
    /// The model of a root that names none, or why there is none.
    pub default_model: Result<String, Unavailable>,
    /// Whether the process has a dollar cap, which a model with no price could pass unseen.
    pub needs_prices: bool,
    /// The providers.
    pub models: Arc<dyn Models>,
    /// The tools.
    pub toolbox: Arc<dyn Toolbox>,
    /// The user's own functions, for the agents that name them.
    pub functions: Functions,
    /// What runs command agents, program agents and checks.
    pub programs: Arc<dyn Programs>,
    /// The process that has the code of the hosted agents among `definitions`.
    pub host: Option<Arc<dyn Host>>,
}
