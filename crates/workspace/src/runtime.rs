//! A workspace that is open on its store.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use homing_agent::{GRANT, hosted};
use homing_runtime::feed::Subscription;
use homing_runtime::hints::APP_LABEL;
use homing_runtime::{
    Builder, ErrorKind, Homing, Session, Snapshot, Status, Task, TraceParent, TreeLimits,
};
use serde_json::{Value, json};

use crate::named_config::NamedConfig;
use crate::notes::Notes;
use crate::runner::WorkspaceRunner;
use crate::{Result, Store, Workspace, notify};

/// How long a process that is closing goes on notifying.
const NOTIFY_PATIENCE: Duration = Duration::from_secs(5);

/// The name and value of a label from which limits are derived.
type LimitLabel = (&'static str, Value);

/// Which trees a process runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Those that it starts or waits for.
    OwnTrees,
    /// Every unfinished tree of the workspace.
    Worker {
        /// The most at once. The rest wait in the store, for any worker.
        max_trees: u32,
    },
    /// None. It is for a process that will not stay, in which a run would only be cut off.
    CommandsOnly,
}

/// A workspace that is open on its store. End it with [`Runtime::close`].
pub struct Runtime {
    pub(crate) workspace: Workspace,
    pub(crate) homing: Homing,
    pub(crate) notes: Notes,
    store: Store,
    /// The places that are being notified.
    subscriptions: Mutex<Vec<Subscription>>,
}

/// A session to see through to its end.
#[derive(Clone, Debug)]
pub struct Followed {
    /// The session.
    pub session: Session,
    /// The cursor after which its events are news. All of a new tree's are.
    pub from: Option<String>,
}

impl Followed {
    /// Call it before the command that is to be followed.
    pub async fn from_now(session: Session) -> homing_runtime::Result<Self> {
        let from = if session.is_new() { None } else { Some(session.snapshot().await?.cursor()) };
        Ok(Self { session, from })
    }
}

impl Workspace {
    /// Opens the store, and ends the processes that dead owners left behind.
    pub async fn open(self, role: Role) -> Result<Runtime> {
        let store = self.store.open().await?;
        self.tools.recover().await;
        let notes = Notes::new(&self.setup.paths, &store);
        let homing = self.builder(role, &notes).open(store.sessions.clone()).await?;
        let subscriptions = match role {
            Role::CommandsOnly => Vec::new(),
            _ => notify::start(&homing, &self.setup.notify, &self.tools).await,
        };
        Ok(Runtime { workspace: self, homing, notes, store, subscriptions: subscriptions.into() })
    }

    /// An older release would ignore the app's label, and run the tree without the app's agents.
    fn root_format(&self) -> u32 {
        let grant = self.grant.format();
        if self.app.is_some() { grant.max(hosted::FORMAT) } else { grant }
    }

    fn builder(&self, role: Role, notes: &Notes) -> Builder {
        let runner = WorkspaceRunner {
            root_format: self.root_format(),
            agents: self.runner.clone(),
            notes: notes.clone(),
            config: self.setup.named.clone(),
        };
        let code = self.code.clone();
        let mut builder = Homing::builder(runner)
            .find_missing_code(move |labels, agents| code.missing(labels, agents))
            .limits(self.process_limits())
            .derive_limits(self.tree_limits())
            .scope(self.scope())
            .label(GRANT, json!(self.grant));
        if let Some(named) = &self.setup.named {
            builder = builder.label(NamedConfig::LABEL, json!(named));
        }
        if let Some(app) = &self.app {
            builder = builder.label(APP_LABEL, json!(app));
        }
        // A worker outlives the span that it was started in, and its callers bring their own.
        let inherited = std::env::var("TRACEPARENT").ok();
        if let Some(parent) = inherited.as_deref().and_then(TraceParent::parse)
            && !matches!(role, Role::Worker { .. })
        {
            builder = builder.label(TraceParent::LABEL, parent.to_string());
        }
        match role {
            Role::OwnTrees => builder.adopt(false),
            Role::Worker { max_trees } => {
                builder.adopt(true).max_trees(max_trees).yield_trees(self.has_other_config())
            }
            Role::CommandsOnly => builder.adopt(false).max_trees(0),
        }
    }
}

impl Runtime {
    /// The workspace.
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// The library's runtime, for commands to sessions and for reading them.
    pub fn homing(&self) -> &Homing {
        &self.homing
    }

    /// Starts a tree, under a new id if none is given. If `id` names a tree that has the same work,
    /// that is continued instead. The task's own name is not for this.
    pub async fn start(&self, id: Option<&str>, task: Task) -> Result<Followed> {
        self.start_with_limits(id, task, self.workspace.overrides.limits).await
    }

    /// As [`Runtime::start`], for a caller whose limits differ from one tree to the next.
    pub async fn start_with_limits(
        &self,
        id: Option<&str>,
        task: Task,
        limits: TreeLimits,
    ) -> Result<Followed> {
        self.start_with_labels(id, task, limits, Vec::new()).await
    }

    pub(crate) async fn start_with_labels(
        &self,
        id: Option<&str>,
        mut task: Task,
        limits: TreeLimits,
        labels: Vec<LimitLabel>,
    ) -> Result<Followed> {
        if !limits.is_empty() {
            task = task.with_limits(limits);
        }
        for (name, value) in &labels {
            task = task.with_label(*name, value.clone());
        }
        let mut before = None;
        if let Some(id) = id {
            task = task.with_name(id);
            before = self.unfinished_tree(id).await?;
        }
        if let Some(tree) = &before {
            self.store_limits_before_running(tree, &task, limits, &labels).await?;
        }
        // The snapshot is dropped here, since it may be large and another is read below.
        let before = before.map(|tree| (tree.incarnation(), tree.cursor()));
        let session = self.homing.submit(task).await?;
        if session.is_new() {
            return Ok(Followed { session, from: None });
        }
        let tree = self.ready_to_go_on(&session, limits, &labels).await?;
        // The submission has set it going, and what it has done since is news too.
        let from = match before {
            Some((incarnation, cursor)) if incarnation == tree.incarnation() => cursor,
            _ => tree.cursor(),
        };
        Ok(Followed { session, from: Some(from) })
    }

    async fn unfinished_tree(&self, id: &str) -> Result<Option<Snapshot>> {
        match self.homing.observer().snapshot(id).await {
            Ok(tree) if !tree.root().status.is_finished() => Ok(Some(tree)),
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(error.into()),
            // Nothing will run, or the submission itself says what is wrong.
            _ => Ok(None),
        }
    }

    /// Readies a session's tree to go on: gives it the caller's [overrides](crate::Overrides), also
    /// for the calls that wait, and lifts its pauses. Waiting for the session then runs it.
    pub async fn continue_tree(&self, session: Session) -> Result<Followed> {
        let tree = self.ready_to_go_on(&session, self.workspace.overrides.limits, &[]).await?;
        Ok(Followed { session, from: Some(tree.cursor()) })
    }

    /// Stores the overrides and lifts the pauses. Gives the tree as it was before that.
    async fn ready_to_go_on(
        &self,
        session: &Session,
        limits: TreeLimits,
        labels: &[LimitLabel],
    ) -> Result<Snapshot> {
        let tree = session.snapshot().await?;
        // Limits come first, since each later step can set a session going.
        store_limits(session, limits, self.changed_labels(&tree, labels)).await?;
        self.widen_grant(session, &tree).await?;
        if tree.sessions().any(|it| it.status == Status::Paused && it.requests.is_empty()) {
            self.homing.session(tree.root().id)?.resume().await?;
        }
        Ok(tree)
    }

    /// Submitting the task of an unfinished tree runs it at once, so a lower limit that was stored
    /// afterwards would come too late. One that was stored before could land on a tree with other
    /// work. So a runtime that runs nothing submits the task first, and stores the limits.
    async fn store_limits_before_running(
        &self,
        tree: &Snapshot,
        task: &Task,
        limits: TreeLimits,
        labels: &[LimitLabel],
    ) -> Result<()> {
        let changed = self.changed_labels(tree, labels);
        if changed.is_empty() && limits.is_empty() {
            return Ok(());
        }
        let builder = self.workspace.builder(Role::CommandsOnly, &self.notes);
        let idle = builder.open(self.store.sessions.clone()).await?;
        let stored = match idle.submit(task.clone()).await {
            Ok(session) => store_limits(&session, limits, changed).await,
            Err(error) => Err(error.into()),
        };
        idle.shutdown().await;
        stored
    }

    /// Those of `labels`, and of the config's, that the tree does not have yet.
    fn changed_labels(&self, tree: &Snapshot, labels: &[LimitLabel]) -> Vec<LimitLabel> {
        let stored = |name| tree.assignment(tree.root().id).ok()?.label::<Value>(name).ok()?;
        let changed = labels.iter().filter(|(name, value)| stored(name).as_ref() != Some(value));
        changed.cloned().chain(self.workspace.config_label_for(tree)).collect()
    }

    /// Sends the notifications that are due, for up to `patience`, and then no more.
    pub async fn finish_notifying(&self, patience: Duration) {
        let subscriptions =
            self.subscriptions.lock().unwrap_or_else(PoisonError::into_inner).split_off(0);
        join_all(subscriptions.into_iter().map(|it| it.finish(patience))).await;
    }

    /// Stops every run and process, and gives up every tree.
    pub async fn close(&self) {
        self.homing.shutdown().await;
        self.finish_notifying(NOTIFY_PATIENCE).await;
        self.workspace.tools.shutdown().await;
    }
}

async fn store_limits(
    session: &Session,
    limits: TreeLimits,
    labels: Vec<LimitLabel>,
) -> Result<()> {
    for (name, value) in labels {
        session.set_label(name, value).await?;
    }
    if !limits.is_empty() {
        session.set_limits(limits).await?;
    }
    Ok(())
}
