//! Mistakes in definitions. The author of the file can fix each of them.

use std::io;
use std::path::PathBuf;

use crate::schema::InvalidSchema;

/// A mistake in an agent's definition.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` of agent `{agent}`: {message}")]
pub struct InvalidAgent {
    /// The agent's name, as written.
    pub agent: String,
    /// The key at fault.
    pub key: &'static str,
    /// What is wrong with it.
    pub message: String,
}

/// A mistake in one key of an agent.
#[derive(Debug, thiserror::Error)]
pub(super) enum InvalidKey {
    #[error("it must be more than zero")]
    ZeroTimeout,
    #[error("there is no tool `{name}`; did you mean `{meant}`?")]
    MisspeltTool { key: &'static str, name: String, meant: &'static str },
    #[error("give a program and its arguments, as [\"cargo\", \"test\"]")]
    NoProgram { key: &'static str },
    #[error("give `command` or `program`, not both")]
    CommandAndProgram,
    #[error("an agent with `acp` has no `command` or `program`")]
    AcpAndAnother,
    #[error("it needs {needs}")]
    Alone { key: &'static str, needs: &'static str },
    #[error("{0:?} is a pattern; name a file or folder")]
    WritePathIsPattern(String),
    #[error("{path:?} is not a path inside the workspace, such as \"src\"")]
    OutsideWorkspace { key: &'static str, path: String },
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error(transparent)]
    Report(#[from] InvalidReport),
}

impl InvalidKey {
    pub(super) fn of(self, agent: &str) -> InvalidAgent {
        let key = match self {
            Self::ZeroTimeout => "timeout",
            Self::CommandAndProgram => "program",
            Self::AcpAndAnother => "acp",
            Self::WritePathIsPattern(_) => "write_paths",
            Self::Glob(_) => "inputs",
            Self::Report(_) => "report",
            Self::MisspeltTool { key, .. }
            | Self::NoProgram { key }
            | Self::Alone { key, .. }
            | Self::OutsideWorkspace { key, .. } => key,
        };
        InvalidAgent { agent: agent.to_owned(), key, message: self.to_string() }
    }
}

/// A `report` that gives no schema.
#[derive(Debug, thiserror::Error)]
pub(super) enum InvalidReport {
    #[error("expected true, a JSON Schema or the path of one")]
    WrongType,
    #[error("not valid JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("cannot read {}: {error}", file.display())]
    Unreadable { file: PathBuf, error: io::Error },
    #[error("{} is not JSON: {error}", file.display())]
    FileNotJson { file: PathBuf, error: serde_json::Error },
    #[error(transparent)]
    Schema(#[from] InvalidSchema),
}

/// Why an agent file or a skill is skipped.
#[derive(Debug, thiserror::Error)]
pub(super) enum InvalidFile {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("line {line}: {message}")]
    Toml { line: usize, message: String },
    #[error("its front matter must start on the first line")]
    LateFrontMatter,
    #[error("its front matter has no closing `---`")]
    UnclosedFrontMatter,
    #[error("its front matter must be between two lines of `---`")]
    UnfencedFrontMatter,
    #[error("it has neither a description nor any instructions")]
    EmptySkill,
    #[error("its front matter is larger than {max_kib} KiB")]
    LargeFrontMatter { max_kib: usize },
    #[error("`{key}`: {message}")]
    Value { key: String, message: String },
    #[error(transparent)]
    Keys(#[from] serde_json::Error),
    #[error(transparent)]
    Agent(#[from] InvalidAgent),
}
