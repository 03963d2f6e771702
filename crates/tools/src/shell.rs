//! The `shell` tool.

use std::time::Duration;

use homing_agent::tool::{Access, Tool};
use serde::Deserialize;
use serde_json::json;

use crate::process::{Exit, find_program};
use crate::program::Place;
use crate::text::{self, MAX_RESULT};
use crate::{Program, Tools};

pub(crate) const NAME: &str = "shell";
const DEFAULT_SECONDS: u32 = 300;
const MAX_SECONDS: u32 = 6 * 60 * 60;
/// Linux refuses an argument of 128 KiB.
const MAX_COMMAND: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Arguments {
    command: String,
    timeout_seconds: Option<f64>,
}

pub(crate) fn tool() -> Tool {
    let timeout = format!("{DEFAULT_SECONDS} by default");
    let properties = json!({
        "command": {"type": "string", "description": "A bash command line"},
        "timeout_seconds": {"type": "integer", "description": timeout},
    });
    text::tool(
        NAME,
        Access::Execute,
        "Run a command in the workspace and get its output. Each call is a new shell with no input, \
         and what it leaves in the background is stopped when it ends. Keep scratch files in $TMPDIR.",
        text::object_schema(properties, &["command"]),
    )
}

pub(crate) async fn call(
    tools: &Tools,
    place: &Place,
    arguments: Arguments,
) -> Result<String, String> {
    let Arguments { command, timeout_seconds } = arguments;
    if command.trim().is_empty() || command.contains('\0') {
        return Err("`command` must be a command line, with no NUL in it".to_owned());
    }
    if command.len() > MAX_COMMAND {
        return Err(format!("a command may have at most {MAX_COMMAND} bytes: write a script"));
    }
    let seconds = timeout_seconds.unwrap_or(DEFAULT_SECONDS.into());
    if seconds <= 0.0 || seconds > MAX_SECONDS.into() {
        return Err(format!("`timeout_seconds` must be above 0 and at most {MAX_SECONDS}"));
    }
    let has_bash = find_program("bash", place.root.path(), &[]).is_ok();
    let mut program = Program::new([if has_bash { "bash" } else { "/bin/sh" }, "-c", &command]);
    program.timeout = Some(Duration::from_secs_f64(seconds));
    program.merge_output = true;
    program.max_output = MAX_RESULT;
    let output = tools.run_in(place, program).await?;
    if output.success() {
        return Ok(if output.stdout.is_empty() { "[no output]".to_owned() } else { output.stdout });
    }
    let mut report = output.describe("the command");
    if matches!(output.exit, Exit::TimedOut(_)) {
        report.push_str("\n[if it needs longer, raise `timeout_seconds`]");
    } else if tools.0.sandbox.is_on() && report.to_lowercase().contains("permission denied") {
        report.push_str(&sandbox_note(place));
    }
    Err(report)
}

fn sandbox_note(place: &Place) -> String {
    let allowed = match place.caller.write_paths.as_deref() {
        None => "the workspace and $TMPDIR".to_owned(),
        Some([]) => "$TMPDIR".to_owned(),
        Some(paths) => format!(
            "$TMPDIR and {} (a file named there must first be made with write_file)",
            text::paths(paths)
        ),
    };
    format!(
        "\n[a sandbox allows writing only in {allowed}; the user can add to `sandbox.writable`]"
    )
}
