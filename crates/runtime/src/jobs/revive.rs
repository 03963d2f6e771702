//! Seeing to it that some process runs a job, where this one runs none.

use std::time::Duration;

use homing_domain::SessionId;
use tokio::time::Instant;

use super::elsewhere::STARTUP;
use super::{Job, Jobs};
use crate::labels::JOB_LABEL;
use crate::request::Reach;
use crate::{Result, Session, Snapshot};

const STARTUP_POLL: Duration = Duration::from_millis(10);

impl Jobs {
    /// Sees that a tree which was just given work is run. That needs nothing, unless the jobs are
    /// [run elsewhere](Jobs::run_elsewhere).
    pub async fn hand_over(&self, session: &Session) -> Result<()> {
        let Some(elsewhere) = &self.0.elsewhere else { return Ok(()) };
        let mut snapshot = session.snapshot().await?;
        if is_settled(&snapshot) {
            return Ok(());
        }
        // Even if the tree has an owner, which may be about to exit.
        elsewhere.start(&snapshot)?;
        // Until the new process has got going, ending this one's group would end it too.
        let deadline = Instant::now() + STARTUP;
        while snapshot.tree.agenda.has_work()
            && !snapshot.is_owned().await?
            && !snapshot.refresh().await?
            && Instant::now() < deadline
        {
            tokio::time::sleep(STARTUP_POLL).await;
        }
        Ok(())
    }

    /// Hands over every job that lost its process, as after a reboot. Trees that did not come in as
    /// jobs are left to whoever stopped them.
    pub async fn revive(&self) -> Result<()> {
        for id in self.homing().observer().unfinished().await? {
            match self.get(id).await {
                Ok(job) => self.revive_job(&job).await?,
                Err(error) if error.is_retryable() => return Err(error),
                // One that cannot be read hides no other.
                Err(_) => {}
            }
        }
        Ok(())
    }

    pub(super) async fn revive_job(&self, job: &Job) -> Result<()> {
        if !job.submitted || job.finished.is_some() {
            return Ok(());
        }
        self.revive_root(&job.id).await
    }

    pub(super) async fn revive_root(&self, root: &SessionId) -> Result<()> {
        if self.0.elsewhere.is_none() {
            return Ok(());
        }
        self.tend(&mut self.homing().observer().snapshot(root).await?).await
    }

    /// Starts a process for a job that has something to do now and no owner.
    async fn tend(&self, snapshot: &mut Snapshot) -> Result<()> {
        let agenda = &snapshot.tree.agenda;
        let now = self.homing().now();
        let due = agenda.has_work() || agenda.next_timer().is_some_and(|(at, _)| at < now);
        match &self.0.elsewhere {
            Some(elsewhere) if due && !snapshot.is_owned().await? => elsewhere.start(snapshot),
            _ => Ok(()),
        }
    }

    /// Waits until the job has finished or is blocked.
    pub(super) async fn settled(&self, session: &Session) -> Result<Job> {
        if self.0.elsewhere.is_none() {
            return self.reach(session, Reach::Settled).await;
        }
        let mut snapshot = session.snapshot().await?;
        while !is_settled(&snapshot) {
            snapshot.may_have_changed().await;
            if !snapshot.refresh().await? && snapshot.tree.labels.contains_key(JOB_LABEL) {
                self.tend(&mut snapshot).await?;
            }
        }
        Job::load(snapshot.loader(), self.homing().now()).await
    }
}

fn is_settled(snapshot: &Snapshot) -> bool {
    snapshot.tree.is_finished() || snapshot.needs_person()
}
