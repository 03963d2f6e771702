//! Checking a tree from its bytes up to its promises, and cutting off what cannot be used.

use std::fmt;
use std::ops::Range;

use homing_domain::{Audit, Broken, Event, Position, SessionId, Status, Tree, TreeId, Violation};
use homing_storage::upkeep::{self, Loss};
use homing_storage::{Backend, Commit, FileStore, SessionStore, StoreError, Take};

use super::expire::{load, rest};
use crate::{Error, ErrorKind, Result, journal};

/// What [`verify`] found in one tree.
#[derive(Debug, Default)]
pub struct Report {
    /// The intact commits before any damage.
    pub commits: u64,
    /// The events in those.
    pub events: u64,
    /// The root's status, as far as the journal can be followed.
    pub status: Option<Status>,
    /// The bytes of a commit that a crash interrupted, which is no fault.
    pub torn: Option<Range<u64>>,
    /// What is wrong, earliest first.
    pub problems: Vec<Problem>,
}

/// Something wrong with a tree. It displays with the next step.
#[derive(Debug)]
pub enum Problem {
    /// Stored bytes are not what was committed, or are in a later release's format.
    Store(StoreError),
    /// An intact event that this release does not understand.
    Unknown(Position, String),
    /// An intact event that does not fit those before it, so that the tree cannot be loaded.
    Misfit(Broken),
    /// The history breaks a promise. The tree can still be used.
    Promise(SessionId, Violation),
    /// The tree is unfinished and not marked so, and nothing would continue it by itself.
    Unmarked,
    /// The path of mail that cannot be read.
    Mail(String),
}

impl Problem {
    fn is_newer(&self) -> bool {
        matches!(self, Self::Store(StoreError::Newer { .. }) | Self::Unknown(..))
    }

    /// A fixed word for programs to match.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Store(StoreError::Newer { .. }) | Self::Unknown(..) => "newer",
            Self::Store(_) | Self::Misfit(_) => "damaged",
            Self::Promise(..) => "promise",
            Self::Unmarked => "unmarked",
            Self::Mail(_) => "mail",
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Store(error) => error.fmt(f),
            Self::Unknown(at, cause) => {
                write!(
                    f,
                    "event {at} is intact but unknown to this release ({cause}); upgrade Homing"
                )
            }
            Self::Misfit(broken) => write!(f, "{broken}; run `homing store repair`"),
            Self::Promise(session, violation) => {
                write!(f, "in `{session}`, {violation}; please report this, with the journal")
            }
            Self::Unmarked => f.write_str(
                "it is unfinished but has no mark in active/; run `homing store repair`",
            ),
            Self::Mail(path) => {
                write!(f, "{path} is not readable mail; the tree's next owner sets it aside")
            }
        }
    }
}

/// What [`repair`] did.
#[derive(Debug, PartialEq, Eq)]
pub enum Repair {
    /// There is no such tree.
    Missing,
    /// The tree has an owner, and was left alone.
    Busy,
    /// There was nothing to repair.
    Unchanged,
    /// The tree was marked as unfinished again.
    Marked,
    /// The journal was cut back. If nothing was kept, the tree is gone.
    Cut(Loss),
}

impl From<upkeep::Repair> for Repair {
    fn from(repair: upkeep::Repair) -> Self {
        match repair {
            upkeep::Repair::Missing => Self::Missing,
            upkeep::Repair::Busy => Self::Busy,
            upkeep::Repair::Unchanged => Self::Unchanged,
            upkeep::Repair::Cut(loss) => Self::Cut(loss),
        }
    }
}

/// Replays a journal through the fold and the audit.
struct Replay {
    tree: Tree,
    commits: u64,
    /// Gone after the first violation, since all that follows would only echo it.
    audit: Option<Audit>,
    problems: Vec<Problem>,
}

impl Replay {
    async fn of(store: &impl SessionStore, id: &TreeId) -> Result<Self> {
        let tree = Tree::new(id.clone());
        let audit = Some(Audit::default());
        let mut replay = Self { tree, commits: 0, audit, problems: Vec::new() };
        let stopped = match replay.read(store).await {
            Err(error) if error.is_transient() => return Err(error.into()),
            Err(error) => Some(Problem::Store(error)),
            Ok(stopped) => stopped,
        };
        replay.problems.extend(stopped);
        Ok(replay)
    }

    async fn read(&mut self, store: &impl SessionStore) -> Result<Option<Problem>, StoreError> {
        let Some(mut reader) = store.backend().read(&self.tree.id).await? else { return Ok(None) };
        while let Some(commits) = reader.next().await?.filter(|commits| !commits.is_empty()) {
            if let Err(problem) = commits.iter().try_for_each(|commit| self.commit(commit)) {
                return Ok(Some(problem));
            }
        }
        Ok(None)
    }

    fn commit(&mut self, commit: &Commit) -> Result<(), Problem> {
        let mut events = Vec::with_capacity(commit.events.len());
        for line in &commit.events {
            journal::check_format(&self.tree, line).map_err(Problem::Store)?;
            let unknown = |e: serde_json::Error| {
                // An unknown kind of event is followed by a list of all the known ones.
                let cause = e.to_string().split(", expected").next().unwrap_or_default().to_owned();
                Problem::Unknown(self.tree.position, cause)
            };
            let event: Event = serde_json::from_slice(line).map_err(unknown)?;
            self.tree.apply(commit.at, &event).map_err(Problem::Misfit)?;
            events.push(event);
        }
        if let Some(Err(violation)) = self.audit.as_mut().map(|audit| audit.commit(&events)) {
            let session = self.tree.sessions.get(violation.session.0 as usize);
            let id = session.map_or_else(|| self.tree.id.root(), |session| session.id.clone());
            self.problems.push(Problem::Promise(id, violation));
            self.audit = None;
        }
        self.commits += 1;
        Ok(())
    }
}

/// Checks the events and promises of a tree in any store. `None` if there is no such tree.
pub async fn verify_events(store: &impl SessionStore, tree: &TreeId) -> Result<Option<Report>> {
    let Replay { tree, commits, problems, .. } = Replay::of(store, tree).await?;
    let events = tree.position;
    let status = tree.root().map(|root| root.status());
    let exists = events > 0 || !problems.is_empty();
    Ok(exists.then_some(Report { commits, events, status, torn: None, problems }))
}

/// Checks a tree's checksums, events, promises and mail, with no lock and no change. `None` if it
/// has no journal.
pub async fn verify(store: &FileStore, tree: &TreeId) -> Result<Option<Report>> {
    let replay = Replay::of(store, tree).await?;
    let Some(check) = upkeep::check(store, tree).await? else { return Ok(None) };
    let mut problems = replay.problems;
    if !problems.iter().any(|problem| matches!(problem, Problem::Store(_))) {
        problems.extend(check.fault.map(Problem::Store));
    }
    let status = replay.tree.root().map(|root| root.status());
    // The mark was read between two readings of the journal. If those differ, an owner was at work.
    if problems.is_empty() && !check.unfinished && status.is_some_and(|s| !s.is_finished()) {
        let again = Replay::of(store, tree).await?.tree;
        let same = (again.incarnation, again.position) == (replay.tree.incarnation, check.events);
        problems.extend((same && !again.is_finished()).then_some(Problem::Unmarked));
    }
    problems.extend(check.newer_mail.into_iter().map(Problem::Store));
    problems.extend(check.bad_mail.into_iter().map(Problem::Mail));
    let commits = check.commits;
    let events = check.events;
    let torn = check.torn;
    Ok(Some(Report { commits, events, status, torn, problems }))
}

/// Cuts a journal back to its last commit that can be loaded, and keeps the original.
///
/// What a later release wrote is refused untouched. A history that only breaks a promise is left as
/// it is, since cutting it would lose work and mend nothing.
pub async fn repair(store: &FileStore, tree: &TreeId) -> Result<Repair> {
    let Some(report) = verify(store, tree).await? else { return Ok(Repair::Missing) };
    if let Some(newer) = report.problems.iter().find(|problem| problem.is_newer()) {
        return Err(Error::new(ErrorKind::Damaged, newer.to_string()));
    }
    for problem in &report.problems {
        return Ok(match problem {
            Problem::Misfit(broken) => upkeep::cut(store, tree, broken.position).await?.into(),
            Problem::Store(_) => upkeep::repair(store, tree).await?.into(),
            Problem::Unmarked => mark(&*store.backend(), tree).await?,
            _ => continue,
        });
    }
    Ok(Repair::Unchanged)
}

/// Takes a tree and gives it up, which leaves it marked if it is unfinished.
async fn mark(store: &dyn Backend, id: &TreeId) -> Result<Repair> {
    match store.take(id, false).await? {
        Take::Owned(mut journal) => {
            let tree = load(id, &mut *journal).await?;
            journal.release(rest(&tree)).await?;
            Ok(Repair::Marked)
        }
        Take::Busy => Ok(Repair::Busy),
        Take::Missing => Ok(Repair::Missing),
    }
}
