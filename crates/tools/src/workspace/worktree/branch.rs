//! The name of a session's branch, and the lock on it.

use std::fs;
use std::path::PathBuf;

use homing_domain::SessionId;

use crate::error::{Context, Result, blocking};
use crate::state;
use crate::workspace::file_lock::{FileLock, open_lock_file};
use crate::workspace::git::Git;

const FOLDER: &str = "homing";
/// Git cannot have both a branch and a folder of branches with one name.
const OTHER_FOLDER: &str = "homing-agents";

/// The hash keeps apart trees of the same name.
fn name_in(folder: &str, git: &Git<'_>, session: &SessionId) -> String {
    let key = state::key(&[git.incarnation, session.as_str()]);
    format!("{folder}/{:.200}-{}", session.as_str(), &key[..6])
}

/// Holds the name, where it is not the usual one.
fn record(git: &Git<'_>, session: &SessionId) -> PathBuf {
    git.tools.0.state.tree(git.incarnation).join("branches").join(state::key(&[session.as_str()]))
}

pub(super) fn name(git: &Git<'_>, session: &SessionId) -> Result<String> {
    let record = record(git, session);
    let recorded = state::optional(fs::read_to_string(&record)).state_cannot("read", &record)?;
    Ok(recorded.unwrap_or_else(|| name_in(FOLDER, git, session)))
}

/// The name for a branch that is about to be made.
pub(super) async fn choose(git: &Git<'_>, session: &SessionId) -> Result<String> {
    if git.commit(&format!("refs/heads/{FOLDER}")).await?.is_none() {
        return name(git, session);
    }
    let name = name_in(OTHER_FOLDER, git, session);
    let record = record(git, session);
    blocking(move || {
        state::write(&record, name.as_bytes()).state_cannot("write", &record).map(|()| name)
    })
    .await
}

/// Keeps a merge from moving or deleting the branch while a follow-up, perhaps in another process,
/// is checking it out. It is taken before the lock on the list of worktrees.
pub(super) async fn lock(git: &Git<'_>, session: &SessionId) -> Result<FileLock> {
    let locks = git.tools.0.state.tree(git.incarnation).join("branch-locks");
    let path = locks.join(state::key(&[session.as_str()]));
    blocking(move || {
        open_lock_file(&path).and_then(FileLock::exclusive).state_cannot("lock", &path)
    })
    .await
}
