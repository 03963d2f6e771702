//! A program's own agents and tools, and which trees need them.

use std::sync::Arc;

use homing_agent::definitions::{AppAgent, Definition, Definitions, Kind};
use homing_agent::functions::Functions;
use homing_agent::hosted::Host;
use homing_runtime::hints::APP_LABEL;
use homing_runtime::{Agent, Labels, Snapshot};
use serde::{Deserialize, Serialize};

/// What a program adds to a workspace.
pub struct App {
    /// What people know it by, such as its file.
    pub name: String,
    /// Its agents.
    pub agents: Vec<AppAgent>,
    /// Its tools.
    pub functions: Functions,
    /// Runs the code of its hosted agents.
    pub host: Arc<dyn Host>,
}

/// The label of the trees that an app begins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AppLabel {
    name: String,
    agents: Vec<String>,
}

impl App {
    /// An app with no agent needs none: any process can run its trees.
    pub(crate) fn label(&self) -> Option<AppLabel> {
        let agents: Vec<String> = self.agents.iter().map(|it| it.name().to_owned()).collect();
        (!agents.is_empty()).then(|| AppLabel { name: self.name.clone(), agents })
    }
}

/// The code that one process has.
#[derive(Default)]
pub(crate) struct Code {
    pub(crate) agents: Definitions,
    pub(crate) functions: Functions,
}

impl Code {
    /// What a tree waits for, if this is not enough for its labels and its agents.
    pub(crate) fn missing(&self, labels: Labels<'_>, agents: &[Agent]) -> Option<String> {
        self.missing_for(labels.get(APP_LABEL).ok().flatten(), agents)
    }

    fn missing_for(&self, app: Option<AppLabel>, agents: &[Agent]) -> Option<String> {
        let part = agents.iter().find_map(|agent| self.missing_part(agent));
        match (app, part) {
            (Some(app), Some(part)) => Some(format!("the app {}, which has {part}", app.name)),
            (None, Some(part)) => Some(format!("an app that has {part}")),
            // A model in the tree may yet spawn one of the app's agents. One agent in common is
            // enough, since a later version of the app may have dropped others.
            (Some(app), None) => {
                let is_this_app = app.agents.iter().any(|name| self.agents.has_app_agent(name));
                (!is_this_app).then(|| format!("the app {}, which began it", app.name))
            }
            (None, None) => None,
        }
    }

    fn missing_part(&self, agent: &Agent) -> Option<String> {
        let stored: Definition = agent.definition().ok()?;
        if matches!(stored.kind, Kind::Hosted(_)) && !self.agents.hosts(&stored) {
            return Some(format!("the agent `{}`", stored.name));
        }
        let tool = stored.tools.functions.iter().find(|it| self.functions.get(it).is_none())?;
        Some(format!("the tool `{tool}`"))
    }
}

/// The app that a tree needs, in words, if a process with no code of its own cannot run it.
pub fn needed_app(tree: &Snapshot) -> Option<String> {
    let root = tree.assignment(tree.root().id).ok()?;
    let mut agents = vec![root.agent().clone()];
    for session in tree.sessions().filter(|session| !session.status.is_finished()) {
        let agent = tree.assignment(&session.id).ok()?.agent().clone();
        if !agents.contains(&agent) {
            agents.push(agent);
        }
    }
    Code::default().missing_for(root.label(APP_LABEL).ok().flatten(), &agents)
}
