//! The default supervisor: one to a workspace.
//!
//! Each incarnation is a tree of its own, named `chat-WORKSPACE-NUMBER`, so replacing one deletes
//! nothing. The highest number is the current one, unless it is marked as replaced.

use homing::{Observer, Runner, Session, Snapshot};
use homing_agent::definitions::{Definition, Kind};
use homing_domain::sha256;
use homing_runtime::REPLACED_BY;

use super::Chat;
use crate::cli::app::App;
use crate::cli::{Failure, Global, note};

const PAGE: usize = 10_000;

/// Stored trees are found by this, so it must never change. A store may serve many workspaces.
fn prefix(scope: &str) -> String {
    format!("chat-{}-", &sha256(scope)[..8])
}

async fn highest(observer: &Observer, prefix: &str) -> homing::Result<Option<u32>> {
    let (mut highest, mut cursor) = (None::<u32>, None::<String>);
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

fn replaced_by(snapshot: &Snapshot) -> homing::Result<Option<String>> {
    snapshot.assignment(snapshot.root().id)?.label(REPLACED_BY)
}

/// Keeps messages from a supervisor that nobody is listening to any more.
pub(crate) fn refuse_if_replaced(global: &Global, snapshot: &Snapshot) -> Result<(), Failure> {
    let (Some(next), old) = (replaced_by(snapshot)?, snapshot.root().id) else { return Ok(()) };
    Err(Failure::usage(format!(
        "the supervisor `{old}` was replaced by `{next}`; talk to that with `{}`, or read the old one with `{}`",
        global.command_line("chat"),
        global.command_line(&format!("show {old}")),
    )))
}

impl Chat {
    /// The session to talk to, tied to its incarnation.
    pub(super) async fn find(&self, global: &Global, app: &App) -> Result<Session, Failure> {
        let session = match &self.session {
            Some(id) => app.homing.session(id)?,
            None => self.default_supervisor(global, app).await?,
        };
        let snapshot = session.snapshot().await?;
        refuse_if_replaced(global, &snapshot)?;
        let incarnation = snapshot.incarnation();
        if let Some(asked) = self.incarnation.as_ref().filter(|asked| **asked != incarnation) {
            let id = session.id();
            return Err(Failure::usage(format!(
                "the incarnation {asked:?} is not current: `{id}` is {incarnation}"
            )));
        }
        Ok(session.in_incarnation(&incarnation)?)
    }

    async fn default_supervisor(&self, global: &Global, app: &App) -> Result<Session, Failure> {
        let prefix = prefix(&app.parts.scope());
        let number = highest(&app.homing.observer(), &prefix).await?;
        let next = format!("{prefix}{}", number.unwrap_or(0).saturating_add(1));
        let mut current = None;
        if let Some(number) = number {
            let session = app.homing.session(format!("{prefix}{number}"))?;
            match session.snapshot().await {
                Ok(tree) if replaced_by(&tree)?.is_none() => current = Some((session, tree)),
                // A damaged supervisor must not stand in the way of a new one.
                Err(error) if !self.new || error.is_retryable() => return Err(error.into()),
                _ => {}
            }
        }
        match current {
            Some((session, tree)) if !self.new => {
                return self.check_flags(global, app, &tree).map(|()| session);
            }
            // The flags are checked first, so that a mistake in one replaces nothing.
            current => {
                self.wanted(app)?;
                if let Some((session, tree)) = current {
                    retire(global, &session, tree, &next).await?;
                }
            }
        }
        let session = app.homing.start(&next, self.task()).await?;
        if session.is_new() {
            session.settled().await?;
        }
        Ok(session)
    }

    fn wanted(&self, app: &App) -> Result<Definition, Failure> {
        let agent = app.parts.runner.define(&self.task(), None).map_err(Failure::usage)?;
        let definition: Definition = agent.definition()?;
        if matches!(definition.kind, Kind::Command { .. }) {
            let name = definition.name;
            return Err(Failure::usage(format!(
                "`{name}` is a command and cannot talk; choose another agent"
            )));
        }
        Ok(definition)
    }

    /// A flag that cannot take effect is refused, never ignored.
    fn check_flags(&self, global: &Global, app: &App, tree: &Snapshot) -> Result<(), Failure> {
        let is: Definition = tree.assignment(tree.root().id)?.agent().definition()?;
        let differs = if self.agent.is_some() && self.wanted(app)?.name != is.name {
            format!("is the agent `{}`", is.name)
        } else if self.model.is_some() && self.wanted(app)?.model != is.model {
            format!("uses the model `{}`", is.model.unwrap_or_default())
        } else if self.orchestration_only && !is.orchestration_only {
            "is not orchestration-only".to_owned()
        } else {
            return Ok(());
        };
        let new = global.command_line("chat --new");
        Err(Failure::usage(format!(
            "this workspace's supervisor {differs}; leave the flag out, or give it to `{new}`"
        )))
    }
}

async fn retire(
    global: &Global,
    session: &Session,
    mut tree: Snapshot,
    next: &str,
) -> Result<(), Failure> {
    let id = session.id();
    let command = |verb: &str| global.command_line(&format!("{verb} {id}"));
    if !tree.root().status.is_finished() || tree.has_mail().await? {
        return Err(Failure::usage(format!(
            "the supervisor `{id}` has unfinished work; see it through with `{}`, or stop it with `{}`",
            global.command_line("chat"),
            command("cancel"),
        )));
    }
    session.set_label(REPLACED_BY, next).await?;
    note(format_args!("The old conversation is kept: `{}`.", command("show")));
    Ok(())
}
