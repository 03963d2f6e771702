//! A workspace that is open on its store.

use homing_agent::GRANT;
use homing_runtime::{Builder, Homing, Session, Status, Task};
use serde_json::json;

use crate::{Result, Workspace};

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
        let homing = self.builder(role).open(store.sessions).await?;
        Ok(Runtime { workspace: self, homing })
    }

    fn builder(&self, role: Role) -> Builder {
        let builder = Homing::builder(self.runner.clone())
            .limits(self.setup.limits.clone())
            .scope(self.scope())
            .label(GRANT, json!(self.grant));
        match role {
            Role::OwnTrees => builder.adopt(false),
            Role::Worker { max_trees } => builder.adopt(true).max_trees(max_trees),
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

    /// Starts a tree. If the task names one that has the same work, that is continued instead.
    pub async fn start(&self, task: Task) -> Result<Followed> {
        let session = self.homing.submit(task).await?;
        if !session.is_new() {
            return self.continue_tree(session).await;
        }
        // If git fails here, it is for the first worktree to say so; most trees need none.
        let _ = self.workspace.tools.record_base(&session.incarnation().unwrap_or_default()).await;
        Ok(Followed { session, from: None })
    }

    /// Readies a session's tree to go on: gives it the caller's [overrides](crate::Overrides), also
    /// for the calls that wait, and lifts its pauses. Waiting for the session then runs it.
    pub async fn continue_tree(&self, session: Session) -> Result<Followed> {
        let tree = session.snapshot().await?;
        self.widen_grant(&session, &tree).await?;
        if tree.sessions().any(|it| it.status == Status::Paused && it.requests.is_empty()) {
            self.homing.session(tree.root().id)?.resume().await?;
        }
        Ok(Followed { session, from: Some(tree.cursor()) })
    }

    /// Stops every run and process, and gives up every tree.
    pub async fn close(&self) {
        self.homing.shutdown().await;
        self.workspace.tools.shutdown().await;
    }
}
