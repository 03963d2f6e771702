//! Homing's sessions, inboxes, waits and activation rules, free of I/O.
//!
//! A [`Tree`] is the fold of its [`Event`]s. A [`Decider`] turns commands into new events. Time and
//! ids come from the caller, so the same input always gives the same events.

mod agenda;
mod agent;
mod apply;
mod audit;
mod command;
mod decide;
mod event;
mod format;
mod hash;
mod id;
mod inbox;
mod json;
mod limits;
mod outcome;
mod quotes;
mod refusal;
mod session;
mod text;
mod time;
mod tree;
mod tree_limits;
mod usage;
mod wait;

pub use agenda::{Agenda, QueueCursor, Reservation};
pub use agent::{Agent, NewSession};
pub use apply::Broken;
pub use audit::{Audit, Promise, Violation};
pub use command::{Command, Decided, Decision, Op, Receipt};
pub use decide::{ActivationRouter, Decider, DeriveLimits, Exit, Origin, Recipient, Waited};
pub use event::{Content, Event, RunEnd};
pub use format::{FIRST_FORMAT, LATEST_FORMAT, declared_format};
pub use hash::{hex, sha256};
pub use id::{InvalidId, Key, Position, RunId, SessionId, TreeId, slug};
pub use inbox::{EnvelopeKind, EnvelopeRef, Inbox, Pending};
pub use json::Json;
pub use limits::{Limits, MAX_TEXT};
pub use outcome::{Answer, Cause, Ending, Review, Status, Verdict};
pub use refusal::{Refusal, RefusalKind};
pub use session::{
    OpenCall, Pause, Request, RequestKind, Run, Session, State, Timer, TranscriptEntry, UnderReview,
};
pub use text::{ANSWER_STAND_IN, Stored, TextRef};
pub use time::Timestamp;
pub use tree::Tree;
pub use tree_limits::{Budget, TreeLimits};
pub use usage::Usage;
pub use wait::{Until, Wait};
