//! A disk whose syncs take 2 ms longer.
//!
//! This program defines the C library's two calls, so Homing and the floor both reach these. Delaying
//! them with strace would also stop each thread that has not synced yet at every other system call.

#![expect(unsafe_code, reason = "only a symbol of the same name can stand in for a system call")]

use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const DELAY: Duration = Duration::from_millis(2);

static IS_SLOW: AtomicBool = AtomicBool::new(false);

pub(crate) fn slow_down() {
    IS_SLOW.store(true, Ordering::Relaxed);
}

fn sync(call: c_long, file: c_int) -> c_int {
    // SAFETY: both calls take one descriptor and touch no memory.
    let result = unsafe { libc::syscall(call, file) };
    if result == 0 && IS_SLOW.load(Ordering::Relaxed) {
        std::thread::sleep(DELAY);
    }
    result as c_int
}

#[unsafe(no_mangle)]
extern "C" fn fsync(file: c_int) -> c_int {
    sync(libc::SYS_fsync, file)
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(file: c_int) -> c_int {
    sync(libc::SYS_fdatasync, file)
}
