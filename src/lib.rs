//! A runtime for parent and child agents with a persistent inbox.
//!
//! A parent starts children in the background and goes on working. Each child's outcome comes home
//! as an [`Envelope`] exactly once, whatever crashes in between. Bring your own message type and
//! model client by implementing [`Runner`], then open a [`Homing`] on a folder.
//!
//! The feature `agent` adds Homing's own loop, with your functions as its tools, and `http` adds a
//! server for any runner. Each is a module of that name.
//!
//! The README has a whole program, and `docs/reference/library.md` a guide.

#[cfg(feature = "agent")]
pub mod agent;
#[cfg(feature = "http")]
pub mod http;

pub use async_trait::async_trait;
pub use homing_runtime::{
    Action, Activity, Agent, Assignment, Budget, Builder, Call, Cause, Cleanup, Decision, Effect,
    Entry, Envelope, EnvelopeKind, Error, ErrorKind, EventView, Events, Homing, Inbox, InboxItem,
    InvalidId, Limits, ListedTree, Observer, Outcome, Page, Progress, ProgressFeed, Receipt,
    Reporter, RequestKind, RequestView, Result, Review, Run, RunError, Runner, Session, SessionId,
    SessionView, SleepView, Snapshot, Status, Step, Sweep, Task, Timer, TimerView, Timestamp,
    TreeLimits, Until, Usage, Verdict, Wait,
};
pub use homing_storage::{FileStore, MemoryStore, SessionStore, StoreError};
#[cfg(feature = "postgres")]
pub use homing_storage::{PostgresOptions, PostgresStore};

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/library.md")]
struct LibraryGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/reference/library-tools.md")]
struct ToolsGuide;

#[cfg(all(doctest, feature = "agent"))]
#[doc = include_str!("../docs/reference/library-agent.md")]
struct AgentGuide;

// Its sample needs tokio's signals, which `server` brings.
#[cfg(all(doctest, feature = "server"))]
#[doc = include_str!("../docs/reference/library-http.md")]
struct HttpGuide;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
