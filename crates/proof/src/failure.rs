//! Why a check did not pass.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use homing_domain::{SessionId, Status, TreeId};
use homing_runtime::upkeep::Problem;
use homing_storage::StoreError;

use crate::model::Scenario;

/// A broken promise, or trouble that kept a check from judging.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The model check reached a state that breaks a promise, or is stuck.
    #[error("{scenario}: {fault}, after {moves}")]
    BadState {
        /// What was being searched.
        scenario: Scenario,
        /// What is wrong.
        fault: String,
        /// The way there.
        moves: String,
    },
    /// The model's graph of states has a cycle.
    #[error("{0}: a successor loop lets the tree run for ever")]
    Loop(Scenario),
    /// A journal does not pass the audit.
    #[error("`{0}`: {1}")]
    Audit(TreeId, Box<Problem>),
    /// A caller was told that this tree is damaged, in these words.
    #[error("{0}")]
    Damaged(String),
    /// The store does not bear out what someone was told.
    #[error("lost from `{tree}`: {claim}")]
    Lost {
        /// The tree's id.
        tree: String,
        /// What they were told.
        claim: String,
    },
    /// The call with this id had its side effect twice.
    #[error("the side effect of call {0} was repeated")]
    RepeatedEffect(String),
    /// This resource is still open.
    #[error("{0} was never closed")]
    NeverClosed(String),
    /// A transcript holds a message twice.
    #[error("`{0}` got the message {1} twice")]
    RepeatedMessage(SessionId, String),
    /// A parent did not get each of a child's outcomes once.
    #[error("`{child}` had {count} outcomes, and its parent got {heard:?}")]
    WrongOutcomes {
        /// The child.
        child: SessionId,
        /// How many assignments it had.
        count: u32,
        /// Those whose outcomes are in its parent's transcript.
        heard: Vec<u32>,
    },
    /// Nothing would continue this tree.
    #[error("`{0}` is unfinished, and the store does not list it so")]
    Unlisted(SessionId),
    /// Trees did not finish once the faults had stopped.
    #[error("{trees:?} never finished: {sessions:?}")]
    Stuck {
        /// Their roots.
        trees: Vec<SessionId>,
        /// Their unfinished sessions, each with its reason.
        sessions: Vec<(SessionId, Status, Option<String>)>,
    },
    /// A worker went on scheduling after every tree had finished.
    #[error("a worker never became idle")]
    NeverIdle,
    /// The simulated clock stood still.
    #[error("the runtime calls the disk in a loop that never waits")]
    Spins,
    /// No simulated process could open the store.
    #[error("no process starts")]
    NoProcess,
    /// A real worker ended before it was killed.
    #[error("a worker ended by itself: {0}")]
    WorkerEnded(ExitStatus),
    /// The real workers stopped reporting.
    #[error("the workers hang")]
    Hang,
    /// A failure in the simulation of this seed.
    #[error("seed {0}: {1}")]
    InSeed(u64, Box<Failure>),
    /// A failure on a real store, which is kept in this folder.
    #[error("{1}; the store is in {folder}", folder = .0.display())]
    InStore(PathBuf, Box<Failure>),
    /// A call that should work once the faults have stopped.
    #[error(transparent)]
    Runtime(#[from] homing_runtime::Error),
    /// The same, of the store.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// An event lacks a field that the check reads.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The machine did not give the check a process, a folder or a runtime.
    #[error(transparent)]
    Io(#[from] io::Error),
}
