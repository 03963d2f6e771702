//! The actions of a runner whose code stays in memory between runs. None of it is promised.

use homing_domain::{Decider, Refusal, RunId, Timestamp, Until};

use crate::{Effect, Result};

/// An action of a script. See the method of the same name on [`Decider`].
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each is described on `Decider`")]
pub enum ScriptAction {
    /// Does nothing if an earlier action of the step was refused.
    Park {
        children: Vec<String>,
        until: Until,
        deadline: Option<Timestamp>,
    },
    /// Does nothing if an earlier action of the step was refused.
    AwaitReply,
    EndWait,
    Instruct {
        child: String,
        text: String,
    },
    Restart {
        child: String,
        task: String,
    },
    ReplyTo {
        child: String,
        text: Option<String>,
    },
}

impl ScriptAction {
    pub(crate) fn ends_run(&self) -> bool {
        matches!(self, Self::Park { .. } | Self::AwaitReply)
    }

    pub(crate) fn decide(self, decider: &mut Decider<'_>, run: RunId) -> Result<Effect, Refusal> {
        match self {
            Self::Park { children, until, deadline } => {
                decider.park(run, &children, until, deadline)?;
                Ok(Effect::Waiting { working: children.len() })
            }
            Self::AwaitReply => decider.await_reply(run).map(|()| Effect::Asked),
            Self::EndWait => decider.end_wait(run).map(|()| Effect::WaitOver),
            Self::Instruct { child, text } => {
                decider.instruct(run, &child, text).map(Effect::Assigned)
            }
            Self::Restart { child, task } => {
                decider.restart(run, &child, task).map(Effect::Assigned)
            }
            Self::ReplyTo { child, text } => {
                decider.reply_to(run, &child, text).map(|()| Effect::Sent)
            }
        }
    }
}
