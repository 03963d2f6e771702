//! A gate with no fork and no shell, on Linux.
//!
//! Copying this process and loading a shell cost several times as much as a short program does. So
//! the child shares this process's memory, as in `posix_spawn`, and waits at the gate itself.
//! `posix_spawn` cannot do that, since it returns only when the program runs. Nor can `vfork`: with
//! a thread suspended in it, this process would hang on Ctrl-Z.

#![allow(unsafe_code)]

mod before_exec;

use std::ffi::{CString, OsStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::{fs, io, ptr, thread};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, WaitOptions, pidfd_send_signal, waitpid};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use self::before_exec::Plan;
use super::environment::Environment;
use super::gate::{self, Spawned};
use super::launch::Launch;
use crate::shortage::is_shortage;

/// Linux takes 128 KiB of arguments and variables at least. More may be refused, which a shell's
/// gate finds out before it opens.
const MAX_STRINGS: usize = 120 << 10;
const STACK_BYTES: usize = 64 << 10;

/// A process that waits at its gate, or `None` if the gate has to be a shell.
pub(super) fn spawn(
    launch: &Launch,
    program: &Path,
    environment: &Environment,
) -> io::Result<Option<Spawned>> {
    // Nothing that is confined ever shares memory with this process.
    if launch.sandbox.is_some() || !before_exec::is_supported() {
        return Ok(None);
    }
    // The dot makes this fail where entering the folder would.
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = rustix::fs::open(launch.folder.join("."), flags, Mode::empty())?;
    let Some(strings) = Strings::new(launch, program, environment)? else { return Ok(None) };
    let inherited = inherited()?;
    let (child_stdin, stdin) = io::pipe()?;
    let (stdout, child_stdout) = io::pipe()?;
    let (stderr, child_stderr) = io::pipe()?;
    let errors = if launch.merge_output { &child_stdout } else { &child_stderr };
    let stdio = [child_stdin.as_raw_fd(), child_stdout.as_raw_fd(), errors.as_raw_fd()];
    // One of them would be overwritten before it was copied to its place.
    if stdio.iter().any(|descriptor| *descriptor <= libc::STDERR_FILENO) {
        return Ok(None);
    }
    let stdin = ChildStdin::from_std(OwnedFd::from(stdin).into())?;
    let stdout = ChildStdout::from_std(OwnedFd::from(stdout).into())?;
    let stderr = ChildStderr::from_std(OwnedFd::from(stderr).into())?;
    let plan = Plan {
        folder: folder.as_raw_fd(),
        stdio,
        inherited,
        has_input: launch.has_input,
        shell_argv: pointers(&strings.shell_argv),
        envp: pointers(&strings.variables),
    };
    let (pid, child) = match Child::start(plan, strings) {
        Ok(started) => started,
        Err(error) if is_shortage(&error) => return Err(error),
        // Emulators refuse a child that shares memory and is no thread.
        Err(_) => return Ok(None),
    };
    Ok(Some(Spawned { pid, child: gate::Child::Direct(child), stdin, stdout, stderr }))
}

struct Strings {
    /// [`before_exec::SHELL_WORDS`], the program and its arguments.
    shell_argv: Vec<CString>,
    variables: Vec<CString>,
}

impl Strings {
    /// `None` if the system might refuse them.
    fn new(launch: &Launch, program: &Path, environment: &Environment) -> io::Result<Option<Self>> {
        let mut words = before_exec::SHELL_WORDS.map(str::as_bytes).to_vec();
        words.push(program.as_os_str().as_bytes());
        words.extend(launch.argv.iter().skip(1).map(String::as_bytes));

        let assignment =
            |name: &OsStr, value: &OsStr| [name.as_bytes(), b"=", value.as_bytes()].concat();
        let pwd = OsStr::new("PWD");
        let folder = working_folder(&launch.folder, environment.get(pwd).map(Path::new))?;
        let others = environment.iter().filter(|(name, _)| *name != pwd);
        let mut variables: Vec<_> = others.map(|(name, value)| assignment(name, value)).collect();
        variables.push(assignment(pwd, folder.as_os_str()));

        let all = words.iter().copied().chain(variables.iter().map(Vec::as_slice));
        let bytes: usize = all.map(|text| text.len() + 1 + size_of::<usize>()).sum();
        let shell_argv = words.into_iter().map(CString::new).collect();
        let variables = variables.into_iter().map(CString::new).collect();
        Ok(match (shell_argv, variables) {
            (Ok(shell_argv), Ok(variables)) if bytes <= MAX_STRINGS => {
                Some(Self { shell_argv, variables })
            }
            _ => None,
        })
    }
}

/// `PWD` as a shell sets it: the inherited one if it names this folder, or else the real path.
fn working_folder(folder: &Path, inherited: Option<&Path>) -> io::Result<PathBuf> {
    let identity = |path: &Path| fs::metadata(path).map(|it| (it.dev(), it.ino()));
    let wanted = identity(folder)?;
    match inherited {
        Some(path) if path.is_absolute() && identity(path).is_ok_and(|it| it == wanted) => {
            Ok(path.to_owned())
        }
        _ => folder.canonicalize(),
    }
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|it| it.as_ptr()).chain([ptr::null()]).collect()
}

/// The descriptors that this process was given to pass on, such as those of `make -j`, in order.
fn inherited() -> io::Result<&'static [RawFd]> {
    static INHERITED: OnceLock<Vec<RawFd>> = OnceLock::new();
    if let Some(inherited) = INHERITED.get() {
        return Ok(inherited);
    }
    let mut inherited = Vec::new();
    for entry in fs::read_dir("/proc/self/fd")? {
        if let Ok(descriptor) = entry?.file_name().to_string_lossy().parse()
            && descriptor > libc::STDERR_FILENO
            && before_exec::survives_exec(descriptor)
        {
            inherited.push(descriptor);
        }
    }
    inherited.sort_unstable();
    Ok(INHERITED.get_or_init(|| inherited))
}

/// The memory that a child uses until it runs its program. It has no `Drop`: to leak it is safe,
/// and to free it is safe only once the child is gone.
struct Lent(*mut Memory);

struct Memory {
    plan: Plan,
    _strings: Strings,
    /// In units that have a stack's alignment.
    stack: Box<[MaybeUninit<u128>]>,
}

// SAFETY: it owns all that its pointers lead to, and gives no access to any of it.
unsafe impl Send for Lent {}
// SAFETY: as above.
unsafe impl Sync for Lent {}

impl Lent {
    /// # Safety
    ///
    /// The child has ended, or was never made.
    unsafe fn free(self) {
        // SAFETY: it came from `Box::into_raw`, and nothing else uses it now.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

/// A child that is waited for even if this is dropped, so that it leaves no zombie.
struct Unreaped {
    pid: Pid,
    memory: Option<Lent>,
}

impl Unreaped {
    fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let ended = match waitpid(Some(self.pid), WaitOptions::NOHANG) {
            Ok(None) => return Ok(None),
            Ok(Some((_, status))) => Ok(Some(ExitStatus::from_raw(status.as_raw()))),
            // Someone else has waited for it, or SIGCHLD is ignored.
            Err(error @ rustix::io::Errno::CHILD) => Err(error.into()),
            Err(error) => return Err(error.into()),
        };
        if let Some(memory) = self.memory.take() {
            // SAFETY: the child is gone.
            unsafe { memory.free() };
        }
        ended
    }
}

impl Drop for Unreaped {
    fn drop(&mut self) {
        let Some(memory) = self.memory.take() else { return };
        let pid = self.pid;
        // If no thread can be had, a zombie and its memory stay until this process ends.
        let _ = thread::Builder::new().spawn(move || {
            if rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty())).is_ok() {
                // SAFETY: the child is gone.
                unsafe { memory.free() };
            }
        });
    }
}

/// Dropping it kills the process, if that still runs.
pub(super) struct Child {
    pidfd: AsyncFd<OwnedFd>,
    process: Unreaped,
    status: Option<ExitStatus>,
}

impl Child {
    fn start(plan: Plan, strings: Strings) -> io::Result<(u32, Self)> {
        let stack = Box::new_uninit_slice(STACK_BYTES / size_of::<u128>());
        let memory = Lent(Box::into_raw(Box::new(Memory { plan, _strings: strings, stack })));
        let mut pidfd: c_int = -1;
        // The child starts with this mask, so none of this process's handlers runs in it.
        let mask = before_exec::set_signal_mask(u64::MAX);
        // SAFETY: the child has a stack of its own, and reads only its plan. Neither is touched or
        // freed here until it has ended. `before_exec` says how it keeps off all other memory.
        let pid = unsafe {
            libc::clone(
                before_exec::run,
                (*memory.0).stack.as_mut_ptr_range().end.cast(),
                libc::CLONE_VM | libc::CLONE_PIDFD | libc::SIGCHLD,
                (&raw mut (*memory.0).plan).cast(),
                &raw mut pidfd,
            )
        };
        let error = io::Error::last_os_error();
        before_exec::set_signal_mask(mask);
        let Some(process) = Pid::from_raw(pid.max(0)) else {
            // SAFETY: there is no child.
            unsafe { memory.free() };
            return Err(error);
        };
        let process = Unreaped { pid: process, memory: Some(memory) };
        // SAFETY: the kernel has just made this descriptor, and nothing else has it.
        let pidfd = unsafe { OwnedFd::from_raw_fd(pidfd) };
        // SAFETY: an `OwnedFd` stays open and keeps its number.
        let registered = unsafe { AsyncFd::register_with_interest(pidfd, Interest::READABLE) };
        // On a failure the caller drops the gate's pipe, at which the child exits.
        let pidfd = registered?;
        Ok((pid.cast_unsigned(), Self { pidfd, process, status: None }))
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.status {
                return Ok(status);
            }
            let mut ready = self.pidfd.readable().await?;
            self.status = self.process.try_wait()?;
            if self.status.is_none() {
                // It has ended, but a debugger has yet to let go of it.
                ready.clear_ready();
            }
        }
    }
}

impl Drop for Child {
    /// Killing its group is not enough, since it may not have made that yet.
    fn drop(&mut self) {
        if self.status.is_none() {
            let _ = pidfd_send_signal(self.pidfd.get_ref(), Signal::KILL);
        }
    }
}
