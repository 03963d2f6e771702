//! Systems with no sandbox.

use std::io;
use std::os::fd::OwnedFd;

use super::Policy;

pub(crate) fn version() -> u32 {
    0
}

pub(crate) fn rules(_: &Policy) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn enter(_: &OwnedFd) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
