//! A handle on one session, whichever process owns its tree.

mod post;
mod reach;
mod report;

use homing_domain::{Command, Decision, Json, Op, Receipt, SessionId, TreeId, TreeLimits};
use serde_json::Value;
use uuid::Uuid;

pub(crate) use self::report::Report;
use crate::request::{Reach, Request};
use crate::{Error, ErrorKind, Homing, Outcome, Result, Snapshot};

/// A handle on one session. Every command returns once it is durable, whichever process owns the
/// tree, and also if none does.
#[derive(Clone, Debug)]
pub struct Session {
    homing: Homing,
    id: SessionId,
    incarnation: Option<Uuid>,
    key: Option<String>,
    by: Option<String>,
    new: bool,
}

impl Session {
    pub(crate) fn new(homing: Homing, id: SessionId, incarnation: Option<Uuid>, new: bool) -> Self {
        Self { homing, id, incarnation, key: None, by: None, new }
    }

    /// The session's id.
    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// Whether the call that returned this handle created the tree, rather than found it.
    pub fn is_new(&self) -> bool {
        self.new
    }

    /// The incarnation that this handle is tied to. One from [`Homing::start`] always is, and is
    /// refused once its tree has been deleted, even if another has taken the id.
    pub fn incarnation(&self) -> Option<String> {
        self.incarnation.map(|incarnation| incarnation.to_string())
    }

    /// Ties the handle to an incarnation that was noted earlier.
    pub fn in_incarnation(&self, incarnation: &str) -> Result<Self> {
        let invalid =
            |_| Error::new(ErrorKind::Invalid, format!("{incarnation:?} is not an incarnation id"));
        Ok(Self { incarnation: Some(incarnation.parse().map_err(invalid)?), ..self.clone() })
    }

    /// A handle for one command that is safe to repeat: with the same key, it returns its first
    /// result, even after a restart. The same key with another command is refused.
    #[must_use]
    pub fn with_key(&self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self.clone() }
    }

    /// A handle whose decisions, claims and cancels are recorded as made by this caller.
    #[must_use]
    #[doc(hidden)]
    pub fn by(&self, caller: impl Into<String>) -> Self {
        Self { by: Some(caller.into()), ..self.clone() }
    }

    /// Delivers a user's message. A finished session starts a new assignment for it.
    pub async fn send(&self, text: impl Into<String>) -> Result<Receipt> {
        self.command(Op::Send(text.into())).await
    }

    /// Cancels the session and its descendants, and returns when all of them have stopped.
    pub async fn cancel(&self) -> Result<()> {
        self.request_cancel("it was cancelled").await?;
        self.reach(Reach::Stopped).await.map(drop)
    }

    /// Records a cancel with this reason, and returns without waiting for anything to stop.
    pub async fn request_cancel(&self, reason: impl Into<String>) -> Result<()> {
        self.command(Op::Cancel(reason.into())).await.map(drop)
    }

    /// Lifts the pauses of this session and its descendants, except those that wait for a decision.
    pub async fn resume(&self) -> Result<()> {
        self.command(Op::Resume { retry_failed: false }).await.map(drop)
    }

    /// Resumes, and also gives each failed session a new assignment in which to try again.
    ///
    /// It is refused if nothing can go on: what failed is under an ancestor that did not complete,
    /// or this session was cancelled or timed out.
    pub async fn retry_failed(&self) -> Result<()> {
        self.command(Op::Resume { retry_failed: true }).await.map(drop)
    }

    /// Decides a parked call of this session or a descendant. The request's number may be left out
    /// where there is only one.
    pub async fn decide(&self, request: Option<u64>, decision: Decision) -> Result<()> {
        self.command(Op::Decide { request, decision }).await.map(drop)
    }

    /// Records that the work of a call which waits for its result is about to begin. Only the first
    /// claim succeeds, so after a crash a refusal means that the call may have taken effect.
    pub async fn claim(&self, request: Option<u64>) -> Result<()> {
        self.command(Op::Claim { request }).await.map(drop)
    }

    /// Reports the output, or the failure, of an [external](crate::Task::external) child of this
    /// session. Its first assignment is 1. Reporting the same again returns the first receipt.
    pub async fn complete(
        &self,
        child: impl AsRef<str>,
        assignment: u32,
        result: Result<String, String>,
    ) -> Result<Receipt> {
        let child = child.as_ref();
        let child = if child.contains('.') {
            child.parse()
        } else {
            format!("{}.{child}", self.id).parse()
        }?;
        self.command(Op::Complete { child, assignment, result }).await
    }

    /// Sets a label of the session's tree, or removes it with `null`. Runs see it from their next commit.
    pub async fn set_label(&self, name: impl Into<String>, value: impl Into<Value>) -> Result<()> {
        self.command(Op::Label(name.into(), Json::from(&value.into()))).await.map(drop)
    }

    /// Keeps releases that do not read this format away from the session's tree. Call it before
    /// setting a label that they would misread.
    #[doc(hidden)]
    pub async fn require_format(&self, format: u32) -> Result<()> {
        if format <= homing_domain::FIRST_FORMAT {
            return Ok(());
        }
        self.command(Op::RequireFormat(format)).await.map(drop)
    }

    /// Stores the limits that are set in `limits` with the session's tree, and leaves its others.
    ///
    /// A timeout gives an unfinished root that long from now, and each later assignment that long
    /// from its start. A tree that has paused at a limit also needs [`Session::resume`].
    pub async fn set_limits(&self, limits: TreeLimits) -> Result<()> {
        // Mail with this command would turn an older owner away, and for nothing.
        if limits.is_empty() {
            return self.snapshot().await.map(drop);
        }
        self.command(Op::SetLimits(limits)).await.map(drop)
    }

    /// Records whether the root's outcome reached whoever asked for it. It is refused, as
    /// retryable, until there is an outcome.
    pub async fn acknowledge(&self, delivered: bool) -> Result<()> {
        self.command(Op::Acknowledge(delivered)).await.map(drop)
    }

    /// Waits for the outcome, through pauses and through trouble with the store.
    ///
    /// It follows another process that owns the tree, and takes over when that one goes. Dropping
    /// the future cancels nothing.
    pub async fn outcome(&self) -> Result<Outcome> {
        self.reach(Reach::Finished).await?.outcome.ok_or_else(|| Error::no_session(&self.id))
    }

    /// Waits as [`Session::outcome`] does, but gives `None` if the tree is paused and nothing in it
    /// can go on without a person.
    pub async fn settled(&self) -> Result<Option<Outcome>> {
        Ok(self.reach(Reach::Settled).await?.outcome)
    }

    /// Reads the session's tree as it is now.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let snapshot = self.homing.observer().snapshot(&self.id).await?;
        if self.incarnation.is_some_and(|known| known != snapshot.tree.incarnation) {
            return Err(Error::replaced(self.id.root()));
        }
        Ok(snapshot)
    }

    async fn command(&self, op: Op) -> Result<Receipt> {
        let (id, incarnation) = (self.key.clone(), self.incarnation);
        let command =
            Command { id, incarnation, session: self.id.clone(), op, by: self.by.clone() };
        command.check()?;
        match self
            .homing
            .ask(&TreeId::of(&self.id), |reply| Request::Command(command.clone(), reply))
            .await?
        {
            Some(receipt) => Ok(receipt),
            None => self.post(command).await,
        }
    }
}
