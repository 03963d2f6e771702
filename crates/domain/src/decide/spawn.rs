//! Beginning a tree, and adding children to it.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{check_format, check_text};
use crate::hash::digest;
use crate::refusal::refuse;
use crate::{Content, Decider, Event, Json, Key, NewSession, Refusal, RunId, TreeLimits, slug};

/// What a new tree is given besides its root.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// A fresh id.
    pub incarnation: Uuid,
    /// Whose work it is.
    pub scope: String,
    /// Its first labels.
    pub labels: BTreeMap<String, Json>,
    /// The limits to store with it.
    pub limits: TreeLimits,
    /// A message that the root finds behind its task, at its first safe point.
    pub message: Option<String>,
}

impl Origin {
    /// Refuses what no tree would accept.
    pub fn check(&self) -> Result<(), Refusal> {
        self.message.as_deref().map_or(Ok(()), |text| check_text("message", text))?;
        self.limits.check()
    }
}

impl NewSession {
    /// Refuses a task that no tree would accept.
    pub fn check(&self) -> Result<(), Refusal> {
        self.agent.format.map_or(Ok(()), check_format)?;
        check_text("task", &self.task)
    }
}

impl Decider<'_> {
    /// Creates the tree and says so, or does nothing if it already exists for the same work.
    pub fn create(&mut self, origin: Origin, root: NewSession) -> Result<bool, Refusal> {
        root.check()?;
        origin.check()?;
        let Origin { incarnation, scope, labels, limits, message } = origin;
        if self.tree.root().is_some() {
            return self.tree.check_same_work(&scope, &root).map(|()| false);
        }
        let digest = digest(&[&root.agent.name, &root.task]);
        self.emit(Event::Created { incarnation, scope, digest });
        self.set_limits(limits);
        self.set_labels(labels);
        let root = self.add_session(None, self.tree.id.to_string(), root);
        if let Some(message) = message {
            self.deliver(root, Content::User(message));
        }
        Ok(true)
    }

    /// Adds a child, with its task in its inbox.
    pub fn spawn(&mut self, run: RunId, child: NewSession) -> Result<Key, Refusal> {
        let parent = self.current(run)?;
        child.check()?;
        let depth = self.limits.max_depth;
        let sessions = self.limits.max_sessions;
        if self.tree[parent].id.depth() >= depth as usize {
            refuse!(
                Limit,
                "no child can be started at this depth (max_depth is {depth}); do the work yourself"
            );
        }
        if self.tree.counted >= sessions {
            refuse!(
                Limit,
                "the tree has used its {sessions} sessions (max_sessions); do the work yourself or message an existing child"
            );
        }
        let name = self.choose_name(parent, &child)?;
        Ok(self.add_session(Some(parent), name, child))
    }

    fn choose_name(&self, parent: Key, child: &NewSession) -> Result<String, Refusal> {
        let Some(label) = child.name.as_deref().map(str::trim).filter(|l| !l.is_empty()) else {
            return Ok(self.numbered_name(parent, &child.agent.name));
        };
        let name = slug(label);
        if name == "parent" {
            refuse!(Invalid, "`parent` is how a child addresses its parent; choose another name");
        }
        if self.has_child(parent, &name) {
            refuse!(
                Conflict,
                "there is already a child named `{name}`; choose another name, or send that one a message"
            );
        }
        Ok(name)
    }

    pub(super) fn numbered_name(&self, parent: Key, agent: &str) -> String {
        let mut stem = slug(agent);
        stem.truncate(50);
        let mut number = self.tree[parent].children.len();
        loop {
            number += 1;
            let name = format!("{stem}-{number}");
            if !self.has_child(parent, &name) {
                return name;
            }
        }
    }

    fn has_child(&self, parent: Key, name: &str) -> bool {
        self.tree[parent].id.child(name).is_ok_and(|id| self.tree.keys.contains_key(&id))
    }

    pub(super) fn add_session(
        &mut self,
        parent: Option<Key>,
        name: String,
        new: NewSession,
    ) -> Key {
        // Siblings mostly share one definition, so the search starts from the latest.
        let known = self.tree.agents.iter().rev().take(64).position(|agent| **agent == new.agent);
        if known.is_none() {
            self.emit(Event::Defined(new.agent));
        }
        let agent = (self.tree.agents.len() - 1 - known.unwrap_or(0)) as u32;
        let session = Key(self.tree.sessions.len() as u32);
        let label =
            new.title.or(new.name).filter(|label| *label != name && !label.trim().is_empty());
        let label = label.map(|label| label.chars().take(200).collect());
        self.emit(Event::Spawned { session, parent, name, label, agent });
        self.deliver(session, Content::Task(new.task));
        if parent.is_none() || self.tree[session].agent.external {
            self.set_deadline(session);
        }
        session
    }
}

impl crate::Tree {
    /// Refuses a request for this tree's id unless it asks for the work that the tree was made for.
    pub fn check_same_work(&self, scope: &str, root: &NewSession) -> Result<(), Refusal> {
        let id = &self.id;
        if self.scope != scope {
            refuse!(Conflict, "the id `{id}` is in use for {}; choose another id", self.scope);
        }
        if self.digest != digest(&[&root.agent.name, &root.task]) {
            refuse!(
                Conflict,
                "the id `{id}` is in use for a different task or agent; choose another id"
            );
        }
        Ok(())
    }
}
