//! What a script's history holds besides its mail. This is a stored format.

use homing_runtime::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Block, Message, ToolCall, ToolResult};
use crate::runner::clip::clip;
use crate::runner::hosted::Raised;

/// How much of a value a transcript shows.
const MAX_SHOWN: usize = 16 << 10;

/// The index of an entry in the session's history, which is never compacted.
pub(super) type Place = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::runner) enum Kind {
    Step,
    Spawn,
    Wait,
    Send,
    Cancel,
    Receive,
    Ask,
    Approval,
    Sleep,
    Timer,
}

/// What an operation is found by after a restart.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::runner) struct Key {
    pub(super) kind: Kind,
    /// The name that the script gave it, or else a digest of its arguments.
    pub(super) name: String,
    /// If it has no name, its number among those with these arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) nth: Option<u32>,
}

/// One thing that a script does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::runner) struct Operation {
    #[serde(flatten)]
    pub(super) key: Key,
    /// A digest of its arguments.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) input: String,
}

/// The error that a step's function raised.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::runner) struct StepError {
    /// The name of its type.
    kind: String,
    message: String,
    traceback: String,
}

/// An approval that was requested. It is an open call until a person decides.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::runner) struct Approval {
    pub(super) op: Operation,
    pub(super) call: String,
    /// As JSON.
    pub(super) details: String,
}

/// One entry of a script's history. A `text` is only for people, and may be cut.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::runner) enum Note {
    /// A step with side effects is about to run.
    Started {
        op: Operation,
    },
    Returned {
        op: Operation,
        json: String,
    },
    Raised {
        op: Operation,
        error: StepError,
    },
    /// A sleep or a timeout ends then.
    Timer {
        op: Operation,
        until: Timestamp,
    },
    /// `child` is the name of the child's session.
    Spawned {
        op: Operation,
        agent: String,
        child: String,
    },
    /// The script was retried, and this assignment of the child has the task.
    Restarted {
        child: String,
        assignment: u32,
    },
    /// With no child, it went to the parent.
    Sent {
        op: Operation,
        child: Option<String>,
        assignment: Option<u32>,
        text: String,
    },
    Cancelled {
        op: Operation,
        child: String,
    },
    TimerSet {
        op: Operation,
        note: String,
    },
    TimerCancelled {
        op: Operation,
        timer: String,
    },
    Refused {
        op: Operation,
        kind: String,
        message: String,
    },
    Waited {
        op: Operation,
        outcomes: Vec<Place>,
    },
    /// With no mail, it timed out.
    Received {
        op: Operation,
        mail: Option<Place>,
    },
    /// The script gave a `receive` up before its mail reached it.
    PutBack {
        op: Operation,
        mail: Place,
    },
    Asked {
        op: Operation,
        text: String,
    },
    /// A child's question was answered, or declined.
    Replied {
        child: String,
        question: Place,
        text: Option<String>,
    },
    Requested {
        approvals: Vec<Approval>,
    },
    /// A denial has a reason.
    Decided {
        op: Operation,
        call: String,
        denied: Option<String>,
    },
    /// A message is the next task, and all names are free again.
    Began {
        assignment: u32,
        task: Place,
    },
    /// The task gets another try, which `mail` asked for unless it was resumed.
    Retried {
        assignment: u32,
        mail: Option<Place>,
    },
    /// The function returned this.
    Ended {
        output: String,
    },
    /// The task does not fit the function.
    Rejected {
        cause: String,
    },
}

impl Kind {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Step => "step",
            Self::Spawn => "spawn",
            Self::Wait => "wait",
            Self::Send => "send",
            Self::Cancel => "cancel",
            Self::Receive => "receive",
            Self::Ask => "ask",
            Self::Approval => "approval",
            Self::Sleep => "sleep",
            Self::Timer => "timer",
        }
    }
}

impl Key {
    pub(super) fn named(kind: Kind, name: String) -> Self {
        Self { kind, name, nth: None }
    }

    fn label(&self) -> String {
        match self.nth {
            None => self.name.clone(),
            Some(_) => "unnamed".to_owned(),
        }
    }
}

impl StepError {
    pub(super) fn new(kind: String, raised: &Raised) -> Self {
        let message = clip(&raised.message, MAX_SHOWN);
        Self { kind, message, traceback: clip(&raised.traceback, MAX_SHOWN) }
    }
}

impl Note {
    /// How a transcript shows it.
    pub(in crate::runner) fn message(&self) -> Message {
        match self {
            Self::Started { op } => op.call("Started."),
            Self::Returned { op, json } => op.result(json, false),
            Self::Raised { op, error } => op.result(&error.traceback, true),
            Self::Timer { op, until } => op.call(&format!("Until {until}.")),
            Self::Spawned { op, agent, child } => op.call(&format!("`{agent}` as `{child}`.")),
            Self::Restarted { child, .. } => Message::User(format!("`{child}` has another try.")),
            Self::Sent { op, child, text, .. } => {
                op.call(&format!("To `{}`: {text}", child.as_deref().unwrap_or("parent")))
            }
            Self::Cancelled { op, child } => op.call(&format!("`{child}`.")),
            Self::TimerSet { op, note } => op.call(note),
            Self::TimerCancelled { op, timer } => op.call(&format!("The timer `{timer}`.")),
            Self::Refused { op, message, .. } => op.result(message, true),
            Self::Waited { op, outcomes } => {
                op.result(&format!("Outcomes: {}.", outcomes.len()), false)
            }
            Self::Received { op, mail: Some(_) } => op.result("The oldest unread message.", false),
            Self::Received { op, mail: None } => op.result("No message came in time.", false),
            Self::PutBack { op, .. } => op.result("Given up; its message is unread again.", false),
            Self::Asked { op, text } => op.call(text),
            Self::Replied { child, text: Some(text), .. } => {
                Message::User(format!("Replied to `{child}`: {text}"))
            }
            Self::Replied { child, .. } => Message::User(format!("`{child}` gets no reply.")),
            Self::Requested { approvals } => {
                Message::Assistant(approvals.iter().map(|it| it.op.block(&it.details)).collect())
            }
            Self::Decided { op, denied: None, .. } => op.result("Approved.", false),
            Self::Decided { op, denied: Some(why), .. } => {
                op.result(&format!("Denied. {why}"), true)
            }
            Self::Began { .. } => Message::User("The script starts on a new task.".to_owned()),
            Self::Retried { .. } => Message::User("The script has another try.".to_owned()),
            Self::Ended { output } => Message::Assistant(vec![Block::Text(output.clone())]),
            Self::Rejected { cause } => Message::User(cause.clone()),
        }
    }
}

impl Operation {
    fn block(&self, text: &str) -> Block {
        let name = self.key.kind.word().to_owned();
        Block::Call(ToolCall { id: self.key.label(), name, arguments: shown(text) })
    }

    fn call(&self, text: &str) -> Message {
        Message::Assistant(vec![self.block(text)])
    }

    fn result(&self, text: &str, is_error: bool) -> Message {
        let call = match self.key.nth {
            None => format!("{} {}", self.key.kind.word(), self.key.name),
            Some(_) => self.key.kind.word().to_owned(),
        };
        Message::Result(ToolResult { call, text: shown(text), is_error })
    }
}

/// As much of a text as a transcript shows.
pub(super) fn shown(text: &str) -> String {
    clip(text, MAX_SHOWN)
}
