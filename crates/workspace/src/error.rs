//! Why a call did not succeed, and who can do something about it.

use std::path::PathBuf;

use homing_domain::SessionId;
use homing_runtime::ErrorKind;
use homing_storage::StoreError;

use crate::{ConfigError, Difference, ListError};

/// The result of a call to a workspace.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call did not succeed. Where the next step depends on how the caller came in, the message
/// gives only the cause, and the fields hold what the caller needs to name that step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The config has a mistake, or needs trust.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The runtime refused or failed.
    #[error(transparent)]
    Runtime(#[from] homing_runtime::Error),
    /// The items of a list cannot be used.
    #[error(transparent)]
    List(#[from] ListError),

    /// [`Overrides::allow`](crate::Overrides::allow) holds something that is no rule.
    #[error("{0}")]
    Allow(String),
    /// The task names an agent, a model or an option that cannot be used.
    #[error("{0}")]
    Agent(String),
    /// The tools cannot work as they are configured.
    #[error(transparent)]
    ToolSetup(homing_tools::Error),
    /// Checkpoints or worktrees could not be read or changed.
    #[error(transparent)]
    Tools(#[from] homing_tools::Error),

    /// The store is named by a URL of an unknown kind.
    #[error("the store must be a folder or a postgres:// URL")]
    UnknownStore,
    /// The store is a database, and this build cannot reach one.
    #[error("this build has no PostgreSQL; install Homing with its `postgres` feature")]
    NoPostgres,
    /// What was named as the store is none, or refuses this user.
    #[error(transparent)]
    StoreSetup(StoreError),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),

    /// The caller named a session that the store does not have.
    #[error(transparent)]
    NoSession(homing_runtime::Error),
    /// The caller's name for a session is no id, and fits no item or label.
    #[error("there is no session or item {0:?}")]
    NoMatch(String),
    /// The caller's name for a session fits several.
    #[error("{name:?} could be {}; give more of the name", first_few(found))]
    Ambiguous {
        /// The name.
        name: String,
        /// The sessions.
        found: Vec<SessionId>,
    },
    /// The session's workspace is on another machine, or it has none.
    #[error("`{session}` belongs to {scope:?}, which is no workspace on this machine")]
    ForeignSession {
        /// The session.
        session: SessionId,
        /// Its tree's scope.
        scope: String,
    },
    /// The caller named an earlier tree of the same id.
    #[error("the incarnation {asked:?} is not current: `{session}` is {current}")]
    OldIncarnation {
        /// The session.
        session: SessionId,
        /// What the caller named.
        asked: String,
        /// What it is now.
        current: String,
    },

    /// A list's children need worktrees, and the workspace cannot have any.
    #[error(
        "worktrees need a git repository with a commit, and {} is in none; commit first, or do without",
        .0.display()
    )]
    NoRepository(PathBuf),
    /// This unfinished list would later do some of the same items again.
    #[error("`{0}` is unfinished, with the same work for other items")]
    InterruptedList(SessionId),
    /// A list's id belongs to a tree with other work.
    #[error(transparent)]
    OtherWork(homing_runtime::Error),

    /// Only a list's items can be done afresh.
    #[error("`{0}` is not an item of a list")]
    NoItem(SessionId),
    /// This child has to end before its item can be done afresh.
    #[error("`{0}` has not ended")]
    ItemUnfinished(SessionId),
    /// No session from this one down has a worktree of its own.
    #[error(
        "there is nothing to merge: no session of `{0}` had a worktree, so any edits are in the workspace already"
    )]
    NoBranches(SessionId),
    /// A merge's check is a command that the caller may not run.
    #[error(
        "the check `{0}` is not allowed here; add a rule for it to `permissions.allow`, or use `homing merge`"
    )]
    CheckNotAllowed(String),
    /// No rule would allow calls like this one and no others.
    #[error("no rule fits this call of {0} alone, so it can only be approved once")]
    NoRule(String),

    /// Nobody listens to this supervisor any more.
    #[error("the supervisor `{old}` was replaced by `{next}`")]
    SupervisorReplaced {
        /// The supervisor that was named.
        old: SessionId,
        /// The one that took its place.
        next: String,
    },
    /// This supervisor cannot be replaced yet.
    #[error("the supervisor `{0}` has unfinished work")]
    SupervisorBusy(SessionId),
    /// The default supervisor is not what the caller asked for.
    #[error("this workspace's supervisor {0}")]
    SupervisorDiffers(Difference),
    /// This agent cannot be a supervisor.
    #[error("`{0}` is a command and cannot talk; choose another agent")]
    CannotTalk(String),

    /// The note of which jobs are watched cannot be kept.
    #[error("cannot use {}: {source}", folder.display())]
    Watch {
        /// Where it is kept.
        folder: PathBuf,
        /// What went wrong.
        source: std::io::Error,
    },

    /// A rewind named a turn after this one, which is the tree's last.
    #[error("the tree's last turn is {0}")]
    NoSuchTurn(u64),
    /// This unfinished session stands in the way of a rewind.
    #[error("nothing was rewound, because {0} may still write here")]
    MayStillWrite(SessionId),
}

fn first_few(sessions: &[SessionId]) -> String {
    const SHOWN: usize = 5;
    let mut names: Vec<String> = sessions.iter().take(SHOWN).map(|id| format!("`{id}`")).collect();
    names.extend((sessions.len() > SHOWN).then(|| format!("{} more", sessions.len() - SHOWN)));
    names.join(" or ")
}

/// Who can fix an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixedBy {
    /// The caller, by asking for something else.
    Caller,
    /// Whoever keeps the config, the trust and the store's address.
    ConfigOwner,
    /// Whoever looks after the machine and the store.
    Operator,
    /// Nobody needs to: the same call may succeed later.
    Waiting,
}

impl Error {
    /// Who can fix it.
    pub fn fixed_by(&self) -> FixedBy {
        match self {
            Self::Runtime(error) => FixedBy::of(error),
            Self::List(_)
            | Self::Allow(_)
            | Self::Agent(_)
            | Self::NoSession(_)
            | Self::ForeignSession { .. }
            | Self::OldIncarnation { .. }
            | Self::NoRepository(_)
            | Self::InterruptedList(_)
            | Self::OtherWork(_)
            | Self::SupervisorReplaced { .. }
            | Self::SupervisorBusy(_)
            | Self::SupervisorDiffers(_)
            | Self::CannotTalk(_)
            | Self::NoMatch(_)
            | Self::Ambiguous { .. }
            | Self::NoItem(_)
            | Self::ItemUnfinished(_)
            | Self::NoBranches(_)
            | Self::CheckNotAllowed(_)
            | Self::NoRule(_)
            | Self::Tools(homing_tools::Error::Merge(_))
            | Self::NoSuchTurn(_) => FixedBy::Caller,
            Self::Config(_)
            | Self::ToolSetup(_)
            | Self::UnknownStore
            | Self::NoPostgres
            | Self::StoreSetup(_) => FixedBy::ConfigOwner,
            Self::Store(error) if error.is_transient() => FixedBy::Waiting,
            Self::MayStillWrite(_) | Self::Tools(homing_tools::Error::Busy) => FixedBy::Waiting,
            Self::Store(_) | Self::Tools(_) | Self::Watch { .. } => FixedBy::Operator,
        }
    }

    /// For an error from looking up a session that the caller named.
    pub fn of_lookup(error: homing_runtime::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::NoSession(error),
            _ => Self::Runtime(error),
        }
    }
}

impl FixedBy {
    /// Who can fix an error of the runtime.
    pub fn of(error: &homing_runtime::Error) -> Self {
        match error.kind() {
            ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::Conflict => Self::Caller,
            _ if error.is_retryable() => Self::Waiting,
            _ => Self::Operator,
        }
    }
}
