//! Wiring: from the config to the agents and tools of one workspace.

use std::sync::Arc;

use homing_agent::definitions::{Definition, Permissions};
use homing_agent::model::Unavailable;
use homing_agent::{AgentRunner, Settings};
use homing_runtime::{Observer, Runner, Task, TreeLimits};
use homing_tools::Tools;

use crate::app::{AppLabel, Code};
use crate::{App, Error, Guidance, Location, Result, Setup, StoreAddress};

/// What a caller asks for beyond the config. It is stored with every tree that the caller starts or
/// continues, and so holds whoever runs that tree later.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// What agents may do without asking: rules such as `write` or `shell(git *)`, or lists
    /// of them with commas.
    pub allow: Vec<String>,
    /// Caps that replace those of any config, up or down.
    pub limits: TreeLimits,
}

impl Overrides {
    /// Overrides that only allow.
    pub fn allowing(allow: Vec<String>) -> Self {
        Self { allow, ..Self::default() }
    }
}

/// The config, agents and tools of one workspace, before a runtime is opened on them.
pub struct Workspace {
    pub(crate) setup: Setup,
    pub(crate) overrides: Overrides,
    pub(crate) guidance: Guidance,
    pub(crate) tools: Tools,
    pub(crate) runner: AgentRunner,
    /// What new trees may do without asking.
    pub(crate) grant: Permissions,
    pub(crate) store: StoreAddress,
    /// How many runs at once the lists that this process was started for ask for together.
    pub(crate) slots_for_lists: u32,
    /// The label of new trees, if they need the app that this process serves.
    pub(crate) app: Option<AppLabel>,
    pub(crate) code: Arc<Code>,
}

impl Workspace {
    /// Reads the config, which must be trusted. It starts, contacts and writes nothing.
    pub fn load(location: &Location, overrides: Overrides) -> Result<Self> {
        Self::load_with(location, overrides, None)
    }

    /// As [`Workspace::load`], with a program's own agents and tools.
    pub fn load_app(location: &Location, overrides: Overrides, app: App) -> Result<Self> {
        Self::load_with(location, overrides, Some(app))
    }

    fn load_with(location: &Location, overrides: Overrides, app: Option<App>) -> Result<Self> {
        let mut setup = location.setup()?;
        let store = location.store_address()?;
        let grant = setup
            .permissions
            .clone()
            .allowing(&overrides.allow)
            .map_err(|error| Error::Allow(error.to_string()))?;
        let mut custom_tools: Vec<String> = setup.tools.tools.keys().cloned().collect();
        let mut code = Code::default();
        if let Some(app) = &app {
            let added = setup.agents.add_app(&app.agents, &custom_tools);
            added.map_err(|error| Error::Agent(error.to_string()))?;
            custom_tools.extend(app.functions.names().map(str::to_owned));
            code = Code { agents: setup.agents.clone(), functions: app.functions.clone() };
        }
        grant.check(&custom_tools).map_err(|error| Error::Allow(error.to_string()))?;
        let tools = setup.build_tools(&store)?;
        let guidance = setup.guidance(&store);
        setup.warnings.extend_from_slice(&guidance.warnings);
        let runner = AgentRunner::new(Settings {
            workspace: setup.paths.workspace.clone(),
            definitions: setup.agents.clone(),
            instructions: guidance.instructions.clone(),
            skills: guidance.skills.clone(),
            default_model: setup
                .model
                .as_ref()
                .cloned()
                .map_err(|why| Unavailable::Misconfigured(why.to_string())),
            needs_prices: overrides.limits.max_cost_usd.or(setup.limits.max_cost_usd).is_some(),
            models: setup.providers.clone(),
            toolbox: Arc::new(tools.clone()),
            functions: code.functions.clone(),
            programs: Arc::new(tools.clone()),
            host: app.as_ref().map(|app| app.host.clone()),
        });
        let runner = runner.with_acp(setup.acp_host(&tools));
        Ok(Self {
            setup,
            overrides,
            guidance,
            tools,
            runner,
            grant,
            store,
            slots_for_lists: 0,
            app: app.as_ref().and_then(App::label),
            code: Arc::new(code),
        })
    }

    /// The config.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The instructions and skills.
    pub fn guidance(&self) -> &Guidance {
        &self.guidance
    }

    /// Where the store is.
    pub fn store_address(&self) -> &StoreAddress {
        &self.store
    }

    /// What the user should know before agents run.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.setup.warnings.clone();
        if self.grant.allows_some_command() {
            warnings.extend(self.tools.warnings());
        }
        warnings
    }

    /// What marks a tree as this workspace's.
    pub fn scope(&self) -> String {
        self.setup.paths.workspace.to_string_lossy().into_owned()
    }

    pub(crate) async fn observer(&self) -> Result<Observer> {
        Ok(self.store.open_existing().await?.observer())
    }

    /// The agent that a root with this task would be.
    pub(crate) fn define_root(&self, task: &Task) -> Result<Definition> {
        Ok(self.runner.define(task, None).map_err(Error::Agent)?.definition()?)
    }
}

impl Setup {
    /// The tools of this config, with the store out of their reach.
    pub fn build_tools(&self, store: &StoreAddress) -> Result<Tools> {
        let options = self.tool_options(store);
        Tools::new(options).map_err(Error::ToolSetup)
    }
}
