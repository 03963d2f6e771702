//! The runtime as its embedder holds it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use homing_domain::{Origin, SessionId, Timestamp, TreeId};
use homing_storage::FileStore;
use tokio::sync::oneshot;
use uuid::Uuid;

use crate::clock::Backoff;
use crate::request::{Reply, Request};
use crate::shared::Shared;
use crate::{Builder, Error, ErrorKind, Observer, ProgressFeed, Result, Runner, Session, Task};

/// Runs trees of agents on a store. Clones share one runtime.
///
/// Dropping the last clone, and the last [`Session`], begins a shutdown. Call [`Homing::shutdown`]
/// to wait for it; a process that exits without one is recovered as after a crash.
#[derive(Clone)]
#[doc(alias = "ActivationRouter")]
pub struct Homing(Arc<Handle>);

struct Handle(Arc<Shared>);

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Homing {
    /// Opens or creates a file store in `folder`, and continues its unfinished trees.
    pub async fn open(folder: impl AsRef<Path>, runner: impl Runner) -> Result<Self> {
        Self::builder(runner).open(FileStore::open(folder.as_ref()).await?).await
    }

    /// Begins to open a runtime with other settings, or on another store.
    pub fn builder(runner: impl Runner) -> Builder {
        Builder::new(runner)
    }

    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self(Arc::new(Handle(shared)))
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }

    /// Starts a root session, and returns once that is durable.
    ///
    /// The same id and task again give the same tree, running or finished, so a program that is
    /// killed can simply be run again. The same id with other work is refused.
    pub async fn start(&self, id: impl AsRef<str>, task: impl Into<Task>) -> Result<Session> {
        self.submit(task.into().with_name(id.as_ref())).await
    }

    /// Starts a root session as [`Homing::start`] does, with a new id unless the task names one.
    pub async fn submit(&self, task: impl Into<Task>) -> Result<Session> {
        let shared = self.shared();
        let mut task = task.into();
        let id: TreeId = task.name.take().unwrap_or_else(new_id).parse()?;
        if task.external {
            let message = "a root cannot be external; spawn that work as a child of one";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let mut labels = shared.labels.clone();
        labels.extend(task.labels.clone());
        let limits = task.limits;
        let message = task.message.take().map(Into::into);
        let root = shared.runner.resolve(task, None)?;
        root.check()?;
        let scope = shared.scope.clone();
        let origin = Origin { incarnation: Uuid::new_v4(), scope, labels, limits, message };
        origin.check()?;
        let wanted = shared.stays_for(&id);
        shared.set_wanted(&id, true);
        let mut backoff = Backoff::new();
        let created = loop {
            let new = Box::new((origin.clone(), root.clone()));
            match self.ask(&id, |reply| Request::Create(new, reply)).await.transpose() {
                Some(created) => break created,
                // Another process owns it, and may be about to make its first commit.
                None => match self.observer().snapshot(&id).await {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    read => {
                        break read
                            .and_then(|read| Ok((read.same_work(&shared.scope, &root)?, false)));
                    }
                },
            }
            tokio::time::sleep(backoff.next(Duration::from_millis(100))).await;
        };
        let (incarnation, new) = created.inspect_err(|error| {
            shared.set_wanted(&id, wanted || error.kind() == ErrorKind::Unavailable);
        })?;
        Ok(Session::new(self.clone(), id.root(), Some(incarnation), new))
    }

    /// A handle on a session. Whether it exists shows when the handle is used.
    pub fn session(&self, id: impl AsRef<str>) -> Result<Session> {
        Ok(Session::new(self.clone(), id.as_ref().parse::<SessionId>()?, None, false))
    }

    /// A way to read trees, whoever owns them.
    pub fn observer(&self) -> Observer {
        Observer::of(self.shared())
    }

    /// Live reports from the runs in this process.
    pub fn progress(&self) -> ProgressFeed {
        ProgressFeed::of(&self.shared().progress)
    }

    /// Deletes a tree if its outcome is at least `age` old, and says whether it did. A tree that is
    /// unfinished, has mail or is in another process's hands is kept.
    ///
    /// What the runner keeps for the tree goes with it: see [`Runner::forget`].
    pub async fn delete(&self, id: impl AsRef<str>, age: Duration) -> Result<bool> {
        let id: TreeId = id.as_ref().parse()?;
        let cutoff = self.now().before(age);
        Ok(self.ask(&id, |reply| Request::Delete(cutoff, reply)).await?.unwrap_or(false))
    }

    /// Fails unless the store is still there and answers. It is cheap enough for a readiness probe.
    #[doc(hidden)]
    pub async fn check_store(&self) -> Result<()> {
        Ok(self.shared().store.check().await?)
    }

    /// The time by the runtime's clock.
    pub fn now(&self) -> Timestamp {
        self.shared().clock.now()
    }

    /// Resolves once this process has nothing to run and no deadline to keep, or has shut down.
    pub async fn idle(&self) {
        let shared = self.shared();
        loop {
            // It listens before it looks, so it cannot miss the moment in between.
            let became_idle = shared.became_idle.notified();
            if shared.scheduler().is_idle() {
                return;
            }
            became_idle.await;
        }
    }

    /// Stops every run, records that it did, and gives up every tree. The next owner continues the
    /// runs, and does not count this toward `max_recoveries`.
    pub async fn shutdown(&self) {
        self.shared().stop();
        self.shared().stopping.closed().await;
        self.shared().signals.signal_all();
    }

    /// Has the coming shutdown count as a crash, for when the process that holds the runs' code
    /// has died. A session that keeps killing that process then meets `max_recoveries`.
    #[doc(hidden)]
    pub fn count_shutdown_as_crash(&self) {
        self.shared().has_crashed.store(true, Ordering::SeqCst);
    }

    /// Asks the tree's keeper. `None` if another process owns the tree.
    pub(crate) async fn ask<T>(
        &self,
        tree: &TreeId,
        request: impl FnOnce(Reply<T>) -> Request,
    ) -> Result<Option<T>> {
        let (reply, answer) = oneshot::channel();
        self.shared().send(tree, request(reply));
        answer.await.unwrap_or_else(|_| {
            if self.shared().is_stopping() {
                return Err(Error::shutting_down());
            }
            Err(Error::new(
                ErrorKind::Unavailable,
                format!("this process lost its hold on `{tree}`; try again"),
            ))
        })
    }
}

/// Ten characters that are easy to type, with 50 random bits.
fn new_id() -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let bits = Uuid::new_v4().as_u128();
    (0..10).map(|index| char::from(ALPHABET[(bits >> (5 * index)) as usize % 32])).collect()
}

impl std::fmt::Debug for Homing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Homing")
            .field("store", &self.shared().store.location())
            .finish_non_exhaustive()
    }
}
