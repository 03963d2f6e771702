//! Root sessions for outside callers: admission, a bounded wait for the answer, and retention.
//!
//! A job is an ordinary tree, and everything here can be rebuilt from the store. So a job survives
//! a restart, and any process on the store can answer for it.

mod collect;
mod config;
mod elsewhere;
mod job;
mod limits;
mod list;
mod resume;
mod retention;
mod revive;
mod submit;
mod summary;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use homing_domain::{Event, SessionId, Tree};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

pub use self::collect::{Collected, WaitingCalls};
pub use self::config::JobConfig;
pub use self::job::Job;
pub use self::limits::JobLimits;
pub use self::list::{JobPage, Overview};
pub use self::resume::ResumeOptions;
pub use self::summary::JobSummary;

use self::elsewhere::Elsewhere;
use self::summary::Remembered;
use crate::feed::{Feed, Topic};
use crate::request::Reach;
use crate::{Error, ErrorKind, Homing, Replaced, Result, Session, Snapshot};

/// The trees of one scope, as the HTTP and MCP servers offer them. Others are unknown here.
#[derive(Clone)]
pub struct Jobs(Arc<Inner>);

struct Inner {
    homing: Homing,
    config: JobConfig,
    places: Arc<Semaphore>,
    feed: Feed,
    remembered: Remembered,
    elsewhere: Option<Elsewhere>,
    draining: watch::Sender<bool>,
}

impl Jobs {
    /// Offers the trees of this runtime's scope, and begins to delete jobs past their retention.
    pub fn new(homing: Homing, config: JobConfig) -> Self {
        Self::open(homing, config, None)
    }

    /// As [`Jobs::new`], for a runtime that launches nothing itself. `start` is called to start a
    /// process that runs a tree until it settles.
    pub fn run_elsewhere(
        homing: Homing,
        config: JobConfig,
        start: impl Fn(&Snapshot) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::open(homing, config, Some(Elsewhere::new(Box::new(start))))
    }

    fn open(homing: Homing, config: JobConfig, elsewhere: Option<Elsewhere>) -> Self {
        let jobs = Self(Arc::new(Inner {
            places: Arc::new(Semaphore::new(config.max_concurrent_jobs.get() as usize)),
            feed: Feed::new(&homing),
            remembered: Remembered::default(),
            draining: watch::Sender::new(false),
            homing,
            config,
            elsewhere,
        }));
        retention::start(&jobs);
        jobs
    }

    /// The runtime.
    pub fn homing(&self) -> &Homing {
        &self.0.homing
    }

    /// The scope's outcomes, requests and pauses, those of expired jobs included.
    pub fn feed(&self) -> &Feed {
        &self.0.feed
    }

    /// The settings.
    pub fn config(&self) -> &JobConfig {
        &self.0.config
    }

    /// How many of the `max_concurrent_jobs` places are taken.
    pub fn places_taken(&self) -> usize {
        self.config().max_concurrent_jobs.get() as usize - self.0.places.available_permits()
    }

    /// Where a job stands now.
    pub async fn get(&self, id: impl AsRef<str>) -> Result<Job> {
        let id: SessionId = id.as_ref().parse()?;
        if id.parent().is_some() {
            let message = format!("`{id}` is a child; its job is `{}`", id.root());
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        self.if_offered(self.reach(&self.homing().session(&id)?, Reach::Now).await?)
    }

    /// A job of another scope, or past its retention, is as unknown as one that never was.
    fn if_offered(&self, job: Job) -> Result<Job> {
        if job.scope != self.scope() || self.has_expired(&job) {
            return Err(Error::no_session(job.id));
        }
        Ok(job)
    }

    /// Where a job stands once it has settled, or after `patience`, which `reply_deadline` bounds.
    /// Dropping the future cancels nothing.
    pub async fn wait(&self, id: impl AsRef<str>, patience: Duration) -> Result<Job> {
        let deadline = after(patience.min(self.config().reply_deadline));
        let job = self.get(id).await?;
        self.revive_job(&job).await?;
        if job.is_settled() || patience.is_zero() {
            return Ok(job);
        }
        let session = self.homing().session(&job.id)?.in_incarnation(&job.incarnation)?;
        self.settle(&session, deadline).await
    }

    /// Returns once the feed has an entry after `cursor`, or after `patience`, which
    /// `reply_deadline` bounds, or at a drain. Cancel safe.
    pub async fn await_feed(
        &self,
        topic: Topic,
        cursor: Option<&str>,
        patience: Duration,
    ) -> Result<()> {
        if patience.is_zero() {
            return Ok(());
        }
        tokio::select! {
            found = self.feed().wait(topic, cursor, 1) => found.map(drop),
            () = tokio::time::sleep(patience.min(self.config().reply_deadline)) => Ok(()),
            () = self.draining() => Ok(()),
        }
    }

    /// Shows `hook` each commit that this process makes from now on. It must not block. Only the
    /// first hook of a runtime is kept.
    pub fn watch_commits(&self, hook: impl Fn(&Tree, &[Event]) + Send + Sync + 'static) {
        let _ = self.homing().shared().commit_hook.set(Box::new(hook));
    }

    /// A handle for commands to a job's root or one of its descendants.
    pub async fn session(&self, id: impl AsRef<str>) -> Result<Session> {
        let session = self.homing().session(id)?;
        session.in_incarnation(&self.get(session.id().root()).await?.incarnation)
    }

    /// As [`Jobs::session`], for sending a message. A tree that was [`Replaced`] is refused.
    pub async fn recipient(&self, id: impl AsRef<str>) -> Result<Session> {
        let session = self.homing().session(id)?;
        let report = self.homing().session(session.id().root())?.reach(Reach::Now).await?;
        let labels = report.tree.labels.clone();
        let job = self.if_offered(Job::new(report, self.homing().now()))?;
        Replaced::check_labels(job.id, &labels).map_err(Replaced::into_error)?;
        session.in_incarnation(&job.incarnation)
    }

    /// Reads the tree that holds this session.
    pub async fn snapshot(&self, id: impl AsRef<str>) -> Result<Snapshot> {
        self.session(id).await?.snapshot().await
    }

    /// Fails if a new job could not be taken: this process drains, or its store is gone or silent.
    pub async fn check_ready(&self) -> Result<()> {
        self.refuse_if_draining()?;
        self.homing().check_store().await
    }

    fn refuse_if_draining(&self) -> Result<()> {
        if *self.0.draining.borrow() { Err(draining()) } else { Ok(()) }
    }

    /// Ends every wait now and refuses new jobs, ahead of a shutdown. No job is cancelled.
    pub fn drain(&self) {
        self.0.draining.send_replace(true);
    }

    /// Resolves once [`Jobs::drain`] has been called.
    pub async fn draining(&self) {
        let _ = self.0.draining.subscribe().wait_for(|draining| *draining).await;
    }

    fn scope(&self) -> &str {
        &self.homing().shared().scope
    }

    async fn settle(&self, session: &Session, deadline: Instant) -> Result<Job> {
        tokio::select! {
            biased;
            job = self.settled(session) => return job,
            () = tokio::time::sleep_until(deadline) => {}
            () = self.draining() => {}
        }
        self.reach(session, Reach::Now).await
    }

    /// Waits for a root to get this far, and describes it.
    async fn reach(&self, root: &Session, until: Reach) -> Result<Job> {
        let report = root.reach(until).await?;
        Ok(Job::new(report, self.homing().now()))
    }
}

fn draining() -> Error {
    Error::new(ErrorKind::ShuttingDown, "the server is shutting down; submit the job again")
}

/// A config can name a delay that no clock reaches.
fn after(delay: Duration) -> Instant {
    Instant::now() + delay.min(Duration::from_secs(365 * 24 * 3600))
}

impl std::fmt::Debug for Jobs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Jobs").field("config", self.config()).finish_non_exhaustive()
    }
}
