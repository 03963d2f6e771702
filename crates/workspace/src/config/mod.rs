//! Everything that a command needs from the user's and the workspace's files.

mod claim;
mod claims;
mod claude_settings;
mod error;
mod layers;
mod mcp;
mod models;
mod paths;
mod printable;
mod sections;
mod trust;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use homing_agent::AcpConfig;
use homing_agent::definitions::{
    BUILT_IN_TOOLS, Declared, Definitions, Origin, Permissions, Sources,
};
use homing_domain::Limits;
use homing_providers::Providers;
use homing_runtime::JobConfig;
use homing_tools::McpConfig;

pub use self::claim::Claim;
pub use self::claude_settings::ClaudeSettings;
pub use self::error::{ConfigError, Mistake};
use self::layers::{Layers, Merged};
use self::models::replaced_models;
pub use self::paths::Paths;
pub use self::printable::printable;
use self::sections::Sections;
pub use self::sections::TokenConfig;
pub use self::trust::TrustRecord;
use crate::named_config::NamedConfig;
use crate::notify::{self, NotifyConfig};

/// Holds the server's token, with which an agent could approve its own calls.
pub const TOKEN_VARIABLE: &str = "HOMING_TOKEN";

/// The config, read and checked. Making it starts, contacts and writes nothing.
pub struct Setup {
    /// The workspace, and where its things are kept.
    pub paths: Paths,
    /// The config files that were read, the lowest first.
    pub files: Vec<PathBuf>,
    /// The last of those, if a caller named it.
    pub(crate) named: Option<NamedConfig>,
    /// The default model as `provider/model`, or why there is none. Not every command needs one.
    pub model: Result<String, ConfigError>,
    /// The providers that the config or the environment names.
    pub providers: Arc<Providers>,
    /// `[limits]`
    pub limits: Limits,
    /// `[server]`
    pub server: JobConfig,
    /// `[acp]`
    pub acp: AcpConfig,
    /// `[[notify]]`
    pub(crate) notify: Vec<NotifyConfig>,
    /// `[tokens]`
    pub tokens: BTreeMap<String, TokenConfig>,
    /// With the restrictions of `claude_settings`, and without what `--allow` adds.
    pub permissions: Permissions,
    /// Claude Code's settings files that were found.
    pub claude_settings: Vec<ClaudeSettings>,
    /// Every agent: built in, declared or read from a file.
    pub agents: Definitions,
    /// The custom tools, the sandbox and the worktrees.
    pub tools: homing_tools::Config,
    /// The servers of `.mcp.json`.
    pub mcp: McpConfig,
    /// Whatever in the workspace's own files needs trust, whether or not it has it.
    pub claims: Vec<Claim>,
    /// The agents' warnings are among them.
    pub warnings: Vec<String>,
}

impl Setup {
    /// Reads `config`, or else the workspace's `homing.toml`, over the user's own config. Fails if
    /// the workspace's files hold anything that needs trust and does not have it.
    pub fn load(workspace: &Path, config: Option<&Path>) -> Result<Self, ConfigError> {
        let setup = Self::inspect(workspace, config)?;
        setup.require_trust()?;
        Ok(setup)
    }

    /// As [`Self::load`], but whatever is trusted. Nothing in the result may be run.
    pub fn inspect(workspace: &Path, config: Option<&Path>) -> Result<Self, ConfigError> {
        let paths = Paths::find(workspace)?;
        let layers = Layers::read(&paths, config)?;
        let merged = layers.merge()?;
        if merged.value(&["notify"]).is_some_and(|value| value.is_table()) {
            let message = "there may be several, so begin each with [[notify]], in double brackets";
            return Err(merged.mistake(&["notify"], message));
        }
        let sections: Sections = merged.deserialize()?;

        let custom_tools: Vec<String> = sections.tools.keys().cloned().collect();
        (sections.permissions.check(&custom_tools))
            .map_err(|error| merged.mistake(&["permissions", error.key], &error.to_string()))?;
        let agents = load_agents(&paths, &merged, &sections, custom_tools)?;
        let mut claims = claims::find(&paths.workspace, &merged, &sections, &agents);
        let (mcp, servers) = mcp::load(&paths.workspace)?;
        claims.extend(servers);
        let mut warnings: Vec<String> = misplaced_config(&paths).into_iter().collect();
        warnings.extend(agents.warnings().iter().map(ToString::to_string));

        let providers =
            Arc::new(Providers::new(sections.providers, |name| std::env::var(name).ok()));
        warnings.extend(replaced_models(&agents, &providers));
        let model = match &sections.model {
            Some(name) => {
                providers.resolve(name).map_err(|why| merged.mistake(&["model"], &why.to_string()))
            }
            None => providers.default_model().map_err(|why| ConfigError::Other(why.to_string())),
        };
        let Sections {
            limits,
            server,
            mut permissions,
            tools,
            tool_sessions,
            sandbox,
            worktree,
            acp,
            notify,
            tokens,
            ..
        } = sections;
        let tools = homing_tools::Config { tools, tool_sessions, sandbox, worktree };
        check_tools(&merged, &tools)?;
        check_notify(&merged, &notify)?;
        warnings.extend(notify.iter().filter_map(notify::warning));
        if tokens.contains_key("default") {
            let message =
                format!("this is the name of the token in {TOKEN_VARIABLE}; choose another");
            return Err(merged.mistake(&["tokens", "default"], &message));
        }
        let claude_settings = ClaudeSettings::load(&paths)?;
        for settings in &claude_settings {
            permissions.restrict(&settings.ask, &settings.deny);
        }
        Ok(Self {
            paths,
            files: layers.files(),
            named: layers.named().map(|file| named_config(file, &merged, &limits)),
            model,
            providers,
            limits,
            server,
            acp,
            notify,
            tokens,
            permissions,
            claude_settings,
            agents,
            tools,
            mcp,
            claims,
            warnings,
        })
    }

    /// Fails with a list of what needs trust and does not have it.
    pub fn require_trust(&self) -> Result<(), ConfigError> {
        let claims = TrustRecord::of(&self.paths).missing(&self.claims);
        if claims.is_empty() {
            return Ok(());
        }
        Err(ConfigError::Untrusted { workspace: self.paths.workspace.clone(), claims })
    }

    /// What the tools are built from.
    pub(crate) fn tool_options(&self, store: &crate::StoreAddress) -> homing_tools::Options {
        let mut options = homing_tools::Options::new(&self.paths.workspace, &self.paths.state);
        store.name_in(&mut options);
        options.secrets = self.providers.key_variables();
        options.secrets.push(TOKEN_VARIABLE.to_owned());
        let of_tokens = self.tokens.values().map(|token| token.secret_env.name());
        let of_webhooks = self.notify.iter().filter_map(NotifyConfig::secret_variable);
        options.secrets.extend(of_tokens.chain(of_webhooks).map(String::from));
        options.secrets.extend(["HOMING_STORE", "PGPASSWORD", "PGPASSFILE"].map(String::from));
        options.config = self.tools.clone();
        options.mcp = self.mcp.clone();
        options
    }
}

fn named_config(file: &Path, merged: &Merged<'_>, limits: &Limits) -> NamedConfig {
    // That file is the top layer, so whatever it sets is the merged value.
    let sets = |key| merged.value_in(Origin::Named, &["limits", key]).is_some();
    NamedConfig {
        file: file.to_string_lossy().into_owned(),
        read: std::time::SystemTime::now().into(),
        max_tokens: Some(limits.max_tokens).filter(|_| sets("max_tokens")),
        max_cost_usd: limits.max_cost_usd.filter(|_| sets("max_cost_usd")),
        timeout: limits.timeout.filter(|_| sets("timeout")),
    }
}

fn check_tools(merged: &Merged<'_>, tools: &homing_tools::Config) -> Result<(), ConfigError> {
    if let Some((name, _)) = BUILT_IN_TOOLS.iter().find(|(name, _)| tools.tools.contains_key(*name))
    {
        return Err(merged.mistake(&["tools", name], "a built-in tool has this name"));
    }
    match tools.validate().into_iter().next() {
        Some(problem) => Err(merged.mistake_in(Some(problem.span), &problem.message)),
        None => Ok(()),
    }
}

/// Two entries for one place would share a position, and each miss what the other was sent.
fn check_notify(merged: &Merged<'_>, places: &[NotifyConfig]) -> Result<(), ConfigError> {
    let mut seen = BTreeSet::new();
    let Some(again) = places.iter().find(|place| !seen.insert(place.identity())) else {
        return Ok(());
    };
    let message = format!("{} is named twice; give it one entry, with all of `on`", again.label());
    Err(merged.mistake(&["notify"], &message))
}

fn load_agents(
    paths: &Paths,
    merged: &Merged<'_>,
    sections: &Sections,
    custom_tools: Vec<String>,
) -> Result<Definitions, ConfigError> {
    let declared = sections.agents.iter().filter_map(|(name, config)| {
        let (layer, _) = merged.source(&["agents", name])?;
        let (report, _) = merged.source(&["agents", name, "report"]).unwrap_or((layer, 0));
        Some(Declared {
            name: name.clone(),
            config: config.clone(),
            file: layer.file.clone(),
            origin: layer.origin,
            report_from: Some((report.file.clone(), report.origin)),
        })
    });
    let sources = Sources {
        workspace: paths.workspace.clone(),
        home: paths.home.clone(),
        config_home: paths.config_home.clone(),
        declared: declared.collect(),
        custom_tools,
    };
    Definitions::load(&sources)
        .map_err(|fault| merged.mistake(&["agents", &fault.agent, fault.key], &fault.message))
}

fn misplaced_config(paths: &Paths) -> Option<String> {
    let wanted = paths.user_config()?;
    let guess = wanted.with_file_name("homing.toml");
    guess.exists().then(|| format!("{} is not read; name it {}", guess.display(), wanted.display()))
}
