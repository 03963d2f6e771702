//! A runner as the rest of the runtime holds it.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use homing_domain::{Exit, NewSession};

use crate::run::Launch;
use crate::{Agent, Assignment, Cleanup, Error, ErrorKind, Result, Run, Runner, Sweep, Task};

/// A run's decoded history, kept for the session's next run.
pub(crate) type History = Box<dyn Any + Send>;

/// A [`Runner`] with its item type hidden, so that nothing else in the runtime is generic.
#[async_trait]
pub(crate) trait AnyRunner: Send + Sync {
    async fn drive(self: Arc<Self>, launch: Launch) -> (Exit, Option<History>);

    fn resolve(&self, task: Task, parent: Option<&Agent>) -> Result<NewSession>;

    async fn clean(&self, assignment: &Assignment, resources: &[String]) -> Cleanup;

    fn is_costly_to_clean(&self, assignment: &Assignment) -> bool;

    fn needs_outputs(&self, agent: &Agent) -> bool;

    async fn sweep_tree(&self, sweep: &Sweep);

    async fn forget_tree(&self, incarnation: &str);
}

#[async_trait]
impl<R: Runner> AnyRunner for R {
    async fn drive(self: Arc<Self>, launch: Launch) -> (Exit, Option<History>) {
        let (runner, seed) = (self.clone(), launch.seed);
        let mut run = match Run::new(launch, Box::new(move |e| runner.admit(e))) {
            Ok(run) => run,
            // Another version of the runner may read the item, so nothing is given up for good.
            Err(error) => {
                let advice = "resume it with the program that stored the item, or a later one";
                return (Exit::Pause(format!("{error}; {advice}")), None);
            }
        };
        let exit = match self.run(&mut run).await {
            Ok(()) => Exit::Returned,
            Err(error) => error.into_exit(run.retries, seed),
        };
        (exit, run.into_history())
    }

    fn resolve(&self, task: Task, parent: Option<&Agent>) -> Result<NewSession> {
        if parent.is_some() && !task.limits.is_empty() {
            let message =
                "limits hold for a whole tree, so a child takes none; give them to the root";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let agent = self.define(&task, parent).map_err(|e| Error::new(ErrorKind::Invalid, e))?;
        let agent =
            homing_domain::Agent { external: task.external, ..Arc::unwrap_or_clone(agent.0) };
        Ok(NewSession {
            name: task.name,
            title: task.title.map(Into::into),
            agent,
            task: task.text,
        })
    }

    async fn clean(&self, assignment: &Assignment, resources: &[String]) -> Cleanup {
        self.close(assignment, resources).await
    }

    fn is_costly_to_clean(&self, assignment: &Assignment) -> bool {
        self.is_costly_to_close(assignment)
    }

    fn needs_outputs(&self, agent: &Agent) -> bool {
        self.reads_outputs(agent)
    }

    async fn sweep_tree(&self, sweep: &Sweep) {
        self.sweep(sweep).await;
    }

    async fn forget_tree(&self, incarnation: &str) {
        self.forget(incarnation).await;
    }
}
