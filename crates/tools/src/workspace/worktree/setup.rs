//! Running `worktree.setup`, and telling a passing failure from a lasting one.

use std::time::Duration;

use homing_agent::tool::Caller;

use super::{Worktree, WorktreeError};
use crate::Program;
use crate::error::Result;
use crate::fixed_by::FixedBy;
use crate::process::Exit;
use crate::workspace::git::text;

const SETUP_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// How often in a row `worktree.setup` may fail before it is taken to be broken. Each try costs a
/// checkout, so `max_retries` would be too many.
const SETUP_TRIES: u32 = 4;

impl Worktree<'_> {
    /// `failures` counts the tries in a row that have failed.
    pub(super) async fn set_up(&self, caller: &Caller, failures: &mut u32) -> Result<()> {
        let tools = self.git.tools;
        let Some(step) = &tools.0.config.worktree.setup else { return Ok(()) };
        let mut program = Program::new(step.command.get_ref());
        program.timeout = Some(step.timeout.unwrap_or(SETUP_TIMEOUT));
        program.max_output = 4096;
        program.env.push(("HOMING_WORKSPACE".to_owned(), text(tools.0.root.path())?.to_owned()));
        let place = self.place(Caller { write_paths: None, ..caller.clone() })?;
        let broken = |cause| WorktreeError::SetupBroken(Box::new(cause));
        let output = match tools.prepare_in(&place, program, None).await {
            Ok(program) => program.start().await,
            Err(error) if error.fixed_by() == FixedBy::Model => return Err(broken(error).into()),
            Err(error) => return Err(error),
        };
        if output.success() {
            *failures = 0;
            return self.record_set_up().await;
        }
        *failures += 1;
        // A shell gives these two codes for a program that it cannot find or run.
        let will_not_pass = matches!(output.exit, Exit::Code(126 | 127) | Exit::TimedOut(_));
        let error = WorktreeError::SetupFailed(output).into();
        if will_not_pass || *failures >= SETUP_TRIES {
            *failures = 0;
            return Err(broken(error).into());
        }
        Err(error)
    }
}
