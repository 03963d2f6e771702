//! An agent that a program declares in its own code.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::tool_names::misspelt;
use super::tool_rules::ToolRules;
use super::{Agent, Definition, Definitions, Flavour, Kind, Origin, Report, ToolFilter};
use crate::schema::InvalidSchema;

/// What a program says of one of its agents.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AppAgent {
    name: String,
    description: String,
    /// `None` for the built-in loop.
    flavour: Option<Flavour>,
    prompt: String,
    model: Option<String>,
    /// The workspace's tools, as an agent file names them. `None` is all of them.
    tools: Option<Vec<String>>,
    /// The program's own tools.
    functions: Vec<String>,
    /// The agents that it may spawn, whatever `tools` says.
    children: Vec<String>,
    /// The schema of its answer.
    report: Option<Value>,
    max_turns: Option<NonZeroU32>,
    timeout_ms: Option<u64>,
}

/// A declaration that gives no agent. The program's author can fix it.
#[derive(Debug, thiserror::Error)]
#[error("the agent `{agent}` {mistake}")]
pub struct InvalidAppAgent {
    agent: String,
    mistake: Mistake,
}

#[derive(Debug, thiserror::Error)]
enum Mistake {
    #[error("needs a name of 1 to 64 small letters, digits, `_` and `-`, such as `{0}`")]
    Name(String),
    #[error("names the tool `{name}`, which does not exist; {hint}")]
    UnknownTool { name: String, hint: String },
    #[error("has a mistake in its tools: {0}")]
    Tools(String),
    #[error("cannot have one of its children: {0}")]
    Child(super::UnknownAgent),
    #[error("needs an output type that is an object with named fields: {0}")]
    Report(InvalidSchema),
}

impl AppAgent {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn definition(&self, custom_tools: &[String]) -> Result<Definition, Mistake> {
        let plain_name = homing_domain::slug(&self.name);
        if plain_name != self.name {
            return Err(Mistake::Name(plain_name));
        }
        let report = self.report.clone().map(Report::from_schema);
        Ok(Definition {
            name: plain_name,
            description: self.description.clone(),
            prompt: self.prompt.clone(),
            model: self.model.clone(),
            tools: self.tool_filter(custom_tools)?,
            report: report.transpose().map_err(Mistake::Report)?,
            max_turns: self.max_turns.map(NonZeroU32::get),
            timeout: self.timeout_ms.map(Duration::from_millis),
            kind: self.flavour.map_or(Kind::Model, Kind::Hosted),
            ..Definition::default()
        })
    }

    fn tool_filter(&self, custom_tools: &[String]) -> Result<ToolFilter, Mistake> {
        let mut rules = ToolRules::new(custom_tools);
        if let Some(tools) = &self.tools {
            let children = self.children.iter().map(|child| format!("spawn_agent({child})"));
            rules.tools("tools", &tools.iter().cloned().chain(children).collect());
        }
        if let Some(name) = rules.unknown.first() {
            let hint = match misspelt(name) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "give one of your own tools as the function, not by its name".to_owned(),
            };
            return Err(Mistake::UnknownTool { name: name.clone(), hint });
        }
        if let Some(note) = rules.notes.first() {
            return Err(Mistake::Tools(note.clone()));
        }
        let (mut filter, _) = rules.finish();
        filter.functions = self.functions.clone();
        Ok(filter)
    }

    fn invalid(&self, mistake: Mistake) -> InvalidAppAgent {
        InvalidAppAgent { agent: self.name.clone(), mistake }
    }
}

impl Definitions {
    /// Adds a program's agents. Each replaces any other of its name.
    pub fn add_app(
        &mut self,
        agents: &[AppAgent],
        custom_tools: &[String],
    ) -> Result<(), InvalidAppAgent> {
        for agent in agents {
            let definition = agent.definition(custom_tools).map_err(|it| agent.invalid(it))?;
            let label = agent.name.clone();
            let added = Agent { definition, label, source: None, origin: Origin::App };
            self.agents.insert(agent.name.clone(), added);
        }
        for agent in agents {
            for child in &agent.children {
                self.get(child).map_err(|unknown| agent.invalid(Mistake::Child(unknown)))?;
            }
        }
        Ok(())
    }

    /// Whether a program has declared an agent of exactly this name.
    pub fn has_app_agent(&self, name: &str) -> bool {
        self.agents.get(name).is_some_and(|agent| agent.origin == Origin::App)
    }

    /// Whether the code of a stored, hosted agent is here: under its name, and of its flavour.
    pub fn hosts(&self, stored: &Definition) -> bool {
        self.agents.get(&stored.name).is_some_and(|agent| agent.definition.kind == stored.kind)
    }
}
