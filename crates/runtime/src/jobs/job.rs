//! Where a job stands, as its caller is told.

use homing_domain::{Key, SessionId, Status, Timestamp, Usage};
use serde::{Deserialize, Serialize};

use super::JobLimits;
use crate::journal::Loader;
use crate::labels::{CONFIG_LABEL, JOB_LABEL};
use crate::session::Report;
use crate::{HigherCap, Outcome, ParkedCall, Result};

/// A root session and its tree.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Job {
    /// The root's id.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub id: SessionId,
    /// Tells the tree from any other that had the same id.
    pub incarnation: String,
    /// The root's agent.
    pub agent: String,
    /// Where the root stands.
    pub status: Status,
    /// Why it is queued, waiting, paused or finalizing, for people.
    pub reason: Option<String>,
    /// The answer. A list leaves it null.
    pub output: Option<String>,
    /// Why it did not complete.
    pub error: Option<String>,
    /// The current assignment, counted from 1. A message to a finished job starts the next.
    pub assignment: u32,
    /// Turns taken in the whole tree.
    pub turns: u64,
    /// Sessions in the whole tree.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub sessions: usize,
    /// How many of them are paused.
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub paused_sessions: u32,
    /// How many of them have failed or timed out.
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub failed_sessions: u32,
    /// What the whole tree has spent.
    pub usage: Usage,
    /// The limits that are stored with it.
    #[cfg_attr(feature = "openapi", schema(required = false))]
    pub limits: JobLimits,
    /// When the tree began.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub created: Timestamp,
    /// When the outcome was published.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<u64>))]
    pub finished: Option<Timestamp>,
    /// How long the current assignment took, or has taken so far.
    pub elapsed_ms: u64,
    /// Whether nothing can go on until someone decides a call or resumes a session.
    pub blocked: bool,
    /// If it is blocked, why its first paused session is paused, unless that is for `requests`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_reason: Option<String>,
    /// The calls that wait for a decision.
    pub requests: Vec<ParkedCall>,
    /// Whether the outcome reached its caller, if the caller has said.
    pub delivered: Option<bool>,
    /// If it has paused at a budget, a limit under which it would go on.
    #[serde(skip)]
    pub higher_cap: Option<HigherCap>,
    /// The config file that was named for it.
    #[serde(skip)]
    pub config_file: Option<String>,
    #[serde(skip)]
    pub(super) outcome: Option<Outcome>,
    #[serde(skip)]
    pub(super) scope: String,
    /// Whether it came in as a job, and not from the command line or the library.
    #[serde(skip)]
    pub(super) submitted: bool,
}

/// The part of [`CONFIG_LABEL`] that advice needs.
#[derive(Deserialize)]
struct NamedConfig {
    file: String,
}

impl Job {
    /// Describes a root as of `now`.
    pub(super) fn new(report: Report, now: Timestamp) -> Self {
        let Report { session, outcome, requests, tree } = report;
        let finished = outcome.is_some().then_some(session.changed);
        let config = tree.labels.get(CONFIG_LABEL).and_then(|it| it.parse::<NamedConfig>().ok());
        Self {
            id: session.id,
            incarnation: tree.incarnation.to_string(),
            agent: session.agent,
            status: session.status,
            reason: session.reason,
            output: outcome.as_ref().and_then(|outcome| outcome.output.clone()),
            error: outcome.as_ref().and_then(Outcome::error),
            assignment: session.assignment,
            turns: tree.turns,
            sessions: tree.sessions,
            paused_sessions: tree.paused,
            failed_sessions: tree.failed,
            usage: tree.usage,
            limits: tree.limits.into(),
            created: tree.created,
            finished,
            elapsed_ms: finished.unwrap_or(now).since(session.assigned).as_millis() as u64,
            blocked: tree.needs_person,
            blocked_reason: tree.pauses.into_iter().next().map(|cause| cause.reason),
            requests,
            delivered: tree.delivered,
            higher_cap: tree.higher_cap,
            config_file: config.map(|config| config.file),
            outcome,
            scope: tree.scope,
            submitted: tree.labels.contains_key(JOB_LABEL),
        }
    }

    /// Describes the root of a tree that has been read already.
    pub(super) async fn load(loader: Loader<'_>, now: Timestamp) -> Result<Self> {
        Ok(Self::new(Report::load(loader, Key::ROOT).await?, now))
    }

    /// Whether waiting longer is of no use: it has finished or is blocked.
    pub fn is_settled(&self) -> bool {
        self.finished.is_some() || self.blocked
    }
}
