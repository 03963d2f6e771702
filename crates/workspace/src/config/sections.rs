//! The sections of `homing.toml`.

use std::collections::BTreeMap;

use homing_agent::AcpConfig;
use homing_agent::definitions::{AgentConfig, Permissions};
use homing_domain::Limits;
use homing_providers::{ProviderConfig, Variable};
use homing_runtime::JobConfig;
use homing_tools::{SandboxConfig, ToolConfig, ToolSessionConfig, WorktreeConfig};
use serde::Deserialize;

use crate::notify::NotifyConfig;

/// `homing.toml`. Each section belongs to the crate that uses it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Sections {
    pub(super) model: Option<String>,
    pub(super) providers: BTreeMap<String, ProviderConfig>,
    pub(super) limits: Limits,
    pub(super) server: JobConfig,
    pub(super) permissions: Permissions,
    pub(super) agents: BTreeMap<String, AgentConfig>,
    pub(super) tools: BTreeMap<String, ToolConfig>,
    pub(super) tool_sessions: BTreeMap<String, ToolSessionConfig>,
    pub(super) sandbox: SandboxConfig,
    pub(super) worktree: WorktreeConfig,
    pub(super) acp: AcpConfig,
    pub(super) notify: Vec<NotifyConfig>,
    pub(super) tokens: BTreeMap<String, TokenConfig>,
}

/// `[tokens.NAME]`: one more token that the server takes.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenConfig {
    /// The variable that holds it.
    pub secret_env: Variable,
    /// Whether it may only read.
    #[serde(default)]
    pub read_only: bool,
}
