//! The name of a session's branch.

use std::fs;
use std::path::PathBuf;

use homing_domain::SessionId;

use crate::error::{Context, Result, blocking};
use crate::state;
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
