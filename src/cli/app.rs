//! Wiring: from the flags and the config to an open runtime.

use std::path::Path;
use std::sync::{Arc, Mutex};

use homing::{Builder, Homing, ProgressFeed};
use homing_agent::definitions::{Permissions, instructions};
use homing_agent::{AgentRunner, GRANT, Settings};
use homing_tools::Tools;
use serde_json::json;

use super::place::Place;
use super::{Exit, Failure, Global, logs, os, warn};
use homing_workspace::Setup;

/// The agents and tools of one workspace, before a runtime is opened on them.
pub(crate) struct Parts {
    pub(crate) setup: Setup,
    pub(crate) tools: Tools,
    pub(crate) runner: AgentRunner,
    /// What new trees may do without asking.
    pub(crate) grant: Permissions,
    place: Place,
}

/// An open runtime for one workspace.
pub(crate) struct App {
    pub(crate) parts: Parts,
    pub(crate) homing: Homing,
    /// Reports since before the first run, kept for a tree that is drawn.
    pub(crate) early: Mutex<Option<ProgressFeed>>,
}

impl Parts {
    /// Reads the config. `allow` is what `--allow` names.
    pub(crate) fn load(global: &Global, allow: &[String]) -> Result<Self, Failure> {
        logs::init("warn", false);
        let (mut setup, place) = (global.setup()?, global.place()?);
        let grant = setup
            .permissions
            .clone()
            .allowing(allow)
            .map_err(|e| Failure::usage(format!("--allow: {e}")))?;
        let custom: Vec<String> = setup.tools.tools.keys().cloned().collect();
        grant
            .check(&custom)
            .map_err(|(_, problem)| Failure::usage(format!("--allow: {problem}")))?;
        let tools = Tools::new(setup.tool_options(place.folder().map(Path::to_owned)));
        let tools = tools.map_err(Failure::usage)?;
        let instructions = instructions(&setup.paths.workspace).unwrap_or_else(|warning| {
            setup.warnings.push(warning.to_string());
            None
        });
        let runner = AgentRunner::new(Settings {
            workspace: setup.paths.workspace.clone(),
            definitions: setup.agents.clone(),
            instructions: instructions.map(|found| found.text),
            default_model: setup.model.as_ref().map(String::clone).map_err(ToString::to_string),
            needs_prices: setup.limits.max_cost_usd.is_some(),
            models: setup.providers.clone(),
            toolbox: Arc::new(tools.clone()),
            programs: Arc::new(tools.clone()),
        });
        Ok(Self { setup, tools, runner, grant, place })
    }

    /// Shows what the user should know before agents run.
    pub(crate) fn warn(&self) {
        warn(&self.warnings());
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        use homing_agent::definitions::Leave;
        let mut warnings = self.setup.warnings.clone();
        if self.grant.decide("shell", homing_agent::tool::Access::Execute) == Leave::Allow {
            warnings.extend(self.tools.warnings());
        }
        warnings
    }

    /// Opens a runtime that runs only the trees that it is asked to start or wait for, unless
    /// `adjust` says otherwise.
    pub(crate) async fn open(
        self,
        adjust: impl FnOnce(Builder) -> Builder,
    ) -> Result<App, Failure> {
        os::raise_open_file_limit();
        let store = self.place.open().await?;
        self.tools.recover().await;
        let builder = Homing::builder(self.runner.clone())
            .limits(self.setup.limits.clone())
            .scope(self.scope())
            .label(GRANT, json!(self.grant))
            .adopt(false);
        let homing = adjust(builder).open(store).await?;
        Ok(App { parts: self, homing, early: Mutex::default() })
    }

    /// What marks a tree as this workspace's.
    pub(crate) fn scope(&self) -> String {
        self.setup.paths.workspace.to_string_lossy().into_owned()
    }
}

impl App {
    /// Runs a command's body until it ends or a signal comes, then shuts down in order either way.
    /// `hint` tells the user how to go on after an interruption.
    pub(crate) async fn run(
        &self,
        body: impl Future<Output = Result<(), Failure>>,
        hint: impl FnOnce() -> String,
    ) -> Result<(), Failure> {
        let ended = tokio::select! {
            ended = body => Some(ended),
            () = os::interrupted() => None,
        };
        tokio::select! {
            () = self.close() => {}
            // A second signal does not wait; the next owner recovers as after a crash.
            () = os::interrupted() => {}
        }
        ended.unwrap_or_else(|| {
            super::note(format_args!("Interrupted; nothing is lost. {}", hint()));
            Err(Failure::silent(Exit::Interrupted))
        })
    }

    /// Live reports. The first caller also gets those that came before it asked.
    pub(crate) fn progress(&self) -> ProgressFeed {
        let early = self.early.lock().ok().and_then(|mut early| early.take());
        early.unwrap_or_else(|| self.homing.progress())
    }

    /// Stops every run and process, and gives up every tree.
    pub(crate) async fn close(&self) {
        self.homing.shutdown().await;
        self.parts.tools.shutdown().await;
    }
}
