//! One agent, as its author describes it.

use std::time::Duration;

use homing_agent::definitions::{Definition, ORCHESTRATION_TOOLS, Report};
use schemars::JsonSchema;
use serde_json::Value;

use super::{SetupError, Tool};

/// A prompt, with the tools that it may call and the children that it may start.
///
/// A session keeps the prompt, the model and the names of the tools that it was started with.
#[derive(Clone, Debug)]
#[must_use]
pub struct Agent {
    definition: Definition,
    report: Option<Value>,
    pub(super) tools: Vec<Tool>,
    pub(super) children: Vec<Agent>,
}

impl Agent {
    /// An agent with a system prompt. Its name is 1 to 64 of `a-z`, `0-9`, `_` and `-`.
    pub fn new(name: impl Into<String>, prompt: impl Into<String>) -> Self {
        let definition =
            Definition { name: name.into(), prompt: prompt.into(), ..Definition::default() };
        Self { definition, report: None, tools: Vec::new(), children: Vec::new() }
    }

    /// Tells a parent what this agent is for.
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.definition.description = description.into();
        self
    }

    /// Gives it a model of its own, in place of its parent's or the default.
    pub fn with_model(mut self, model: impl Into<String>) -> Self {
        self.definition.model = Some(model.into());
        self
    }

    /// Gives it a tool.
    pub fn with_tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Lets it start any number of children of this kind, and wait for, message and cancel them.
    pub fn with_child(mut self, child: Self) -> Self {
        self.children.push(child);
        self
    }

    /// Has it answer with JSON that fits the schema of `T`, which is a struct with named fields.
    pub fn with_report<T: JsonSchema>(mut self) -> Self {
        self.report = Some(homing_agent::tool::schema_of::<T>());
        self
    }

    /// Bounds the turns of each assignment, below the process's `max_turns`.
    pub fn with_max_turns(mut self, turns: u32) -> Self {
        self.definition.max_turns = Some(turns);
        self
    }

    /// Bounds the time of each assignment, counted from its first run.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.definition.timeout = Some(timeout);
        self
    }

    pub(super) fn name(&self) -> &str {
        &self.definition.name
    }

    /// What is stored with its sessions, but with the model as its author wrote it.
    pub(super) fn to_definition(&self) -> Result<Definition, SetupError> {
        let name = self.name();
        let mistake = |what: &str| SetupError(format!("the agent {name:?} {what}"));
        if homing_domain::slug(name) != name {
            return Err(mistake("needs a name of 1 to 64 of `a-z`, `0-9`, `_` and `-`"));
        }
        let mut definition = self.definition.clone();
        if definition.max_turns == Some(0) || definition.timeout == Some(Duration::ZERO) {
            return Err(mistake("has a limit of zero, so it could do nothing; raise it"));
        }
        if let Some(schema) = self.report.clone() {
            let report = Report::from_schema(schema).map_err(|why| {
                mistake(&format!("needs a report that is a struct with named fields: {why}"))
            })?;
            definition.report = Some(report);
        }
        let mut built_in = vec!["ask_parent"];
        if !self.children.is_empty() {
            built_in.extend(ORCHESTRATION_TOOLS);
            definition.tools.limit_children(self.children.iter().map(Self::name));
        }
        definition.tools.allow = Some(built_in.into_iter().map(str::to_owned).collect());
        definition.tools.functions = self.tools.iter().map(|it| it.name().to_owned()).collect();
        Ok(definition)
    }
}
