//! Why a run stops short.

use std::fmt;
use std::time::Duration;

use homing_domain::Exit;

/// Why a run stops short. Any error converts to one with `?`, and fails the session.
#[derive(Debug)]
#[must_use = "return it from the run"]
pub struct RunError(Stop);

#[derive(Debug)]
enum Stop {
    Fail(String),
    Retry(String, Option<Duration>),
    Sleep(String, Duration),
    Pause(String),
}

impl RunError {
    const FIRST_BACKOFF: Duration = Duration::from_secs(1);
    const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

    /// Fails the session. Its parent gets a `failed` outcome with this cause.
    pub fn fail(cause: impl fmt::Display) -> Self {
        Self(Stop::Fail(cause.to_string()))
    }

    /// Trouble that should pass, such as a rate limit. A durable timer continues the session, with
    /// no slot held meanwhile, and after `max_retries` in a row it pauses.
    ///
    /// `after` is how long the other side asked to be left alone. Without it the delay doubles
    /// from one second to five minutes.
    ///
    /// Give a [started](crate::Step::start_call) call its result first, or its outcome is unknown.
    pub fn retry(reason: impl fmt::Display, after: Option<Duration>) -> Self {
        Self(Stop::Retry(reason.to_string(), after))
    }

    /// Continues the session after `delay`, on a durable timer. It is not counted as a retry.
    pub fn sleep(reason: impl fmt::Display, delay: Duration) -> Self {
        Self(Stop::Sleep(reason.to_string(), delay))
    }

    /// Pauses the session until someone resumes it. Its children go on.
    pub fn pause(reason: impl fmt::Display) -> Self {
        Self(Stop::Pause(reason.to_string()))
    }

    /// Adds a remark to the reason, if this is a pause.
    #[doc(hidden)]
    pub fn remark_on_pause(self, remark: impl fmt::Display) -> Self {
        match self.0 {
            Stop::Pause(reason) => Self::pause(format_args!("{reason} ({remark})")),
            _ => self,
        }
    }

    /// `seed` spreads the retries of sessions that failed together.
    pub(crate) fn into_exit(self, retries: u32, seed: u64) -> Exit {
        match self.0 {
            Stop::Fail(cause) => Exit::Failed(cause),
            Stop::Sleep(reason, delay) => Exit::Sleep(delay, reason),
            Stop::Pause(reason) => Exit::Pause(reason),
            Stop::Retry(reason, after) => {
                let backoff =
                    (Self::FIRST_BACKOFF * (1 << retries.min(16))).min(Self::LONGEST_BACKOFF);
                let jitter = 1.0 - fastrand::Rng::with_seed(seed).f64() / 4.0;
                // A floor keeps a stream of tiny Retry-Afters from using up the retries in seconds.
                Exit::Retry(after.map_or(backoff.mul_f64(jitter), |d| d.max(backoff / 8)), reason)
            }
        }
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for RunError {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = std::iter::successors(error.source(), |cause| cause.source());
        Self(Stop::Fail(chain.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))))
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Stop::Fail(text) | Stop::Retry(text, _) | Stop::Sleep(text, _) | Stop::Pause(text)) =
            &self.0;
        f.write_str(text)
    }
}
