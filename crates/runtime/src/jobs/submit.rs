//! Taking jobs in.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::Instant;

use super::{Job, JobLimits, Jobs, after, draining};
use crate::labels::JOB_LABEL;
use crate::request::Reach;
use crate::{Error, ErrorKind, Result, Session, Task};

/// The label that holds the limits which a job was submitted with, if there were any. A repeat is
/// compared with these, since the tree's own may have been raised meanwhile.
const SUBMITTED_LIMITS: &str = "job_limits";

const ABANDONED: &str = "its caller left before the reply deadline";

impl Jobs {
    /// Starts a job in the background, and returns once that is durable. It is never refused for
    /// want of a place, and nothing that its caller does later cancels it.
    ///
    /// A task with the name of an earlier one gives that job, or is refused if it is other work or
    /// has other limits. Limits above this process's are refused.
    pub async fn submit(&self, task: Task) -> Result<Job> {
        self.check_new(&task)?;
        let jobs = self.clone();
        let (reply, answer) = oneshot::channel();
        tokio::spawn(async move {
            match jobs.create(task).await {
                Ok(session) => {
                    let _ = reply.send(jobs.reach(&session, Reach::Now).await);
                    jobs.hold_place(&session, None).await;
                }
                Err(error) => drop(reply.send(Err(error))),
            }
        });
        answer.await.unwrap_or_else(|_| Err(Error::shutting_down()))
    }

    /// Starts a job and stays for it, until it settles or `reply_deadline` after this call began.
    /// Past the deadline the job goes on in the background.
    ///
    /// Dropping the future before then cancels the job, if this call is the one that started it.
    pub async fn run(&self, task: Task) -> Result<Job> {
        self.check_new(&task)?;
        let deadline = after(self.config().reply_deadline);
        let place = self.admit(&task).await?;
        let (reply, answer) = oneshot::channel();
        // On a task of its own, so that a caller who leaves at any point is noticed.
        tokio::spawn(self.clone().attend(task, place, deadline, reply));
        answer.await.unwrap_or_else(|_| Err(Error::shutting_down()))
    }

    fn check_new(&self, task: &Task) -> Result<()> {
        self.refuse_if_draining()?;
        self.check_limits(task.limits, Duration::ZERO)
    }

    /// Waits for a place. Asking again for a job that exists needs none.
    async fn admit(&self, task: &Task) -> Result<Option<OwnedSemaphorePermit>> {
        let places = &self.0.places;
        let timeout = self.config().admission_timeout;
        let deadline = after(timeout);
        if places.available_permits() == 0
            && let Some(id) = &task.name
            && self.get(id).await.is_ok()
        {
            return Ok(None);
        }
        tokio::select! {
            biased;
            place = places.clone().acquire_owned() => return Ok(place.ok()),
            () = self.draining() => return Err(draining()),
            () = tokio::time::sleep_until(deadline) => {}
        }
        let message = format!(
            "all {} places (max_concurrent_jobs) stayed taken for {timeout:?}; try again, or submit the job in the background",
            self.config().max_concurrent_jobs
        );
        tracing::warn!("a job was refused: {message}");
        Err(Error::new(ErrorKind::Busy, message))
    }

    async fn attend(
        self,
        task: Task,
        mut place: Option<OwnedSemaphorePermit>,
        deadline: Instant,
        mut reply: oneshot::Sender<Result<Job>>,
    ) {
        let session = match self.create(task).await {
            Ok(session) => session,
            Err(error) => return drop(reply.send(Err(error))),
        };
        place = place.filter(|_| session.is_new());
        let answer = tokio::select! {
            biased;
            answer = self.settle(&session, deadline) => Some(answer),
            () = reply.closed() => None,
        };
        match answer {
            Some(Ok(job)) if job.is_settled() => {
                drop(place);
                return drop(reply.send(Ok(job)));
            }
            Some(answer) => {
                tracing::info!(job = %session.id(), "the job goes on in the background");
                let _ = reply.send(answer);
            }
            None if session.is_new() => {
                if let Err(error) = session.request_cancel(ABANDONED).await {
                    tracing::warn!(job = %session.id(), "cannot cancel an abandoned job: {error}");
                }
            }
            None => {}
        }
        self.hold_place(&session, place).await;
    }

    /// Keeps a place taken, or a claim on the next free one, until a new job has settled.
    async fn hold_place(&self, session: &Session, place: Option<OwnedSemaphorePermit>) {
        let hold = async {
            let _place = match place {
                Some(place) => Some(place),
                None => self.0.places.clone().acquire_owned().await.ok(),
            };
            self.draining().await;
        };
        if session.is_new() {
            tokio::select! {
                _ = self.settled(session) => {}
                () = hold => {}
            }
        }
    }

    async fn create(&self, task: Task) -> Result<Session> {
        let session = self.find_or_start(task).await?;
        self.hand_over(&session).await?;
        Ok(session)
    }

    async fn find_or_start(&self, task: Task) -> Result<Session> {
        let options = Value::from(task.options().clone());
        let mut task = task.with_label(JOB_LABEL, options);
        if !task.limits.is_empty() {
            let limits = json!(JobLimits::from(task.limits));
            task = task.with_label(SUBMITTED_LIMITS, limits);
        }
        let Some(id) = task.name.clone() else { return self.homing().submit(task).await };
        if let Some(age) = self.config().retain_completed
            && let Ok(old) = self.reach(&self.homing().session(&id)?, Reach::Now).await
            && old.scope == self.scope()
            && self.has_expired(&old)
        {
            self.homing().delete(&id, age).await?;
        }
        let labels = task.labels.clone();
        let in_use = || {
            let message = format!(
                "the id `{id}` is in use for other work; choose another id, or another key if you gave none"
            );
            Error::new(ErrorKind::Conflict, message)
        };
        // The runtime's own refusal would name the other scope.
        let hide =
            |error: Error| if error.kind() == ErrorKind::Conflict { in_use() } else { error };
        let session = self.homing().submit(task).await.map_err(hide)?;
        if !session.is_new() {
            let known = session.snapshot().await?.tree.labels.clone();
            // To give the job as it is would drop a caller's lower cap in silence.
            if known.get(SUBMITTED_LIMITS) != labels.get(SUBMITTED_LIMITS) {
                let message = format!(
                    "`{id}` was submitted with other limits; repeat those to get that job, or choose another id"
                );
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            if labels.iter().any(|(name, value)| known.get(name) != Some(value)) {
                return Err(in_use());
            }
        }
        Ok(session)
    }
}
