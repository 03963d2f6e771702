//! Resuming a job, with limits that stay within the server's own.

use std::fmt::Display;
use std::time::Duration;

use homing_domain::{Limits, TreeLimits, sha256};

use super::Jobs;
use super::limits::JobLimits;
use crate::{Error, ErrorKind, Result};

/// What [`Jobs::resume`] does besides lifting pauses.
#[derive(Clone, Debug, Default)]
pub struct ResumeOptions {
    /// Gives failed sessions another try.
    pub retry_failed: bool,
    /// Stored with the whole job first. Those that are not set stay as they are.
    pub limits: JobLimits,
    /// Makes the call safe to repeat.
    pub key: Option<String>,
}

impl Jobs {
    /// Lifts the pauses of a session and its descendants.
    pub async fn resume(&self, id: impl AsRef<str>, options: ResumeOptions) -> Result<()> {
        let ResumeOptions { retry_failed, limits, key } = options;
        let mut session = self.homing().session(id)?;
        let job = self.get(session.id().root()).await?;
        session = session.in_incarnation(&job.incarnation)?;
        if let Some(key) = &key {
            session = session.with_key(key);
        }
        if !limits.is_empty() {
            let used = if job.finished.is_some() { 0 } else { job.elapsed_ms };
            self.check_limits(limits.into(), Duration::from_millis(used))?;
            session.set_limits(limits.into()).await?;
            // A key stands for one command. The first takes the caller's, so that a key which was
            // used for something else is refused before anything changes. The line break keeps the
            // second apart from any key that a header can carry.
            if let Some(key) = &key {
                session = session.with_key(format!("resume\n{}", sha256(key)));
            }
        }
        if retry_failed { session.retry_failed().await } else { session.resume().await }?;
        self.hand_over(&session).await
    }

    /// Refuses limits above this process's, which a tree's own would otherwise replace.
    ///
    /// A timeout counts from now, so the time that the assignment has `used` counts toward the cap.
    /// Otherwise one resume after another would keep a job going for ever.
    pub(super) fn check_limits(&self, asked: TreeLimits, used: Duration) -> Result<()> {
        let Limits { max_tokens, max_cost_usd, timeout, .. } = self.homing().shared().limits;
        check_cap("max_tokens", asked.max_tokens, Some(max_tokens))?;
        check_cap("max_cost_usd", asked.max_cost_usd, max_cost_usd)?;
        check_cap(
            "timeout_seconds",
            asked.timeout.map(|asked| asked.as_secs_f64()),
            timeout.map(|cap| cap.saturating_sub(used).as_secs_f64().floor()),
        )
    }
}

fn check_cap<T: PartialOrd + Display>(name: &str, asked: Option<T>, cap: Option<T>) -> Result<()> {
    match (asked, cap) {
        (Some(asked), Some(cap)) if asked > cap => {
            let message = format!(
                "{name} is {asked}, and the server allows this job at most {cap}; ask for less, or have the server's `[limits]` raised"
            );
            Err(Error::new(ErrorKind::Limit, message))
        }
        _ => Ok(()),
    }
}
