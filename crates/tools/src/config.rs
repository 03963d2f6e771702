//! This crate's sections of `homing.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

/// The sections together. Each may also be read as a field of a larger file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// `[tools.NAME]`
    pub tools: BTreeMap<String, ToolConfig>,
    /// `[tool_sessions.NAME]`
    pub tool_sessions: BTreeMap<String, ToolSessionConfig>,
    /// `[sandbox]`
    pub sandbox: SandboxConfig,
    /// `[worktree]`
    pub worktree: WorktreeConfig,
}

/// A program offered to models as a tool.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolConfig {
    /// What the model is told.
    pub description: String,
    /// The program and its arguments, in which `{name}` stands for one of the model's.
    pub command: Spanned<Vec<String>>,
    /// A JSON Schema of the model's arguments. By default each `{name}` is a required string.
    pub parameters: Option<Spanned<Value>>,
    /// How arguments go in and the result comes out.
    #[serde(default)]
    pub protocol: Protocol,
    /// Standard input under the plain protocol, with `{name}` as in `command`.
    pub stdin: Option<String>,
    /// The tool session that must be ready first.
    pub session: Option<Spanned<String>>,
    /// How long a call may take.
    #[serde(default, with = "humantime_serde")]
    pub timeout: Option<Duration>,
    /// Declares that a call changes nothing, so it needs no approval and may be repeated.
    #[serde(default)]
    pub read_only: bool,
    /// Whether it runs in the shell's sandbox. By default it does for agents with `write_paths`.
    pub sandbox: Option<bool>,
    /// Files whose hashes the outcome records.
    #[serde(default)]
    pub scripts: Vec<String>,
    /// Extra environment variables, in which `${VAR}` is expanded.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

/// How a command tool is spoken to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Standard output is the result, and the exit code says whether it is an error.
    #[default]
    Plain,
    /// The arguments go to standard input, and `{"output": …}` or `{"error": …}` comes back.
    Json,
}

/// A long-lived helper, shared by one assignment's calls of the tools bound to it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolSessionConfig {
    /// Prints a line when it is ready, and keeps running. Its timeout is for that line.
    pub start: FixedCommand,
    /// Runs when the assignment ends, before `start` is killed.
    pub stop: Option<FixedCommand>,
    /// Files whose hashes the outcome records.
    #[serde(default)]
    pub scripts: Vec<String>,
    /// Extra environment variables for `start`, `stop` and the calls, with `${VAR}` expanded.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

/// A fixed command.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FixedCommand {
    /// The program and its arguments.
    pub command: Spanned<Vec<String>>,
    /// How long it may take.
    #[serde(default, with = "humantime_serde")]
    pub timeout: Option<Duration>,
}

/// Where sandboxed programs may write, besides their workspace and temporary folder.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// Whether there is a sandbox at all.
    pub enabled: bool,
    /// Whether the download caches of package managers are writable.
    pub caches: bool,
    /// More writable paths: absolute, under `~`, or relative to the workspace.
    pub writable: Vec<PathBuf>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self { enabled: true, caches: true, writable: Vec::new() }
    }
}

/// How a new git worktree is prepared.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeConfig {
    /// Runs in the worktree before its agent does.
    pub setup: Option<FixedCommand>,
}
