//! Telling a machine that has run out of something from a fault.

use std::io;

/// The ways in which a machine runs out of descriptors, processes, memory or room.
pub(crate) const SHORTAGES: [i32; 7] = [
    libc::EMFILE,
    libc::ENFILE,
    libc::EAGAIN,
    libc::ENOMEM,
    libc::ENOBUFS,
    libc::ENOSPC,
    libc::EDQUOT,
];

pub(crate) fn is_shortage(error: &io::Error) -> bool {
    error.raw_os_error().is_some_and(|code| SHORTAGES.contains(&code))
}

/// For what is passed over when it cannot be read. A shortage says nothing about the thing itself,
/// so it stays an error.
pub(crate) fn if_readable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_shortage(&error) => Err(error),
        Err(_) => Ok(None),
    }
}
