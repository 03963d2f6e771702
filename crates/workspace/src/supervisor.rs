//! The default supervisor: one to a workspace.
//!
//! Each incarnation is a tree of its own, named `chat-WORKSPACE-NUMBER`, so replacing one deletes
//! nothing. The highest number is the current one, unless it is marked as replaced.

use homing_agent::OPENING;
use homing_agent::definitions::{Definition, Kind};
use homing_domain::sha256;
use homing_runtime::{Observer, Replaced, Session, SessionId, Snapshot, Task};

use crate::difference::Difference;
use crate::trees::has_work;
use crate::{Error, Result, Runtime};

const PAGE: usize = 10_000;

/// What a default supervisor is made from. One that exists must agree with whatever is set here.
#[derive(Clone, Debug, Default)]
pub struct SupervisorOptions {
    /// Its agent.
    pub agent: Option<String>,
    /// Its model.
    pub model: Option<String>,
    /// Whether it leaves writing and programs to its children.
    pub orchestration_only: bool,
    /// Whether to replace the present one, whose transcript is kept.
    pub replace: bool,
}

/// A workspace's default supervisor.
#[derive(Debug)]
pub struct Supervisor {
    /// Its session.
    pub session: Session,
    /// The one that it has just replaced.
    pub replaced: Option<SessionId>,
}

impl SupervisorOptions {
    fn task(&self) -> Task {
        let mut task = Task::new(OPENING);
        if let Some(agent) = &self.agent {
            task = task.with_agent(agent);
        }
        if let Some(model) = &self.model {
            task = task.with_option("model", model.as_str());
        }
        task.with_option("orchestration_only", self.orchestration_only)
    }
}

/// Stored trees are found by this, so it must never change. A store may serve many workspaces.
fn prefix(scope: &str) -> String {
    format!("chat-{}-", &sha256(scope)[..8])
}

async fn highest_number(observer: &Observer, prefix: &str) -> Result<Option<u32>> {
    let mut highest: Option<u32> = None;
    let mut cursor: Option<String> = None;
    loop {
        let page = observer.list(cursor.as_deref(), PAGE).await?;
        let ids = page.trees.iter().filter_map(|tree| tree.root.as_str().strip_prefix(prefix));
        highest = highest.max(ids.filter_map(|number| number.parse().ok()).max());
        cursor = page.next;
        if cursor.is_none() {
            return Ok(highest);
        }
    }
}

/// Keeps messages from a supervisor that nobody is listening to any more.
pub fn refuse_if_replaced(tree: &Snapshot) -> Result<()> {
    Replaced::check(tree).map_err(|Replaced { old, next }| Error::SupervisorReplaced { old, next })
}

impl Runtime {
    /// Readies a session for a conversation, as [`Runtime::continue_tree`] does, and ties it to its
    /// incarnation. That must be `incarnation`, if one is given.
    pub async fn join(&self, session: &Session, incarnation: Option<&str>) -> Result<Session> {
        let tree = session.snapshot().await?;
        refuse_if_replaced(&tree)?;
        let current = tree.incarnation();
        if let Some(asked) = incarnation.filter(|asked| *asked != current) {
            let session = session.id().clone();
            return Err(Error::OldIncarnation { session, asked: asked.to_owned(), current });
        }
        Ok(self.continue_tree(session.in_incarnation(&current)?).await?.session)
    }

    /// The workspace's default supervisor, which is made if there is none.
    pub async fn default_supervisor(&self, options: &SupervisorOptions) -> Result<Supervisor> {
        let prefix = prefix(&self.workspace.scope());
        let number = highest_number(&self.homing.observer(), &prefix).await?;
        let present = match number {
            Some(number) => self.present_supervisor(&format!("{prefix}{number}"), options).await?,
            None => None,
        };
        if let Some((session, tree)) = present.as_ref().filter(|_| !options.replace) {
            self.check_agrees(tree, options)?;
            return Ok(Supervisor { session: session.clone(), replaced: None });
        }

        // The options are checked first, so that a mistake in one replaces nothing.
        self.define_supervisor(options)?;
        let next = format!("{prefix}{}", number.unwrap_or(0).saturating_add(1));
        let mut replaced = None;
        if let Some((old, mut tree)) = present {
            if has_work(&mut tree).await? {
                return Err(Error::SupervisorBusy(old.id().clone()));
            }
            Replaced::record(&old, &next).await?;
            replaced = Some(old.id().clone());
        }
        let session = self.homing.start(&next, options.task()).await?;
        if session.is_new() {
            session.settled().await?;
        }
        Ok(Supervisor { session, replaced })
    }

    /// The supervisor with this id, unless a new one may simply follow it.
    async fn present_supervisor(
        &self,
        id: &str,
        options: &SupervisorOptions,
    ) -> Result<Option<(Session, Snapshot)>> {
        let session = self.homing.session(id)?;
        match session.snapshot().await {
            Ok(tree) if Replaced::check(&tree).is_err() => Ok(None),
            Ok(tree) => Ok(Some((session, tree))),
            // A damaged supervisor must not stand in the way of a new one.
            Err(error) if options.replace && !error.is_retryable() && !error.needs_upgrade() => {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn define_supervisor(&self, options: &SupervisorOptions) -> Result<Definition> {
        let definition = self.workspace.define_root(&options.task())?;
        match definition.kind {
            Kind::Command { .. } => Err(Error::CannotTalk(definition.name)),
            _ => Ok(definition),
        }
    }

    /// An option that cannot take effect is refused, never ignored.
    fn check_agrees(&self, tree: &Snapshot, options: &SupervisorOptions) -> Result<()> {
        let present: Definition = tree.assignment(tree.root().id)?.agent().definition()?;
        let wanted = || self.define_supervisor(options);
        let difference = if options.agent.is_some() && wanted()?.name != present.name {
            Difference::Agent(present.name)
        } else if options.model.is_some() && wanted()?.model != present.model {
            Difference::Model(present.model.unwrap_or_default())
        } else if options.orchestration_only && !present.orchestration_only {
            Difference::NotOrchestrationOnly
        } else {
            return Ok(());
        };
        Err(Error::SupervisorDiffers(difference))
    }
}
