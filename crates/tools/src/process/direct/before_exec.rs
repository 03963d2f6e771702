//! What the child does until it runs its program.
//!
//! It runs beside this process's threads, in their memory, and with the thread-local storage of one
//! of them. So it must not allocate, lock or panic. It must not call the C library either, which
//! would write that thread's `errno`. It makes bare system calls, and writes only to its stack.

use std::arch::asm;
use std::ffi::{c_char, c_int, c_long, c_void};
use std::os::fd::RawFd;
use std::sync::LazyLock;

/// What comes before a program that the system will not run. The shell runs a script that has no
/// `#!` line, and otherwise says what is wrong and exits with 126 or 127.
pub(super) const SHELL_WORDS: [&str; 4] = ["/bin/sh", "-c", "exec \"$@\"", "homing"];

const CANNOT_RUN: c_int = 126;
const LAST_SIGNAL: c_int = 64;
const SIGNAL_SET_BYTES: usize = 8;
const LAST_DESCRIPTOR: usize = u32::MAX as usize;

pub(super) struct Plan {
    pub(super) folder: RawFd,
    pub(super) stdio: [RawFd; 3],
    /// The other descriptors to pass on, in rising order.
    pub(super) inherited: &'static [RawFd],
    pub(super) has_input: bool,
    /// [`SHELL_WORDS`], the program, its arguments and a null.
    pub(super) shell_argv: Vec<*const c_char>,
    pub(super) envp: Vec<*const c_char>,
}

/// The child's first function. It returns only if the program is not run.
pub(super) extern "C" fn run(plan: *mut c_void) -> c_int {
    // SAFETY: `Child::start` passes a plan that stays unchanged for as long as this process lives.
    let plan = unsafe { &*plan.cast::<Plan>() };
    if set_up(plan).is_some() && wait_at_gate(plan).is_some() {
        // SAFETY: both lists end in a null, and the first has a program after the shell's words.
        unsafe {
            let shell_argv = plan.shell_argv.as_ptr();
            for argv in [shell_argv.add(SHELL_WORDS.len()), shell_argv] {
                let envp = plan.envp.as_ptr();
                call(libc::SYS_execve, [*argv as usize, argv as usize, envp as usize, 0]);
            }
        }
    }
    CANNOT_RUN
}

fn set_up(plan: &Plan) -> Option<()> {
    // SAFETY: these calls take only numbers, and the child has its own table of descriptors.
    unsafe {
        call(libc::SYS_setsid, [0; 4])?;
        call(libc::SYS_fchdir, [plan.folder as usize, 0, 0, 0])?;
        for (place, descriptor) in plan.stdio.iter().enumerate() {
            call(libc::SYS_dup3, [*descriptor as usize, place, 0, 0])?;
        }
        // While it waits it must hold none of the parent's locks, and no end of another gate.
        let mut first = libc::STDERR_FILENO as usize + 1;
        for descriptor in plan.inherited {
            // The parent may have closed it since, and used its number for a file of its own.
            if !survives_exec(*descriptor) {
                continue;
            }
            let kept = *descriptor as usize;
            if first < kept {
                call(libc::SYS_close_range, [first, kept - 1, 0, 0])?;
            }
            first = kept + 1;
        }
        call(libc::SYS_close_range, [first, LAST_DESCRIPTOR, 0, 0])?;
    }
    reset_signals();
    set_signal_mask(0);
    Some(())
}

/// Takes away the parent's handlers. An ignored signal stays so, but for SIGPIPE, which only Rust's
/// runtime wanted ignored.
fn reset_signals() {
    for signal in 1..=LAST_SIGNAL {
        let handler = swap_handler(signal, None);
        if handler == libc::SIG_DFL || (handler == libc::SIG_IGN && signal != libc::SIGPIPE) {
            continue;
        }
        // To ignore a signal discards it. A Ctrl-C that came before `setsid` was for the parent,
        // but SIGTERM may be the parent's own request to stop.
        if signal != libc::SIGTERM {
            swap_handler(signal, Some(libc::SIG_IGN));
        }
        swap_handler(signal, Some(libc::SIG_DFL));
    }
}

fn swap_handler(signal: c_int, handler: Option<usize>) -> usize {
    // The kernel's `sigaction`: the handler, the flags, the restorer and the mask.
    let action = [handler.unwrap_or(libc::SIG_DFL), 0, 0, 0];
    let mut old = [libc::SIG_DFL, 0, 0, 0];
    let new = if handler.is_some() { action.as_ptr() as usize } else { 0 };
    let arguments = [signal as usize, new, old.as_mut_ptr() as usize, SIGNAL_SET_BYTES];
    // SAFETY: both pointers are null or lead to an action on this stack.
    unsafe { call(libc::SYS_rt_sigaction, arguments) };
    old[0]
}

/// `None` if the parent has closed the gate, or has died.
fn wait_at_gate(plan: &Plan) -> Option<()> {
    let mut byte = 0_u8;
    // SAFETY: one byte is read to this stack, and the path is a C string.
    unsafe {
        if call(libc::SYS_read, [0, &raw mut byte as usize, 1, 0])? == 0 {
            return None;
        }
        if !plan.has_input {
            call(libc::SYS_close, [0; 4])?;
            // It gets the lowest free descriptor, which is the one just closed.
            let path = c"/dev/null".as_ptr() as usize;
            call(libc::SYS_openat, [libc::AT_FDCWD as usize, path, libc::O_RDONLY as usize, 0])?;
        }
    }
    Some(())
}

/// Sets the calling thread's mask, and gives the one that it had.
pub(super) fn set_signal_mask(mask: u64) -> u64 {
    let mut old = 0_u64;
    let how = libc::SIG_SETMASK as usize;
    let arguments = [how, &raw const mask as usize, &raw mut old as usize, SIGNAL_SET_BYTES];
    // SAFETY: both pointers lead to a mask on this stack.
    unsafe { call(libc::SYS_rt_sigprocmask, arguments) };
    old
}

pub(super) fn survives_exec(descriptor: RawFd) -> bool {
    // SAFETY: it takes only numbers, and changes nothing.
    let flags =
        unsafe { call(libc::SYS_fcntl, [descriptor as usize, libc::F_GETFD as usize, 0, 0]) };
    flags == Some(0)
}

/// Whether there is `close_range`, which came in Linux 5.9, after all else that is used here.
pub(super) fn is_supported() -> bool {
    static SUPPORTED: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: no descriptor has this number, so none is closed.
        unsafe { call(libc::SYS_close_range, [LAST_DESCRIPTOR, LAST_DESCRIPTOR, 0, 0]) }.is_some()
    });
    *SUPPORTED
}

/// Makes a system call, and gives its result unless it failed.
///
/// # Safety
///
/// The arguments must be valid for that call.
unsafe fn call(number: c_long, arguments: [usize; 4]) -> Option<usize> {
    let result: isize;
    // SAFETY: this is the kernel's calling convention, and the caller vouches for the rest.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") arguments[0],
            in("rsi") arguments[1],
            in("rdx") arguments[2],
            in("r10") arguments[3],
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") arguments[0] as isize => result,
            in("x1") arguments[1],
            in("x2") arguments[2],
            in("x3") arguments[3],
            options(nostack),
        );
    }
    usize::try_from(result).ok()
}
