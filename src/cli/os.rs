//! What the command needs from the operating system. All of it is POSIX.

use std::sync::{LazyLock, Mutex};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::termios::{InputModes, LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// macOS refuses a soft limit above this, whatever the hard one is.
const WANTED_FILES: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };

/// Each streaming model call and each tree in hand holds a descriptor.
pub(crate) fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(WANTED_FILES, |maximum| maximum.min(WANTED_FILES));
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Whether the process was started with SIGHUP ignored, as by `nohup`. [`Signals::listen`] reads it
/// before it installs the handler that would hide the answer.
static IGNORES_HANGUP: LazyLock<bool> = LazyLock::new(ignores_hangup);

/// The listeners of [`hold_signals`], until [`interrupted`] takes them over.
static HELD: Mutex<Option<Signals>> = Mutex::new(None);

#[expect(unsafe_code, reason = "only `sigaction` tells how a signal is handled")]
fn ignores_hangup() -> bool {
    // SAFETY: all zeroes are a valid `sigaction`. With a null action, the call changes nothing, and
    // only writes the present one through a pointer that is valid for that.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The signals that ask a process to stop. One that is not listened for is `None`.
struct Signals {
    interrupt: Option<Signal>,
    terminate: Option<Signal>,
    hangup: Option<Signal>,
}

impl Signals {
    fn listen() -> Self {
        Self {
            interrupt: signal(SignalKind::interrupt()).ok(),
            terminate: signal(SignalKind::terminate()).ok(),
            hangup: if *IGNORES_HANGUP { None } else { signal(SignalKind::hangup()).ok() },
        }
    }

    async fn next(self) {
        tokio::select! {
            () = received(self.interrupt) => {}
            () = received(self.terminate) => {}
            () = received(self.hangup) => {}
        }
    }
}

async fn received(signal: Option<Signal>) {
    match signal {
        Some(mut signal) => signal.recv().await.unwrap_or_default(),
        None => std::future::pending().await,
    }
}

/// Keeps a signal for the next [`interrupted`]. Call it before runs can start, or a Ctrl-C that
/// comes in between is a crash.
pub(crate) fn hold_signals() {
    if let Ok(mut held) = HELD.lock() {
        *held = Some(Signals::listen());
    }
}

/// Resolves at the next Ctrl-C or SIGTERM, or when the terminal is closed, unless under `nohup`.
pub(crate) async fn interrupted() {
    let held = HELD.lock().ok().and_then(|mut held| held.take());
    held.unwrap_or_else(Signals::listen).next().await;
}

/// Resolves when the user will not wait for a shutdown. A hangup does not count: a terminal that
/// closes sends one through the shell and one through the kernel, and nobody is waiting.
pub(crate) async fn interrupted_again() {
    Signals { hangup: None, ..Signals::listen() }.next().await;
}

/// Leaves the terminal's session, so that closing it does not end this process.
pub(crate) fn leave_terminal() {
    let _ = rustix::process::setsid();
}

/// Takes stdin for this process alone, so that no program which it starts inherits it.
#[cfg(feature = "server")]
pub(crate) fn take_stdin() -> std::io::Result<std::os::fd::OwnedFd> {
    use std::os::fd::AsFd;

    let taken = std::io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(taken)
}

/// Resolves once the process with this id is no longer this one's parent. It polls, since Linux's
/// signal for a parent's death also comes when only the thread that started this process ends.
#[cfg(feature = "server")]
pub(crate) async fn parent_gone(parent: i32) {
    while rustix::process::getppid() == rustix::process::Pid::from_raw(parent.max(0)) {
        tokio::time::sleep(std::time::Duration::from_millis(250)).await;
    }
}

/// Makes the terminal this process's stdin, and says whether it could. A background job cannot, as
/// it would be stopped for reading.
pub(crate) fn read_terminal_as_stdin() -> bool {
    let Ok(terminal) = std::fs::File::open("/dev/tty") else { return false };
    rustix::termios::tcgetpgrp(&terminal).is_ok_and(|group| group == rustix::process::getpgrp())
        && rustix::stdio::dup2_stdin(&terminal).is_ok()
}

/// Drops what has been typed at the terminal and not yet read.
pub(crate) fn discard_typed() {
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
}

/// Turns the echo of the terminal on stderr on or off, and says whether that changed it.
pub(crate) fn set_echo(on: bool) -> bool {
    let terminal = std::io::stderr();
    // First, since a group that is led from outside our pid namespace has no id to ask for.
    let Ok(foreground) = rustix::termios::tcgetpgrp(&terminal) else { return false };
    // A background job that changes the terminal is stopped for it.
    if foreground != rustix::process::getpgrp() {
        return false;
    }
    let Ok(mut modes) = tcgetattr(&terminal) else { return false };
    let was_on = modes.local_modes.contains(LocalModes::ECHO);
    modes.local_modes.set(LocalModes::ECHO, on);
    was_on != on && tcsetattr(&terminal, OptionalActions::Now, &modes).is_ok()
}

/// While this lives, the terminal on stdin passes on each key at once, Ctrl-C too, and echoes none.
pub(crate) struct RawKeys(Termios);

impl RawKeys {
    pub(crate) fn new() -> std::io::Result<Self> {
        let before = tcgetattr(std::io::stdin())?;
        let mut raw = before.clone();
        raw.local_modes -=
            LocalModes::ECHO | LocalModes::ICANON | LocalModes::IEXTEN | LocalModes::ISIG;
        raw.input_modes -= InputModes::ICRNL;
        raw.special_codes[rustix::termios::SpecialCodeIndex::VMIN] = 1;
        raw.special_codes[rustix::termios::SpecialCodeIndex::VTIME] = 0;
        tcsetattr(std::io::stdin(), OptionalActions::Drain, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawKeys {
    fn drop(&mut self) {
        let _ = tcsetattr(std::io::stdin(), OptionalActions::Drain, &self.0);
    }
}
