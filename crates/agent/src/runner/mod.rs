//! The built-in agents as a [`Runner`], with no access that a user's own loop lacks.

#[cfg_attr(not(feature = "acp"), path = "acp/absent.rs")]
pub(crate) mod acp;
mod background;
mod base;
mod call_arguments;
mod calls;
mod clip;
mod command;
mod compact;
mod conclude;
mod each;
mod external;
mod function_calls;
pub mod hosted;
mod instant;
mod interrupt;
mod item;
mod labels;
mod last_word;
mod loop_state;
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
mod settings;
mod skills;
mod spec;
mod template;
mod turns;
mod verify;
mod work;
mod would_allow;

use std::sync::Arc;

use async_trait::async_trait;
use homing_runtime::{
    Agent, Assignment, Cleanup, Envelope, Run, RunError, Runner, SessionId, Sweep, Task,
};

pub use each::{Again, Items, Recipe, TooMuchWork};
pub use interrupt::{Interruption, STOPPED};
pub use item::{Item, OPENING};
pub use labels::{EXTERNAL_TOOLS, GRANT};
pub use settings::Settings;
pub use spec::{caller_of, may_write};
pub use template::Unfillable;
pub use verify::Verify;

use self::loop_state::Loop;
use self::spec::Spec;
use self::work::{TOOLS, Work};
use crate::definitions::Kind;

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

    /// Interrupts a session, and says whether it could. That takes a model's or a program's run in
    /// this process.
    pub fn interrupt(&self, incarnation: &str, session: &SessionId, how: Interruption) -> bool {
        self.interrupts.send(incarnation, session, how)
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
                Loop { listener, ..Loop::new(work).await? }.run().await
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
