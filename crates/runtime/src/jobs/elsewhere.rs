//! Jobs that another process runs, so that they outlive this one.

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use homing_domain::{Position, SessionId};
use tokio::time::Instant;

use super::{Job, Jobs};
use crate::request::Reach;
use crate::{Error, ErrorKind, Result, Session, Snapshot};

/// How long a new process is given to take a tree, before another is started for it.
const STARTUP: Duration = Duration::from_secs(10);
const STARTUP_POLL: Duration = Duration::from_millis(10);

type Start = dyn Fn(&Snapshot) -> io::Result<()> + Send + Sync;

pub(super) struct Elsewhere {
    start: Box<Start>,
    /// The trees that a process was just started for, with how far each had got.
    starting: Mutex<HashMap<SessionId, (Position, Instant)>>,
}

impl Elsewhere {
    pub(super) fn new(start: Box<Start>) -> Self {
        Self { start, starting: Mutex::default() }
    }

    /// Starts a process for the tree, unless one is on its way.
    fn start(&self, snapshot: &Snapshot) -> Result<()> {
        let root = snapshot.tree.id.root();
        let position = snapshot.tree.position;
        let mut starting = crate::lock(&self.starting);
        starting.retain(|_, (_, at)| at.elapsed() < STARTUP);
        if starting.get(&root).is_none_or(|(known, _)| *known != position) {
            (self.start)(snapshot)
                .map_err(|error| Error::new(ErrorKind::Unavailable, error.to_string()))?;
            starting.insert(root, (position, Instant::now()));
        }
        Ok(())
    }
}

fn is_settled(snapshot: &Snapshot) -> bool {
    snapshot.tree.is_finished() || snapshot.needs_person()
}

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
            if !snapshot.refresh().await? && snapshot.tree.labels.contains_key(super::job::LABEL) {
                self.tend(&mut snapshot).await?;
            }
        }
        Job::load(snapshot.loader(), self.homing().now()).await
    }
}
