//! What a run and its tree's owner say to each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use homing_domain::{
    Json, Key, NewSession, OpenCall, RequestKind, RunId, TreeLimits, Usage, Verdict,
};
use tokio::sync::oneshot;

use crate::journal::Loaded;
use crate::{Effect, Envelope, Outcome, Result, ScriptAction, SessionView, Timer, Wait};

/// What came of each action of a step, unless the step as a whole was refused.
pub(crate) type Effects = Result<Vec<Result<Effect>>>;

pub(crate) type StepReply = oneshot::Sender<(Effects, Update)>;

pub(crate) enum FromRun {
    Step(RunId, Vec<Change>, StepReply),
    Children(RunId, oneshot::Sender<Vec<SessionView>>),
    Outcome(RunId, String, oneshot::Sender<Result<Option<Outcome>>>),
    Pin(oneshot::Sender<()>),
    /// The envelopes at these places in the session's transcript.
    Envelopes(RunId, Vec<usize>, oneshot::Sender<Vec<Envelope>>),
    /// Answered once the run has mail to admit.
    Mail(RunId, oneshot::Sender<()>),
    /// A new [`Hold`](crate::Hold), which is lost when the sender is dropped.
    Hold(Key, oneshot::Sender<()>),
    /// Has the owner look at its holds, since one was dropped.
    HoldDropped,
    Wake(Key),
}

/// Makes a call's result of what its action did.
pub(crate) type Render = Box<dyn FnOnce(&Result<Effect>) -> Result<Json> + Send>;

/// One part of a step. See the method of the same name on [`Decider`](homing_domain::Decider).
pub(crate) enum Change {
    SafePoint,
    Reply(Json, Vec<String>),
    Spend(Usage),
    Act(Result<Act>, Option<(String, Render)>),
    ActAndAppend(Result<Act>, Render),
    AppendResult(Json),
    AdmitAll,
    StartCall(String),
    Result(String, Json),
    ResultWithAnswer(String, Json, String),
    Request(String, RequestKind, String, Json),
    Append(Json),
    Compact(Json, u32),
    RequireFormat(u32),
    Open(String),
    Detail(String, Json),
    Answer(String, Option<Verdict>),
    Review(String, NewSession, u32),
    Fail(String, Option<String>),
    OutOfTurns(Option<String>),
}

/// An action, with its child already defined.
pub(crate) enum Act {
    Spawn(NewSession),
    Wait(Wait),
    Send(String, String),
    Ask(String),
    Cancel(String),
    SetTimer(Timer),
    CancelTimer(String),
    Script(ScriptAction),
}

/// What has become durable since the run last heard from the owner.
pub(crate) struct Update {
    /// Whether `entries` replace the history rather than follow it.
    pub(crate) replace: bool,
    pub(crate) entries: Vec<Loaded>,
    pub(crate) calls: Vec<OpenCall>,
    pub(crate) labels: Arc<BTreeMap<String, Json>>,
    pub(crate) limits: TreeLimits,
    pub(crate) max_cost_usd: Option<f64>,
    pub(crate) turns: u32,
    pub(crate) turns_left: u32,
    pub(crate) awaits_children: bool,
    pub(crate) awaits_timers: bool,
    pub(crate) has_mail: bool,
    pub(crate) is_budget_spent: bool,
    pub(crate) retries: u32,
    pub(crate) tree_turn: u64,
    pub(crate) over: bool,
}
