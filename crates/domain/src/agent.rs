//! What a session is fixed to at spawn.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Json;

/// An agent's definition as the runtime sees it. It is stored with the tree, so a session keeps it
/// across wake-ups and restarts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    /// Its name in the catalog.
    pub name: String,
    /// Whatever the runner needs, such as prompt, model and tools.
    #[serde(skip_serializing_if = "Json::is_null")]
    pub definition: Json,
    /// A bound on its turns, below the process's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<u32>,
    /// How long an assignment may take, from its first run.
    #[serde(with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Where it writes. Runs with overlapping paths take turns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write_paths: Vec<PathBuf>,
    /// Whether its work is done elsewhere: it never runs, and a command completes it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
    /// The format that its definition needs, if that is not the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
}

/// A child to spawn.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NewSession {
    /// What to call it. Without one, it is numbered after its agent.
    pub name: Option<String>,
    /// What people call it, if that is not its name.
    pub title: Option<String>,
    /// What it is.
    pub agent: Agent,
    /// Its first message.
    pub task: String,
}
