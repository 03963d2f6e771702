//! Checking a program's agents, and making their runner.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use homing_agent::definitions::{Definition, Definitions};
use homing_agent::functions::Functions;
use homing_agent::model::Unavailable;
use homing_agent::tool::NoWorkspace;
use homing_agent::{AgentRunner, Settings};
use homing_providers::Providers;

use super::runner::LibraryRunner;
use super::{Agent, Provider, SetupError, Tool};
use crate::Runner;

/// A program's agents, and where their models are.
#[derive(Clone, Debug)]
#[must_use]
pub struct Agents {
    model: String,
    default: Agent,
    others: Vec<Agent>,
    providers: Vec<Provider>,
}

impl Agents {
    /// `agent` takes every task that names no other, and `model` serves a root that has none of
    /// its own.
    ///
    /// A model is `provider/model` or an alias such as `sonnet`. The providers `anthropic` and
    /// `openai` are there if `ANTHROPIC_API_KEY` or `OPENAI_API_KEY` is set.
    pub fn new(model: impl Into<String>, agent: Agent) -> Self {
        Self { model: model.into(), default: agent, others: Vec::new(), providers: Vec::new() }
    }

    /// Adds an agent for the tasks that [name it](crate::Task::with_agent). A child need not be added.
    pub fn with_agent(mut self, agent: Agent) -> Self {
        self.others.push(agent);
        self
    }

    /// Adds a provider. It replaces any other of its name.
    pub fn with_provider(mut self, provider: Provider) -> Self {
        self.providers.push(provider);
        self
    }

    /// Makes the runner for [`Homing::open`](crate::Homing::open) or
    /// [`Homing::builder`](crate::Homing::builder). It reads the environment, and contacts nothing.
    pub fn build(self) -> Result<impl Runner + std::fmt::Debug, SetupError> {
        let mut configs = BTreeMap::new();
        for provider in &self.providers {
            configs.insert(provider.name.clone(), provider.to_config()?);
        }
        let providers = Providers::new(configs, |name| std::env::var(name).ok());
        let agents = self.with_descendants();
        let runner = AgentRunner::new(Settings {
            workspace: PathBuf::new(),
            definitions: definitions(&agents, &providers)?,
            instructions: Default::default(),
            skills: Arc::default(),
            default_model: Ok(resolve(&self.model, &providers)?),
            // The limits are not known here. A run that has a cap checks for a price itself.
            needs_prices: false,
            models: Arc::new(providers),
            toolbox: Arc::new(NoWorkspace),
            functions: functions(&agents)?,
            programs: Arc::new(NoWorkspace),
            host: None,
        });
        Ok(LibraryRunner { agents: runner, default: self.default.name().to_owned() })
    }

    fn with_descendants(&self) -> Vec<&Agent> {
        let mut found = Vec::new();
        let mut pending = vec![&self.default];
        pending.extend(&self.others);
        while let Some(agent) = pending.pop() {
            pending.extend(&agent.children);
            found.push(agent);
        }
        found
    }
}

fn definitions(agents: &[&Agent], providers: &Providers) -> Result<Definitions, SetupError> {
    let mut by_name: BTreeMap<&str, Definition> = BTreeMap::new();
    for agent in agents {
        let mut definition = agent.to_definition()?;
        // Now, since an alias that fails at a spawn would quietly give way to the parent's model.
        if let Some(model) = &mut definition.model {
            *model = resolve(model, providers)?;
        }
        let name = agent.name();
        if by_name.get(name).is_some_and(|known| *known != definition) {
            return Err(SetupError(format!("two different agents are named {name:?}; rename one")));
        }
        by_name.insert(name, definition);
    }
    Ok(Definitions::only(by_name.into_values()))
}

fn functions(agents: &[&Agent]) -> Result<Functions, SetupError> {
    let mut added: BTreeMap<&str, &Tool> = BTreeMap::new();
    let mut functions = Functions::default();
    for tool in agents.iter().flat_map(|agent| &agent.tools) {
        if added.insert(tool.name(), tool).is_some_and(|known| known.is_same_as(tool)) {
            continue;
        }
        functions.add(tool.to_function()?).map_err(|taken| {
            SetupError(format!("{taken}, or give the agents clones of one tool"))
        })?;
    }
    Ok(functions)
}

fn resolve(model: &str, providers: &Providers) -> Result<String, SetupError> {
    providers.resolve(model).map_err(|why| match why {
        // Its own words are about a config file.
        Unavailable::UnknownProvider { provider, .. } => SetupError(format!(
            "the model {model:?} needs a provider named {provider:?}; add one with `with_provider`"
        )),
        why => SetupError(why.to_string()),
    })
}
