//! The `shell` tool.

use std::time::Duration;

use homing_agent::tool::{Access, Prepared};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::built_in::BuiltIn;
use crate::error::for_model;
use crate::process::{Exit, Output, find_program};
use crate::program::Place;
use crate::text::{self, MAX_RESULT};
use crate::workbench::PreparedCall;
use crate::{Program, Tools};

const DEFAULT_SECONDS: u32 = 300;
const MAX_SECONDS: u32 = 6 * 60 * 60;
/// Linux refuses an argument of 128 KiB.
const MAX_COMMAND: usize = 100_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shell {
    /// A bash command line
    command: String,
    #[schemars(with = "Option<u32>", description = format!("{DEFAULT_SECONDS} by default"))]
    timeout_seconds: Option<f64>,
}

impl BuiltIn for Shell {
    const NAME: &str = "shell";
    const ACCESS: Access = Access::Execute;
    const DESCRIPTION: &str = "Run a command in the workspace and get its output. Each call is a \
        new shell with no input, and what it leaves in the background is stopped when it ends. \
        Keep scratch files in $TMPDIR.";
}

#[derive(Debug, thiserror::Error)]
enum ShellError {
    #[error("`command` must be a command line, with no NUL in it")]
    NoCommand,
    #[error("a command may have at most {MAX_COMMAND} bytes: write a script")]
    LongCommand,
    #[error("`timeout_seconds` must be above 0 and at most {MAX_SECONDS}")]
    BadTimeout,
    #[error("{}", .0.describe("the command"))]
    Failed(Output),
    #[error("{}\n[if it needs longer, raise `timeout_seconds`]", .0.describe("the command"))]
    TimedOut(Output),
    #[error(
        "{}\n[a sandbox allows writing only in {writable}; the user can add to `sandbox.writable`]",
        .output.describe("the command")
    )]
    Denied { output: Output, writable: String },
}

impl Shell {
    pub(crate) async fn prepare(self, tools: &Tools, place: &Place) -> PreparedCall {
        let program = self.program(place).map_err(for_model)?;
        let program = tools.prepare_in(place, program, None).await?;
        let writable = tools.0.sandbox.is_on().then(|| describe_writable(place));
        Ok(Prepared::new(async move { judge(program.start().await, writable).map_err(for_model) }))
    }

    fn program(&self, place: &Place) -> Result<Program, ShellError> {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err(ShellError::NoCommand);
        }
        if self.command.len() > MAX_COMMAND {
            return Err(ShellError::LongCommand);
        }
        let seconds = self.timeout_seconds.unwrap_or(DEFAULT_SECONDS.into());
        if seconds <= 0.0 || seconds > MAX_SECONDS.into() {
            return Err(ShellError::BadTimeout);
        }
        let has_bash = find_program("bash", place.root.path(), &[]).is_ok();
        let shell = if has_bash { "bash" } else { "/bin/sh" };
        let mut program = Program::new([shell, "-c", &self.command]);
        program.timeout = Some(Duration::from_secs_f64(seconds));
        program.merge_output = true;
        program.max_output = MAX_RESULT;
        Ok(program)
    }
}

/// `writable` says where the sandbox allows writing, if there is one.
fn judge(output: Output, writable: Option<String>) -> Result<String, ShellError> {
    if output.success() {
        return Ok(if output.stdout.is_empty() { "[no output]".to_owned() } else { output.stdout });
    }
    Err(match writable {
        _ if matches!(output.exit, Exit::TimedOut(_)) => ShellError::TimedOut(output),
        Some(writable) if output.stdout.to_lowercase().contains("permission denied") => {
            ShellError::Denied { output, writable }
        }
        _ => ShellError::Failed(output),
    })
}

fn describe_writable(place: &Place) -> String {
    match place.caller.write_paths.as_deref() {
        None => "the workspace and $TMPDIR".to_owned(),
        Some([]) => "$TMPDIR".to_owned(),
        Some(paths) => format!(
            "$TMPDIR and {} (a file named there must first be made with write_file)",
            text::paths(paths)
        ),
    }
}
