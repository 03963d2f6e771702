//! Reading that stops when nobody waits for it any more.

use std::io::{self, Read};

use tokio_util::sync::CancellationToken;

/// Fails once `abandoned` is cancelled. A check for each line is not enough, since one line can be
/// as long as its file.
pub(super) struct UntilAbandoned<'a, R> {
    pub(super) inner: R,
    pub(super) abandoned: &'a CancellationToken,
}

impl<R: Read> Read for UntilAbandoned<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.abandoned.is_cancelled() {
            return Err(io::Error::other("the call was cancelled"));
        }
        self.inner.read(buffer)
    }
}
