//! The `shell` tool.

use std::time::Duration;

use homing_agent::tool::{Access, Prepared};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::built_in::{BuiltIn, PreparedCall};
use crate::error::for_model;
use crate::process::{Exit, Output, find_program};
use crate::program::Place;
use crate::text::{self, MAX_RESULT};
use crate::{Program, Tools};

const DEFAULT_SECONDS: u32 = 300;
const MAX_SECONDS: u32 = 6 * 60 * 60;
/// Linux refuses an argument of 128 KiB.
const MAX_COMMAND: usize = 100_000;

const LEFTOVERS: &str = "[processes that it left running were stopped; to keep one going, run it \
    with `background: true` and no `&`]";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shell {
    /// A bash command line
    command: String,
    #[schemars(with = "Option<u32>", description = format!("{DEFAULT_SECONDS} by default"))]
    timeout_seconds: Option<f64>,
    /// Return at once, and get its output as a message when it ends
    background: Option<bool>,
}

impl BuiltIn for Shell {
    const NAME: &str = "shell";
    const ACCESS: Access = Access::Execute;
    const DESCRIPTION: &str = "Run a command in the workspace and get its output. Each call is a \
        new shell with no input, and what it leaves running is stopped when it ends. \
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
        let mut program = self.program(place).map_err(for_model)?;
        // The loop has made a child for such a call, and that child is the caller here.
        if self.background == Some(true) {
            program.live_output = Some(tools.0.live_outputs.add(&place.caller));
        }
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
        let default = if self.background == Some(true) { MAX_SECONDS } else { DEFAULT_SECONDS };
        let seconds = self.timeout_seconds.unwrap_or(default.into());
        if seconds <= 0.0 || seconds > MAX_SECONDS.into() {
            return Err(ShellError::BadTimeout);
        }
        Ok(command_line(&self.command, place, Duration::from_secs_f64(seconds)))
    }
}

/// The program that runs a command line.
pub(crate) fn command_line(command: &str, place: &Place, timeout: Duration) -> Program {
    let has_bash = find_program("bash", place.root.path(), &[]).is_ok();
    let shell = if has_bash { "bash" } else { "/bin/sh" };
    let mut program = Program::new([shell, "-c", command]);
    program.timeout = Some(timeout);
    program.merge_output = true;
    program.max_output = MAX_RESULT;
    program
}

/// `writable` says where the sandbox allows writing, if there is one.
fn judge(mut output: Output, writable: Option<String>) -> Result<String, ShellError> {
    if output.had_leftovers {
        let is_in_a_line = !output.stdout.is_empty() && !output.stdout.ends_with('\n');
        output.stdout.extend([if is_in_a_line { "\n" } else { "" }, LEFTOVERS]);
    }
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
