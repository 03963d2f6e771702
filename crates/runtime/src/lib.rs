//! Homing's tree owners, scheduler and library face.
//!
//! One task owns a tree. It takes every command that is waiting, has the domain decide them,
//! commits the events with one sync, and only then replies and starts effects.

mod action;
mod agent;
mod any_runner;
mod assignment;
mod builder;
mod changes;
mod clock;
mod dispatch;
mod effect;
mod envelope;
mod error;
#[cfg(feature = "external-tools")]
mod external_tools;
pub mod feed;
mod higher_cap;
#[doc(hidden)]
pub mod hints;
mod homing;
mod inspect;
mod jobs;
mod journal;
mod keeper;
mod labels;
mod limits;
mod mail;
mod missing_code;
mod observe;
mod outcome;
mod owner;
mod park;
mod progress;
mod replaced;
mod request;
mod routing;
mod run;
mod run_error;
mod run_messages;
mod run_queue;
mod runner;
mod scheduler;
mod script_action;
mod session;
mod shared;
mod signals;
mod slots;
mod step;
mod task;
mod trace_parent;
#[doc(hidden)]
pub mod upkeep;
mod yielding;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use action::{Action, Timer, Wait};
pub use agent::Agent;
pub use assignment::{Assignment, Cleanup, Sweep};
pub use builder::Builder;
pub use effect::Effect;
pub use envelope::Envelope;
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "external-tools")]
pub use external_tools::ExternalTool;
pub use higher_cap::HigherCap;
pub use homing::Homing;
pub use homing_domain::{
    Budget, Cause, Decision, EnvelopeKind, InvalidId, Limits, Receipt, RequestKind, Review,
    SessionId, Status, Timestamp, TreeLimits, Until, Usage, Verdict,
};
pub use jobs::{
    Collected, Job, JobConfig, JobLimits, JobPage, JobSummary, Jobs, Overview, ResumeOptions,
    WaitingCalls,
};
#[doc(hidden)]
pub use labels::Labels;
pub use observe::{
    Entry, EventView, Events, Inbox, InboxItem, ListedTree, Observer, Page, ParkedCall,
    RequestView, SessionView, SleepView, Snapshot, TimerView, TreeView,
};
pub use outcome::Outcome;
#[doc(hidden)]
pub use park::Hold;
pub use progress::{Activity, Progress, ProgressFeed, Reporter};
pub use replaced::Replaced;
pub use run::{Call, Run};
pub use run_error::RunError;
pub use runner::Runner;
#[doc(hidden)]
pub use script_action::ScriptAction;
pub use session::Session;
pub use step::Step;
pub use task::Task;
pub use trace_parent::TraceParent;

/// Locks despite poison: no user code runs under these locks, and each change leaves the maps usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
