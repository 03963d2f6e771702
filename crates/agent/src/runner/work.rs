//! One run, as every kind of agent holds it.

use homing_runtime::{Run, RunError, Task};

use super::item::Item;
use super::settings::Settings;
use super::spec::Spec;
use super::template;
use super::verify::Verify;
use crate::tool::{Caller, Finished, Launch, Prepared, ToolError};

/// The one resource that the loop records: whatever the toolbox has open for the assignment.
pub(super) const TOOLS: &str = "tools";

pub(super) const NO_ACP: &str =
    "this program cannot run ACP agents; resume the tree with the homing command";

/// The longest task that is put into the environment. Linux starts no program with a variable of
/// 128 KiB, and a task on standard input may be far longer.
const MAX_VARIABLE: usize = 64 << 10;

/// One run, with what every kind of agent needs.
pub(super) struct Work<'a> {
    pub(super) settings: &'a Settings,
    pub(super) run: &'a mut Run<Item>,
    pub(super) spec: Spec,
    pub(super) caller: Caller,
}

impl Work<'_> {
    /// Whether a dollar cap is in force, be it the tree's own or the process's.
    pub(super) fn needs_price(&self) -> bool {
        self.run.assignment().max_cost_usd().is_some()
    }

    /// Tells a child's task of that cap, since a child is defined without sight of its tree.
    pub(super) fn under_tree_cap(&self, task: Task) -> Task {
        if self.needs_price() { task.with_option("needs_price", true) } else { task }
    }

    /// Runs a configured program, having first recorded that there will be something to clean up.
    pub(super) async fn launch(
        &mut self,
        argv: Vec<String>,
        stdin: Option<String>,
        is_check: bool,
    ) -> Result<Finished, RunError> {
        self.run.record().open_resource(TOOLS).commit().await?;
        Ok(self.prepare(argv, stdin, None, is_check).await?.start().await)
    }

    /// Gets a configured program ready. The resource must be on record as open.
    pub(super) async fn prepare(
        &self,
        argv: Vec<String>,
        stdin: Option<String>,
        task: Option<&str>,
        is_check: bool,
    ) -> Result<Prepared<Finished>, ToolError> {
        let mut env = vec![("HOMING_SESSION".to_owned(), self.run.session().to_string())];
        if let Some(task) = task.filter(|it| it.len() <= MAX_VARIABLE && !it.contains('\0')) {
            env.push((template::VARIABLE.to_owned(), task.to_owned()));
        }
        // A check runs code that the agent wrote, so it gets none of the agent's keys.
        let configured =
            if is_check { Default::default() } else { self.spec.definition.env.clone() };
        let sandboxed = is_check || self.caller.write_paths.is_some();
        let timeout = self.spec.verify.as_ref().filter(|_| is_check).map(Verify::timeout);
        let launch = Launch { argv, stdin, env, configured, sandboxed, timeout };
        let program = self.settings.programs.prepare(&self.caller, launch).await?;
        let models = self.settings.models.clone();
        Ok(Prepared::new(async move {
            let mut finished = program.start().await;
            models.hide_keys(&mut finished.stdout);
            models.hide_keys(&mut finished.stderr);
            finished
        }))
    }
}
