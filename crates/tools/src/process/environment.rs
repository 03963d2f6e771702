//! The variables that a program starts with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::launch::Launch;

/// Inherited from a git hook, these would point every git at the wrong index or repository.
const MISLEADING: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// Where git passes on its `-c` settings. The other way, `GIT_CONFIG_KEY_0`, would make every git
/// fail under a program that drops variables with `KEY` in their names.
const GIT_SETTINGS: &str = "GIT_CONFIG_PARAMETERS";

/// After a commit or a fetch, git detaches a process for upkeep. It would be stopped as a leftover,
/// perhaps while it holds a lock on the user's repository.
const NO_GIT_UPKEEP: &str = "'gc.auto=0' 'maintenance.auto=false'";

pub(super) type Environment = BTreeMap<OsString, OsString>;

pub(super) fn of(launch: &Launch, secrets: &[String], mark: &str) -> Environment {
    let mut environment: Environment = std::env::vars_os().collect();
    for name in secrets.iter().map(String::as_str).chain(MISLEADING) {
        environment.remove(OsStr::new(name));
    }
    environment.extend(launch.env.iter().map(|(name, value)| (name.into(), value.into())));
    turn_off_git_upkeep(&mut environment);
    environment.insert(mark.into(), "1".into());
    environment
}

fn turn_off_git_upkeep(environment: &mut Environment) {
    let mut settings = OsString::from(NO_GIT_UPKEEP);
    // The user's own come last, so they win.
    if let Some(given) = environment.get(OsStr::new(GIT_SETTINGS)) {
        settings.push(" ");
        settings.push(given);
    }
    environment.insert(GIT_SETTINGS.into(), settings);
}
