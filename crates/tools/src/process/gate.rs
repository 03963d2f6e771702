//! Starts a program behind a gate, so that it can be put on record before it runs.
//!
//! The gate is `/bin/sh` reading one line of its standard input. It has already exec'd, so it holds
//! none of this process's locks, and if this process dies first it reads the end and exits.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::fs::Access;
use tokio::process::Command;

use super::{Launch, ProgramError};
use crate::sandbox;

/// Finds a program as a shell would, with a relative path taken from `folder`.
pub(crate) fn find_program(
    name: &str,
    folder: &Path,
    env: &[(String, String)],
) -> Result<PathBuf, ProgramError> {
    let runs = |path: &Path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
    if name.contains('/') {
        return match folder.join(name) {
            path if runs(&path) => Ok(path),
            path if path.is_file() => Err(ProgramError::NotExecutable(name.to_owned())),
            path => Err(ProgramError::Missing { name: name.to_owned(), path }),
        };
    }
    let given = env.iter().rfind(|(name, _)| name == "PATH").map(|(_, it)| OsString::from(it));
    let search =
        given.or_else(|| std::env::var_os("PATH")).unwrap_or_else(|| "/usr/bin:/bin".into());
    let found =
        std::env::split_paths(&search).map(|it| folder.join(it).join(name)).find(|it| runs(it));
    found.ok_or_else(|| ProgramError::NotOnPath(name.to_owned()))
}

pub(super) fn command(
    launch: &Launch,
    secrets: &[String],
    mark: &str,
) -> Result<Command, ProgramError> {
    let (name, arguments) = launch.argv.split_first().ok_or(ProgramError::Empty)?;
    let program = find_program(name, &launch.folder, &launch.env)?;
    // An empty pipe is not the same as no input: ripgrep, for one, would search it.
    let input = if launch.has_input { "" } else { " </dev/null" };
    let errors = if launch.merge_output { " 2>&1" } else { "" };
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("read -r homing_gate && exec \"$@\"{input}{errors}"));
    command.arg("homing").arg(program).args(arguments).current_dir(&launch.folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Inherited from a git hook, these would point every git at the wrong index or repository.
    let misleading = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];
    for name in secrets.iter().map(String::as_str).chain(misleading) {
        command.env_remove(name);
    }
    command.envs(launch.env.iter().map(|(name, value)| (OsStr::new(name), value))).env(mark, "1");
    let rules = launch.sandbox.as_ref().map(sandbox::os::rules).transpose();
    isolate(&mut command, rules.map_err(ProgramError::Sandbox)?);
    Ok(command)
}

/// A session of its own is a process group of its own, and has no terminal to prompt on or type into.
#[allow(unsafe_code)]
fn isolate(command: &mut Command, rules: Option<OwnedFd>) {
    let enter = move || {
        rustix::process::setsid()?;
        rules.as_ref().map_or(Ok(()), sandbox::os::enter)
    };
    // SAFETY: between fork and exec the closure only makes system calls; it does not allocate or lock.
    unsafe { command.pre_exec(enter) };
}
