//! Starts a program behind a gate, so that it can be put on record before it runs.
//!
//! The gate waits for a line on its standard input. It holds none of this process's locks, and if
//! this process dies first it reads the end and exits. It is `/bin/sh`, except where [`direct`] can
//! do without one.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use rustix::fs::Access;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

use super::environment::{self, Environment};
use super::launch::Launch;
use super::{ProgramError, direct};
use crate::sandbox;

/// A process that waits at its gate.
pub(super) struct Spawned {
    pub(super) pid: u32,
    pub(super) child: Child,
    pub(super) stdin: ChildStdin,
    pub(super) stdout: ChildStdout,
    pub(super) stderr: ChildStderr,
}

pub(super) enum Child {
    Shell(tokio::process::Child),
    #[allow(dead_code, reason = "some systems have only the shell")]
    Direct(direct::Child),
}

impl Child {
    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        match self {
            Self::Shell(child) => child.wait().await,
            Self::Direct(child) => child.wait().await,
        }
    }
}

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

pub(super) fn spawn(
    launch: &Launch,
    secrets: &[String],
    mark: &str,
) -> Result<Spawned, ProgramError> {
    let name = launch.argv.first().ok_or(ProgramError::Empty)?;
    let program = find_program(name, &launch.folder, &launch.env)?;
    let environment = environment::of(launch, secrets, mark);
    let not_started = |cause| ProgramError::Start { name: name.clone(), cause };
    if let Some(spawned) = direct::spawn(launch, &program, &environment).map_err(not_started)? {
        return Ok(spawned);
    }
    let rules = launch.sandbox.as_ref().map(sandbox::os::rules).transpose();
    let rules = rules.map_err(ProgramError::Sandbox)?;
    spawn_shell(launch, &program, &environment, rules).map_err(not_started)
}

fn spawn_shell(
    launch: &Launch,
    program: &Path,
    environment: &Environment,
    rules: Option<OwnedFd>,
) -> io::Result<Spawned> {
    // An empty pipe is not the same as no input: ripgrep, for one, would search it.
    let input = if launch.has_input { "" } else { " </dev/null" };
    let errors = if launch.merge_output { " 2>&1" } else { "" };
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("read -r homing_gate && exec \"$@\"{input}{errors}"));
    command.arg("homing").arg(program).args(launch.argv.iter().skip(1));
    command.current_dir(&launch.folder).env_clear().envs(environment);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    isolate(&mut command, rules);
    let mut child = command.spawn()?;
    let (Some(pid), Some(stdin), Some(stdout), Some(stderr)) =
        (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::Error::other("it has no pipes"));
    };
    Ok(Spawned { pid, child: Child::Shell(child), stdin, stdout, stderr })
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
