//! One agent, as it is stored with each of its sessions.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Permission, Permissions, Report, ToolFilter};
use crate::access::Access;
use crate::permissions::{Layer, ToolNames};
use crate::stored::is_default;

/// Everything that is fixed about an agent when it is spawned.
///
/// The serde form is a stored format: fields may be added, with defaults, and none may change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    /// Matches `[a-z0-9_-]{1,64}`.
    pub name: String,
    /// When to use it.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// Its system prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub prompt: String,
    /// `provider/model` or an alias, as written. `None` takes its parent's.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// Its reasoning effort, such as `high`.
    #[serde(skip_serializing_if = "is_default")]
    pub effort: Option<String>,
    /// The tools that it names. [`Self::offers`] has the whole rule.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: ToolFilter,
    /// Neither it nor its descendants get a tool with side effects.
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// It is read-only just because it names no tool here with side effects. So the external tools
    /// that it names may have some.
    #[serde(skip_serializing_if = "is_default")]
    pub external_side_effects: bool,
    /// It gets no tool with side effects, but its children do.
    #[serde(skip_serializing_if = "is_default")]
    pub orchestration_only: bool,
    /// Its turns in one assignment.
    #[serde(skip_serializing_if = "is_default")]
    pub max_turns: Option<u32>,
    /// Its time for one assignment.
    #[serde(skip_serializing_if = "is_default", with = "humantime_serde")]
    pub timeout: Option<Duration>,
    /// Where it may write, relative to its workspace. `None` is everywhere in it.
    #[serde(skip_serializing_if = "is_default")]
    pub write_paths: Option<Vec<PathBuf>>,
    /// Where it works. `None` is its parent's workspace.
    #[serde(skip_serializing_if = "is_default")]
    pub isolation: Option<Isolation>,
    /// The form of its answer. `None` is prose.
    #[serde(skip_serializing_if = "is_default")]
    pub report: Option<Report>,
    /// Who reviews its answer.
    #[serde(skip_serializing_if = "is_default")]
    pub guardian: Option<Guardian>,
    /// Globs of the files that its outcome depends on, for `--reuse`.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
    /// The skills whose instructions are in its prompt from the start.
    #[serde(skip_serializing_if = "is_default")]
    pub skills: Vec<String>,
    /// What does the work.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Kind,
    /// Variables for its command or program. `${VAR}` is expanded at each start, never here.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
}

/// A workspace of the agent's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// A git worktree on a branch of its own.
    Worktree,
}

/// The reviewer of an agent's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guardian {
    /// The reviewing agent's name.
    pub agent: String,
    /// How many reviews one assignment may have. At least 1.
    pub max_reviews: u32,
}

/// What does an agent's work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A model, in the built-in loop.
    #[default]
    Model,
    /// A command, whose output is the outcome and whose exit code is the status.
    Command {
        /// The program and its arguments. Never empty.
        argv: Vec<String>,
        /// Whether it may be run again after a crash.
        #[serde(default, skip_serializing_if = "is_default")]
        repeatable: bool,
    },
    /// A coding agent that speaks the Agent Client Protocol.
    Acp {
        /// The program and its arguments. Never empty.
        argv: Vec<String>,
    },
    /// A program that stands in for the model, one turn at a time.
    Program {
        /// The program and its arguments. Never empty.
        argv: Vec<String>,
    },
    /// Code in the program that declared it.
    Hosted(Flavour),
}

/// What the code of a hosted agent is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flavour {
    /// Plain code, whose named steps are stored.
    Script,
    /// Another framework's model loop, whose messages are stored.
    Foreign,
}

impl Kind {
    /// Whether it brings its own file tools, shell, skills and instructions.
    pub fn has_own_tools(&self) -> bool {
        matches!(self, Self::Acp { .. })
    }

    /// The program that it starts, with its arguments.
    pub fn argv(&self) -> Option<&[String]> {
        match self {
            Self::Model | Self::Hosted(_) => None,
            Self::Command { argv, .. } | Self::Program { argv } | Self::Acp { argv } => Some(argv),
        }
    }
}

impl Definition {
    /// Whether the agent gets this tool. The orchestration tools count as [`Access::Read`].
    pub fn offers<'a>(&self, tool: impl Into<ToolNames<'a>>, access: Access) -> bool {
        let tool = tool.into();
        if matches!(self.kind, Kind::Command { .. }) {
            return false;
        }
        if tool.own == "submit_report" {
            return self.report.is_some();
        }
        let hands_off = self.read_only || self.orchestration_only;
        (access == Access::Read || !hands_off) && self.tools.allows(tool)
    }

    /// What becomes of this agent's call under its tree's grant, if no rule with an
    /// argument covers it. A definition only ever narrows the grant.
    pub fn decide<'a>(
        &self,
        grant: &Permissions,
        tool: impl Into<ToolNames<'a>>,
        access: Access,
    ) -> Permission {
        let tool = tool.into();
        self.restriction(tool, access).max(grant.decide(tool, access))
    }

    fn restriction(&self, tool: ToolNames<'_>, access: Access) -> Permission {
        if !self.offers(tool, access) {
            Permission::Deny
        } else if self.tools.asks(tool) {
            Permission::Ask
        } else {
            Permission::Allow
        }
    }

    /// The best that can become of a call, and the rules that its argument has yet to pass.
    pub(crate) fn layers<'a>(
        &'a self,
        grant: &'a Permissions,
        tool: ToolNames<'_>,
        access: Access,
    ) -> (Permission, Vec<Layer<'a>>) {
        let by_name = self.restriction(tool, access).max(grant.restriction(tool, access));
        let mut layers = self.tools.arguments.layers(tool.own);
        layers.push(grant.layer(tool, access));
        let settled = layers.extract_if(.., |layer| !layer.depends_on_argument());
        let best = settled.map(|layer| layer.otherwise).fold(by_name, Permission::max);
        (best, layers)
    }

    /// As [`Self::decide`], for a tool that a job declares, whose result comes from outside.
    pub fn decide_external(&self, grant: &Permissions, tool: &str, access: Access) -> Permission {
        let has_side_effects = access != Access::Read;
        let hands_off = self.orchestration_only || (self.read_only && !self.external_side_effects);
        let own = if !self.tools.allows_external(tool) || (has_side_effects && hands_off) {
            Permission::Deny
        } else if self.tools.asks(tool.into())
            || (has_side_effects && self.tools.asks_about_side_effects)
        {
            Permission::Ask
        } else {
            Permission::Allow
        };
        own.max(grant.decide(tool, access))
    }
}
