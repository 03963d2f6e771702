//! The command's one setting of the system's allocator.

/// Has large buffers go back to the system when they are freed.
///
/// glibc begins that way, but after the first such buffer it takes them from a pool of each thread,
/// which keeps most of what is freed. Commits, reads and outputs pass through many threads, so a list
/// with large outputs would hold several times the memory that it uses.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "only `mallopt` sets this in a running process")]
pub(crate) fn return_large_buffers() {
    const LARGE: libc::c_int = 256 << 10;
    // SAFETY: the calls take only numbers, and the process has no other thread yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE);
    }
}

/// Other systems have no such setting.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn return_large_buffers() {}
