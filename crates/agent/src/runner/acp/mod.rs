//! Coding agents that speak the Agent Client Protocol, as sessions of a tree.
//!
//! Such an agent keeps its own history and runs its own tools. The transcript mirrors what it does,
//! and its [`Note`]s hold all that a later run needs to go on with it in another process.

mod agent;
mod approval;
mod driver;
mod host;
mod meter;
mod note;
mod parent;
mod permission;
mod prompt;
mod turn;

use homing_acp::{Error, TroubleKind};
use homing_domain::sha256;
use homing_runtime::{Activity, RunError};

use self::agent::Agent;
use self::driver::Driver;
pub(super) use self::host::asks_first;
pub use self::host::{Abilities, AcpConfig, AcpHost};
pub(super) use self::note::Note;
use self::note::Prompt;
pub(super) use self::permission::judge;
use super::item::{Item, shown};
use super::loop_state::Loop;
use super::work::{NO_ACP, TOOLS, Work};
use crate::definitions::{Definition, Definitions, ORCHESTRATION_TOOLS, TIMER_TOOLS};
use crate::tool::ToolError;

pub(super) async fn run<'a>(work: Work<'a>, host: Option<&'a AcpHost>) -> Result<(), RunError> {
    let host = host.ok_or_else(|| RunError::pause(NO_ACP))?;
    let mut driver = Driver { turns: Loop::new(work).await?, host };
    let mut idle = driver.pass_on_decision().await?;
    while driver.needs_prompt().await? {
        let mut agent = match idle.take() {
            Some(agent) => agent,
            None => driver.open().await?,
        };
        driver.prompt(&mut agent).await?;
        idle = driver.follow(agent).await?;
    }
    if let Some(agent) = idle {
        agent.close().await;
    }
    Ok(())
}

impl Driver<'_> {
    fn history(&self) -> &[Item] {
        self.turns.work.run.history()
    }

    /// An agent may repeat the key that it was given.
    fn hide_keys(&self, mut text: String) -> String {
        self.turns.work.settings.models.hide_keys(&mut text);
        text
    }

    /// Finishes what the last turn left to do, and admits mail. False once the run is over.
    async fn needs_prompt(&mut self) -> Result<bool, RunError> {
        loop {
            self.turns.answer_calls().await?;
            let is_unchecked = self.history().last().is_some_and(|item| item.before_check);
            if is_unchecked && !self.turns.work.run.is_over() {
                self.turns.check_stored_reply().await?;
            }
            if !self.turns.work.run.safe_point().await? {
                return Ok(false);
            }
            if !shown(self.history()).is_empty() {
                return Ok(true);
            }
            self.turns.work.run.record().answer("Ready.").commit().await?;
        }
    }

    /// Starts the agent, with its session loaded and in the mode in which it asks.
    async fn open(&mut self) -> Result<Agent, RunError> {
        // This also pins the tree: the agent's history is on this host alone.
        self.turns.work.run.record().open_resource(TOOLS).commit().await?;
        let work = &self.turns.work;
        let definition = with_current_env(&work.spec.definition, &work.settings.definitions);
        let started = Agent::start(self.host, &work.caller, &definition).await;
        let mut agent = started.map_err(|error| self.stop_for(error))?;
        self.check_bounds(&agent)?;
        if !agent.info.can_load {
            // It could not be woken.
            let tools = ORCHESTRATION_TOOLS.iter().chain(TIMER_TOOLS).chain(&["ask_parent"]);
            self.turns.offers.remove(&tools.map(|name| (*name).to_owned()).collect());
            let Loop { work, offers, grant, .. } = &self.turns;
            self.turns.system = super::prompt::system(work, offers, grant);
        }
        agent.serve(&self.turns.offers.specs)?;
        let opened = match self.load(&mut agent).await? {
            Ok(true) => agent.client.set_mode().await,
            Ok(false) => agent.new_session().await,
            Err(error) => Err(error),
        };
        match opened {
            Ok(()) => Ok(agent),
            Err(error) => Err(self.stop_for(agent.abandon(error).await)),
        }
    }

    fn stop_for(&self, error: ToolError) -> RunError {
        match error {
            ToolError::Model(text) => RunError::fail(self.hide_keys(text)),
            ToolError::NeedsOperator(text) => RunError::pause(self.hide_keys(text)),
            ToolError::Transient(text) => RunError::retry(self.hide_keys(text), None),
        }
    }

    /// Only its questions hold an agent to anything.
    fn check_bounds(&self, agent: &Agent) -> Result<(), RunError> {
        let own = &self.turns.work.spec.definition;
        let is_bounded = own.read_only || own.orchestration_only || own.write_paths.is_some();
        if is_bounded && !agent.habits.asks_first {
            return Err(RunError::fail(format!(
                "{} is not known to ask before it changes anything, so it cannot be kept read-only \
                 or to write paths; use another agent, or start it with no such bound",
                agent.name
            )));
        }
        Ok(())
    }

    /// Loads the agent's session, or says that it needs a new one. The outer error ends the session.
    async fn load(&mut self, agent: &mut Agent) -> Result<Result<bool, Error>, RunError> {
        let Some(session) = note::session(self.history()) else { return Ok(Ok(false)) };
        let why = if agent.info.can_load {
            match agent.load_session(session).await {
                Ok(()) => return Ok(Ok(true)),
                // It stores a session with the first prompt, so it never took that in.
                Err(Error::NoSuchSession(_)) if !note::has_replied(self.history()) => {
                    return Ok(Ok(false));
                }
                Err(Error::Refused(trouble)) if trouble.kind == TroubleKind::Failure => {
                    trouble.message
                }
                Err(Error::NoSuchSession(trouble)) => trouble.message,
                Err(error) => return Ok(Err(error)),
            }
        } else {
            "it does not support that".to_owned()
        };
        // Whoever asks again after that failure has been told what it means.
        if note::is_lost(self.history()) {
            return Ok(Ok(false));
        }
        let opening = if note::is_in_turn(self.history()) { "outcome unknown: " } else { "" };
        let cause = self.hide_keys(format!(
            "{opening}{} cannot load its session ({why}); a retry or a message starts it afresh, \
             on top of whatever it has changed",
            agent.name
        ));
        let item = Note { lost: true, ..Note::default() }.on(Item::reminder(&cause));
        self.turns.work.run.record().append(item).fail(&cause, None).commit().await?;
        Err(RunError::fail(cause))
    }

    /// Sends all that the agent has not been told. The marker is stored first, so that after a crash
    /// the agent's replay shows whether it arrived.
    async fn prompt(&mut self, agent: &mut Agent) -> Result<(), RunError> {
        self.check_price(agent)?;
        let session = agent.client.session().to_owned();
        let body = prompt::compose(self.history(), &session, &agent.prompts, &self.turns.system);
        let run = &mut *self.turns.work.run;
        let place = format!("{} {session} {}", run.assignment().incarnation(), run.history().len());
        let marker = sha256(place)[..16].to_owned();
        let text = format!("Prompt {marker} goes to {}, in its session {session}.", agent.name);
        let prompt = Some(Prompt { session, marker: marker.clone() });
        let item = Note { prompt, ..Note::default() }.on(Item::reminder(&text));
        run.record().append(item).commit().await?;
        run.reporter().report(Activity::Thinking);
        agent.prompt(&marker, &body);
        Ok(())
    }

    /// As with a model that has no price, a dollar cap is never passed unseen.
    fn check_price(&self, agent: &Agent) -> Result<(), RunError> {
        let reports_cost =
            agent.habits.reports_cost.unwrap_or_else(|| note::may_report_cost(self.history()));
        if reports_cost || !self.turns.work.needs_price() {
            return Ok(());
        }
        Err(RunError::fail(format!(
            "{} reports no cost, so it cannot run under a dollar cap; cap the tokens instead",
            agent.name
        )))
    }
}

/// A session keeps its definition, but one that paused for want of a key must get the `env` that the
/// user has added since. Only the same program gets it.
fn with_current_env(stored: &Definition, definitions: &Definitions) -> Definition {
    let mut definition = stored.clone();
    if let Ok(current) = definitions.get(&stored.name)
        && current.kind == stored.kind
    {
        definition.env.extend(current.env.clone());
    }
    definition
}
