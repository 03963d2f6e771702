//! Runs a process to its end, keeping a bounded part of what it prints.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::Process;
use super::exit::{Exit, Output};
use crate::error::lock;
use crate::text;

/// How long to go on reading a pipe that some stranger to the process still holds open.
const DRAIN: Duration = Duration::from_secs(2);

/// The start and the end of a stream.
#[derive(Debug)]
pub(crate) struct Capture {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Capture {
    pub(crate) fn new(limit: usize) -> Self {
        Self { half: limit / 2, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub(crate) fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.dropped > 0 {
            bytes.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        bytes.extend(&self.tail);
        text::lossy(&bytes)
    }
}

/// Hands a pipe's bytes to `sink` until it is closed.
pub(crate) async fn drain(mut pipe: impl AsyncRead + Unpin, mut sink: impl FnMut(&[u8])) {
    let mut buffer = vec![0; 16 * 1024];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        sink(&buffer[..length]);
    }
}

impl Process {
    /// Feeds it `input` and waits until it and all that it started are gone.
    pub(crate) async fn finish(self, input: &[u8], timeout: Duration, limit: usize) -> Output {
        self.finish_into(input, timeout, &Mutex::new(Capture::new(limit))).await
    }

    /// The same, with its standard output going where others can read it meanwhile.
    pub(crate) async fn finish_into(
        self,
        input: &[u8],
        timeout: Duration,
        out: &Mutex<Capture>,
    ) -> Output {
        let Self { mut stdin, stdout, stderr, handle } = self;
        let limit = lock(out).half * 2;
        let mut err = Capture::new(limit);
        let feed = async move {
            // A program is free not to read its input.
            let _ = stdin.write_all(input).await;
        };
        let pipes = async {
            tokio::join!(
                feed,
                drain(stdout, |it| lock(out).push(it)),
                drain(stderr, |it| err.push(it))
            );
        };
        let ended = async {
            if let Ok(exit) = tokio::time::timeout(timeout, handle.ended()).await {
                return exit;
            }
            handle.stop().await;
            Exit::TimedOut(timeout)
        };
        let exit = {
            tokio::pin!(pipes, ended);
            tokio::select! {
                () = &mut pipes => ended.await,
                exit = &mut ended => {
                    let _ = tokio::time::timeout(DRAIN, pipes).await;
                    exit
                }
            }
        };
        let out = lock(out);
        Output {
            exit,
            stdout: out.text(),
            stderr: err.text(),
            truncated: out.dropped > 0,
            had_leftovers: handle.had_leftovers(),
        }
    }
}
