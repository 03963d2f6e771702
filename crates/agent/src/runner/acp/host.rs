//! The agents' processes of one workspace: how many may run, and those that wait for an approval.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use homing_acp::Habits;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::agent::Agent;
use crate::connect::Connector;
use crate::definitions::Definition;
use crate::tool::{Caller, ToolError};

/// The `[acp]` section.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AcpConfig {
    /// Agents' processes at once.
    pub max_running: NonZeroU16,
    /// How long one may be silent, or be kept while it waits for an approval.
    #[serde(deserialize_with = "stall_timeout")]
    pub stall_timeout: Duration,
}

impl Default for AcpConfig {
    fn default() -> Self {
        Self {
            max_running: const { NonZeroU16::new(4).unwrap() },
            // Claude Code lets a command run for ten minutes, and says nothing meanwhile.
            stall_timeout: Duration::from_mins(15),
        }
    }
}

fn stall_timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let timeout: Duration = humantime_serde::deserialize(deserializer)?;
    if timeout.is_zero() || timeout > Duration::from_hours(7 * 24) {
        return Err(D::Error::custom("must be more than zero, and at most 7 days"));
    }
    Ok(timeout)
}

/// What an agent can do, as a trial start shows.
#[derive(Clone, Debug, Serialize)]
pub struct Abilities {
    /// The name that it gives.
    pub name: String,
    /// The version that it gives.
    pub version: String,
    /// Which of the agents that Homing knows it is.
    pub known_as: Option<&'static str>,
    /// Whether it can be made to ask before it changes anything.
    pub asks_first: bool,
    /// The mode that it was put in for that.
    pub mode: Option<&'static str>,
    /// Whether it can go on in another process, which a parent and a recovery need.
    pub can_load: bool,
    /// Whether it reports its cost, if that is known.
    pub reports_cost: Option<bool>,
}

/// Starts the agents that speak ACP.
pub struct AcpHost {
    pub(super) config: AcpConfig,
    pub(super) connector: Arc<dyn Connector>,
    /// One for each process, held until all that it started is gone.
    permits: Arc<Semaphore>,
    kept: Arc<Mutex<Kept>>,
    /// The habits of commands whose words do not tell which agent they start.
    learned: Mutex<HashMap<Vec<String>, &'static Habits>>,
}

#[derive(Default)]
struct Kept {
    /// The oldest first, each under the name of its request.
    agents: VecDeque<(String, Agent)>,
    /// Runs that wait for a permit. None is kept from them.
    waiting: usize,
}

impl Kept {
    fn take(&mut self, request: &str) -> Option<Agent> {
        let at = self.agents.iter().position(|(name, _)| name == request)?;
        self.agents.remove(at).map(|(_, agent)| agent)
    }
}

/// A run's place among those that wait. A cancel may drop it at any time.
struct Waiting<'a>(&'a Mutex<Kept>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        lock(self.0).waiting -= 1;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl AcpHost {
    /// Nothing is started yet.
    pub fn new(config: AcpConfig, connector: Arc<dyn Connector>) -> Self {
        Self {
            config,
            connector,
            permits: Arc::new(Semaphore::new(config.max_running.get().into())),
            kept: Arc::default(),
            learned: Mutex::default(),
        }
    }

    /// Starts the agent and opens a session, but sends no prompt.
    pub async fn check(&self, caller: &Caller, agent: &Definition) -> Result<Abilities, ToolError> {
        let mut agent = Agent::start(self, caller, agent).await?;
        agent.serve(&[])?;
        if let Err(error) = agent.new_session().await {
            return Err(agent.abandon(error).await);
        }
        let habits = agent.habits;
        let abilities = Abilities {
            name: agent.info.name.clone(),
            version: agent.info.version.clone(),
            known_as: habits.asks_first.then_some(habits.title),
            asks_first: habits.asks_first,
            mode: habits.mode,
            can_load: agent.info.can_load,
            reports_cost: habits.reports_cost,
        };
        agent.close().await;
        Ok(abilities)
    }

    pub(super) fn habits(&self, argv: &[String]) -> &'static Habits {
        lock(&self.learned).get(argv).copied().unwrap_or_else(|| Habits::of_command(argv))
    }

    pub(super) fn learn(&self, argv: &[String], habits: &'static Habits) {
        lock(&self.learned).insert(argv.to_vec(), habits);
    }

    /// Waits until one more process may run. Those that are only kept make room.
    pub(super) async fn permit(&self) -> Option<OwnedSemaphorePermit> {
        lock(&self.kept).waiting += 1;
        let _waiting = Waiting(&self.kept);
        loop {
            if let Ok(permit) = self.permits.clone().try_acquire_owned() {
                return Some(permit);
            }
            let oldest = lock(&self.kept).agents.pop_front();
            match oldest {
                Some((_, agent)) => _ = agent.close().await,
                // No agent is kept while this run waits, so each permit comes back by itself.
                None => return self.permits.clone().acquire_owned().await.ok(),
            }
        }
    }

    /// Keeps an agent for a while, so that a prompt decision finds its call still waiting.
    pub(super) async fn keep(&self, request: String, agent: Agent) {
        let unwanted = {
            let mut kept = lock(&self.kept);
            if kept.waiting > 0 {
                Some(agent)
            } else {
                kept.agents.push_back((request.clone(), agent));
                None
            }
        };
        if let Some(agent) = unwanted {
            agent.close().await;
            return;
        }
        let kept = self.kept.clone();
        let patience = self.config.stall_timeout;
        tokio::spawn(async move {
            tokio::time::sleep(patience).await;
            let expired = lock(&kept).take(&request);
            if let Some(agent) = expired {
                agent.close().await;
            }
        });
    }

    /// The agent that made this request, if its process still runs.
    pub(super) fn take(&self, request: &str) -> Option<Agent> {
        lock(&self.kept).take(request).filter(Agent::is_running)
    }
}

/// Whether the agent that this command starts is known to ask before it changes anything.
pub(in crate::runner) fn asks_first(argv: &[String]) -> bool {
    Habits::of_command(argv).asks_first
}
