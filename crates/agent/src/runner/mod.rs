//! The built-in agents as a [`Runner`], with no access that a user's own loop lacks.

#[cfg_attr(not(feature = "acp"), path = "acp/absent.rs")]
pub(crate) mod acp;
mod background;
mod base;
mod call_arguments;
mod calls;
mod command;
mod compact;
mod conclude;
mod each;
mod external;
mod function_calls;
pub mod hosted;
mod interrupt;
mod item;
mod last_word;
mod offer;
mod orchestration;
mod plan;
mod printed_call;
mod program;
mod prompt;
mod rejected_call;
mod repeats;
mod retries;
mod rules;
mod skills;
mod spec;
mod template;
mod turns;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use homing_runtime::{Agent, Assignment, Cleanup, Envelope, Run, RunError, Runner, Sweep, Task};

pub use each::{Again, Items, Recipe, TooMuchWork};
pub use interrupt::{Interruption, STOPPED};
pub use item::{Item, OPENING};
use spec::Spec;
pub use spec::{Verify, caller_of, may_write};
pub use template::Unfillable;

use crate::definitions::{Definitions, Instructions, Kind, Skills};
use crate::functions::Functions;
use crate::model::{Models, Unavailable};
use crate::tool::{Caller, Finished, Launch, Prepared, Programs, ToolError, Toolbox};

/// The label that holds a tree's [`Permissions`](crate::definitions::Permissions).
pub const GRANT: &str = "grant";

/// The label that lists the tools whose results come from outside.
pub const EXTERNAL_TOOLS: &str = "external_tools";

/// The one resource that the loop records: whatever the toolbox has open for the assignment.
const TOOLS: &str = "tools";

const NO_ACP: &str = "this program cannot run ACP agents; resume the tree with the homing command";

/// The longest task that is put into the environment. Linux starts no program with a variable of
/// 128 KiB, and a task on standard input may be far longer.
const MAX_VARIABLE: usize = 64 << 10;

/// What the agents of one workspace are made from.
pub struct Settings {
    /// The workspace.
    pub workspace: PathBuf,
    /// The agents that can be started.
    pub definitions: Definitions,
    /// `AGENTS.md` and its like, for every prompt.
    pub instructions: Instructions,
    /// The skills that agents can read.
    pub skills: Arc<Skills>,
    /// The model of a root that names none, or why there is none.
    pub default_model: Result<String, Unavailable>,
    /// Whether the process has a dollar cap, which a model with no price could pass unseen.
    pub needs_prices: bool,
    /// The providers.
    pub models: Arc<dyn Models>,
    /// The tools.
    pub toolbox: Arc<dyn Toolbox>,
    /// The user's own functions, for the agents that name them.
    pub functions: Functions,
    /// What runs command agents, program agents and checks.
    pub programs: Arc<dyn Programs>,
    /// The process that has the code of the hosted agents among `definitions`.
    pub host: Option<Arc<dyn hosted::Host>>,
}

/// Runs model, program and command agents, and the supervisor of `homing each`.
#[derive(Clone)]
pub struct AgentRunner {
    settings: Arc<Settings>,
    parked: hosted::Parked,
    interrupts: interrupt::Interrupts,
    acp: Option<Arc<acp::AcpHost>>,
}

impl AgentRunner {
    /// A runner for one workspace.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings: Arc::new(settings),
            parked: hosted::Parked::default(),
            interrupts: interrupt::Interrupts::default(),
            acp: None,
        }
    }

    /// Lets it run agents that speak ACP.
    #[cfg(feature = "acp")]
    #[must_use]
    pub fn with_acp(self, host: acp::AcpHost) -> Self {
        Self { acp: Some(Arc::new(host)), ..self }
    }
}

/// One run, with what every kind of agent needs.
struct Work<'a> {
    settings: &'a Settings,
    run: &'a mut Run<Item>,
    spec: Spec,
    caller: Caller,
}

impl Work<'_> {
    /// Whether a dollar cap is in force, be it the tree's own or the process's.
    fn needs_price(&self) -> bool {
        self.run.assignment().max_cost_usd().is_some()
    }

    /// Tells a child's task of that cap, since a child is defined without sight of its tree.
    fn under_tree_cap(&self, task: Task) -> Task {
        if self.needs_price() { task.with_option("needs_price", true) } else { task }
    }

    /// Runs a configured program, having first recorded that there will be something to clean up.
    async fn launch(
        &mut self,
        argv: Vec<String>,
        stdin: Option<String>,
        is_check: bool,
    ) -> Result<Finished, RunError> {
        self.run.record().open_resource(TOOLS).commit().await?;
        Ok(self.prepare(argv, stdin, None, is_check).await?.start().await)
    }

    /// Gets a configured program ready. The resource must be on record as open.
    async fn prepare(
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

#[async_trait]
impl Runner for AgentRunner {
    type Item = Item;

    fn admit(&self, envelope: Envelope) -> Item {
        Item::admit(&envelope)
    }

    fn define(&self, task: &Task, parent: Option<&Agent>) -> Result<Agent, String> {
        Spec::define(&self.settings, task, parent).map_err(|error| error.to_string())
    }

    async fn run(&self, run: &mut Run<Item>) -> Result<(), RunError> {
        let spec: Spec = run.agent().definition()?;
        let caller = spec.caller(run.assignment());
        if caller.worktree.as_ref() == Some(run.session()) {
            // A session that sleeps frees its slot, so a rate limit would have every queued child
            // make a worktree only to wait in it.
            if let Some(name) = spec.definition.model.as_deref().filter(|_| run.turns() == 0)
                && spec.definition.kind == Kind::Model
                && let Ok(model) = self.settings.models.get(name)
            {
                model.check_cooldown().map_err(turns::stop_for)?;
            }
            run.record().open_resource(TOOLS).commit().await?;
        }
        let recipe = spec.each.clone();
        let kind = spec.definition.kind.clone();
        let shell_call = spec.background.clone();
        let work = Work { settings: &self.settings, run, spec, caller };
        if let Some(arguments) = shell_call {
            return background::run(work, arguments).await;
        }
        match (recipe, kind) {
            (Some(recipe), _) => each::supervise(work.run, &recipe).await,
            (None, Kind::Acp { .. }) => acp::run(work, self.acp.as_deref()).await,
            (None, Kind::Command { argv, repeatable }) => {
                command::run(work, &argv, repeatable).await
            }
            (None, Kind::Hosted(flavour)) => hosted::run(work, flavour, &self.parked).await,
            (None, _) => {
                let listener = self.interrupts.listen(&work.caller);
                turns::Loop { listener, ..turns::Loop::new(work).await? }.run().await
            }
        }
    }

    async fn close(&self, assignment: &Assignment, _: &[String]) -> Cleanup {
        let caller = match assignment.agent().definition::<Spec>() {
            Ok(spec) => spec.caller(assignment),
            Err(error) => return Cleanup::default().with_failure(error.to_string()),
        };
        let closed = self.settings.toolbox.close(&caller).await;
        let mut cleanup = Cleanup::default();
        for (name, value) in closed.details {
            cleanup = cleanup.with_detail(name, value);
        }
        if let Some(failure) = closed.failure {
            cleanup = cleanup.with_failure(failure);
        }
        cleanup
    }

    /// Saving and removing a worktree takes several runs of git.
    fn is_costly_to_close(&self, assignment: &Assignment) -> bool {
        let spec = assignment.agent().definition::<Spec>();
        spec.is_ok_and(|it| it.caller(assignment).worktree.as_ref() == Some(assignment.session()))
    }

    fn reads_outputs(&self, agent: &Agent) -> bool {
        !each::is_supervisor(agent)
    }

    async fn forget(&self, incarnation: &str) {
        self.settings.toolbox.forget(incarnation).await;
    }

    async fn sweep(&self, sweep: &Sweep) {
        self.settings.toolbox.sweep(&sweep.incarnation(), sweep.is_lost()).await;
    }
}

/// The start and the end of `text` in about `max` bytes.
fn clip(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(max / 2);
    let tail = text.ceil_char_boundary(text.len() - max / 2);
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}
