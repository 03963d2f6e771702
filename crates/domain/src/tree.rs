//! A root session and its descendants.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Index;
use std::sync::Arc;

use uuid::Uuid;

use crate::refusal::refuse;
use crate::tree_limits::Budget;
use crate::{
    Agenda, Agent, Decided, FIRST_FORMAT, Json, Key, Limits, Position, Refusal, RunId, Session,
    SessionId, Timestamp, TreeId, TreeLimits, Usage,
};

/// The unit of ownership and atomicity: the fold of one journal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tree {
    /// Its id.
    pub id: TreeId,
    /// Tells it from any other tree that had the same id.
    pub incarnation: Uuid,
    /// Whose work it is, such as a workspace.
    pub scope: String,
    /// When it began.
    pub created: Timestamp,
    /// Facts about the whole tree that the runtime does not read.
    pub labels: Arc<BTreeMap<String, Json>>,
    /// The limits that are stored with it.
    pub limits: TreeLimits,
    /// The version of the stored format that it needs.
    pub format: u32,
    /// The position of the next event.
    pub position: Position,
    /// Its sessions, by key. Empty until the first commit.
    pub sessions: Vec<Session>,
    /// What its owner has to do.
    pub agenda: Agenda,
    /// What it has spent since its counts restarted.
    pub spent: Usage,
    /// What it has spent in all.
    pub usage: Usage,
    /// Turns taken in all.
    pub turns: u64,
    /// Whether the root's outcome reached whoever asked for it, if they have said.
    pub delivered: Option<bool>,
    /// The results of commands, by id.
    pub decided: BTreeMap<String, Decided>,
    pub(crate) digest: String,
    pub(crate) agents: Vec<Arc<Agent>>,
    pub(crate) keys: BTreeMap<SessionId, Key>,
    /// Sessions that count toward `max_sessions`.
    pub(crate) counted: u32,
    pub(crate) requests: u64,
}

impl Index<Key> for Tree {
    type Output = Session;

    fn index(&self, key: Key) -> &Session {
        &self.sessions[key.0 as usize]
    }
}

impl Tree {
    /// A tree with no events.
    pub fn new(id: TreeId) -> Self {
        Self {
            id,
            incarnation: Uuid::nil(),
            scope: String::new(),
            created: Timestamp::default(),
            labels: Arc::default(),
            limits: TreeLimits::default(),
            format: FIRST_FORMAT,
            position: 0,
            sessions: Vec::new(),
            agenda: Agenda::default(),
            spent: Usage::default(),
            usage: Usage::default(),
            turns: 0,
            delivered: None,
            decided: BTreeMap::new(),
            digest: String::new(),
            agents: Vec::new(),
            keys: BTreeMap::new(),
            counted: 0,
            requests: 0,
        }
    }

    /// The root, once the tree has been created.
    pub fn root(&self) -> Option<&Session> {
        self.sessions.first()
    }

    /// Whether the root's outcome is published. Every descendant has then ended too.
    pub fn is_finished(&self) -> bool {
        self.root().is_some_and(|root| root.ending().is_some())
    }

    /// The session with this id.
    pub fn find(&self, id: &SessionId) -> Result<&Session, Refusal> {
        match self.keys.get(id) {
            Some(key) => Ok(&self[*key]),
            None => refuse!(NotFound, "there is no session `{id}`"),
        }
    }

    /// The child that `parent` knows by this name, label or id.
    pub fn child(&self, parent: Key, name: &str) -> Result<&Session, Refusal> {
        let parent = &self[parent];
        let short = name.strip_prefix(parent.id.as_str()).and_then(|n| n.strip_prefix('.'));
        let ids = [Some(name), short].into_iter().flatten();
        let mut ids = ids.filter_map(|name| parent.id.child(&crate::slug(name.trim())).ok());
        if let Some(key) = ids.find_map(|id| self.keys.get(&id)) {
            return Ok(&self[*key]);
        }
        let latest = parent.children.iter().rev().take(20).rev();
        let names: Vec<&str> = latest.map(|child| self[*child].id.name()).collect();
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        refuse!(NotFound, "there is no child named {name:?}; the latest children are: {known}")
    }

    /// The session and its descendants, each before its children.
    pub fn subtree(&self, top: Key) -> impl Iterator<Item = &Session> {
        let mut stack = vec![top];
        std::iter::from_fn(move || {
            let session = &self[stack.pop()?];
            stack.extend(session.children.iter().rev());
            Some(session)
        })
    }

    /// The session's parent, then that one's, up to the root.
    pub fn ancestors(&self, key: Key) -> impl Iterator<Item = &Session> {
        let parent = |session: &Session| session.parent.map(|parent| &self[parent]);
        std::iter::successors(parent(&self[key]), move |session| parent(session))
    }

    /// Whether this is its session's live run.
    pub fn is_live(&self, run: RunId) -> bool {
        let session = self.sessions.get(run.session.0 as usize);
        session.and_then(Session::run).is_some_and(|live| live.number == run.number)
    }

    /// Whether this run may still act: it is live and nothing is stopping it.
    pub fn is_current(&self, run: RunId) -> bool {
        self.is_live(run) && !self[run.session].is_stopping()
    }

    /// The limits in force for it, where the process would have `limits`.
    pub fn effective_limits(&self, limits: &Limits) -> Limits {
        Limits {
            max_tokens: self.limits.max_tokens.unwrap_or(limits.max_tokens),
            max_cost_usd: self.limits.max_cost_usd.or(limits.max_cost_usd),
            timeout: self.limits.timeout.or(limits.timeout),
            ..*limits
        }
    }

    /// The budget that its sessions last paused at, while any of them is still paused for one.
    pub fn spent_budget(&self) -> Option<Budget> {
        let paused = self.sessions.iter().filter(|session| session.spent_budget().is_some());
        paused.max_by_key(|session| session.changed)?.spent_budget()
    }
}
