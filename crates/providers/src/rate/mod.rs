//! Where calls wait for their turn at a provider.

mod controller;
mod cooldown;
#[cfg(test)]
mod simulation;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use homing_agent::model::ModelError;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use self::controller::{Call, Controller, Refusal, Wait};
use self::cooldown::Cooldown;

/// A call that is in the queue keeps its place through a cooldown of up to this long. For a longer
/// one its session sleeps, which frees its slot.
const LONGEST_WAIT_IN_QUEUE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct Throttle {
    state: Mutex<State>,
    /// Held by the call that is next. Tokio's mutex is fair, so the others are a queue.
    front: tokio::sync::Mutex<()>,
    call_ended: Notify,
}

#[derive(Debug)]
struct State {
    controller: Controller,
    cooldown: Cooldown,
}

impl Throttle {
    pub(crate) fn new(max_concurrent: Option<usize>) -> Self {
        let controller = Controller::new(max_concurrent, fastrand::u64(..));
        Self {
            state: Mutex::new(State { controller, cooldown: Cooldown::default() }),
            front: tokio::sync::Mutex::new(()),
            call_ended: Notify::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps every session away for this long. A longer cooldown is never shortened.
    pub(crate) fn cool_down(&self, wait: Duration, reason: &str) {
        self.state().cooldown.extend(wait, reason);
    }

    pub(crate) fn check_cooldown(&self) -> Result<(), ModelError> {
        self.state().cooldown.check(Duration::ZERO).map(drop)
    }

    /// Waits until a call may start. Dropping the future gives up its place.
    pub(crate) async fn wait_for_turn(&self) -> Result<Turn<'_>, ModelError> {
        self.check_cooldown()?;
        let _front = self.front.lock().await;
        loop {
            let now = Instant::now();
            let started = {
                let mut state = self.state();
                match state.cooldown.check(LONGEST_WAIT_IN_QUEUE)? {
                    Duration::ZERO => state.controller.start(now.into_std()),
                    remaining => Err(Wait { until: Some(now.into_std() + remaining) }),
                }
            };
            // A call that ends between the look above and this wait leaves its notice behind.
            let call_ended = self.call_ended.notified();
            match started {
                Ok(call) => return Ok(Turn { throttle: self, call: Some(call), refusal: None }),
                Err(Wait { until: Some(until) }) => {
                    drop(timeout_at(until.into(), call_ended).await)
                }
                Err(Wait { until: None }) => call_ended.await,
            }
        }
    }
}

/// One call's place among those in flight, until it is dropped.
pub(crate) struct Turn<'a> {
    throttle: &'a Throttle,
    call: Option<Call>,
    refusal: Option<Refusal>,
}

impl Turn<'_> {
    /// Ends it as one that the provider was too busy for. The cooldown has been started.
    pub(crate) fn refused(mut self, is_rate_limit: bool) {
        let cooldown = self.throttle.state().cooldown.remaining();
        self.refusal = Some(Refusal { is_rate_limit, cooldown });
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let Some(call) = self.call.take() else { return };
        let controller = &mut self.throttle.state().controller;
        match self.refusal {
            Some(refusal) => controller.refuse(call, refusal, Instant::now().into_std()),
            None => controller.end(call),
        }
        self.throttle.call_ended.notify_one();
    }
}
