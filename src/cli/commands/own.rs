//! `homing own`: the background process, which `--detach` and `homing mcp` start.

use std::io::{self, BufRead, BufReader};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use clap::Args;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use homing::{Homing, Session};
use homing_workspace::{Overrides, take_continued};
use tokio::sync::mpsc;

use crate::cli::background::cannot_start;
use crate::cli::foreground::Foreground;
use crate::cli::{Explain, Failure, Global, os};

/// Nobody waits for this process, so it can sit out a short outage of a place that it notifies.
const NOTIFY_PATIENCE: Duration = Duration::from_mins(10);

/// More roots may come as lines on stdin.
#[derive(Args)]
pub(super) struct Own {
    roots: Vec<String>,
}

impl Own {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        os::leave_terminal();
        let mut workspace = global.load(Overrides::default())?;
        workspace.make_room_for(&self.roots).await.explain(global)?;
        let foreground = Foreground::open(global, workspace).await?;
        let work = async {
            let settled = self.settle_all(foreground.homing()).await;
            foreground.homing().shutdown().await;
            foreground.runtime.finish_notifying(NOTIFY_PATIENCE).await;
            settled
        };
        foreground.run(work, String::new).await
    }

    async fn settle_all(self, homing: &Homing) -> Result<(), Failure> {
        let stdin = io::stdin().as_fd().try_clone_to_owned().map_err(cannot_start)?;
        let queue = UnixStream::from(stdin);
        let (sender, mut more) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut lines = BufReader::new(io::stdin()).lines().map_while(Result::ok);
            lines.try_for_each(|root| sender.send(root))
        });
        let mut running: FuturesUnordered<_> =
            self.roots.into_iter().map(|root| settle(homing, root)).collect();
        let mut paused = Vec::new();
        loop {
            tokio::select! {
                Some(root) = more.recv() => running.push(settle(homing, root)),
                Some(settled) = running.next() => {
                    match settled {
                        Ok(root) => paused.extend(root),
                        Err(failure) => failure.show(),
                    }
                    if running.is_empty() {
                        for root in take_continued(&mut paused).await {
                            running.push(settle(homing, root.id().to_string()));
                        }
                    }
                    if running.is_empty() {
                        // What was written before this is still read, and a later write fails.
                        let _ = queue.shutdown(Shutdown::Read);
                    }
                }
                else => return Ok(()),
            }
        }
    }
}

/// Runs a tree until it settles, and gives its root if it is paused.
async fn settle(homing: &Homing, root: String) -> Result<Option<Session>, Failure> {
    let session = homing.session(root)?;
    // Waiting for the app that has its code could take for ever.
    if homing.missing_code(&session.snapshot().await?).is_some() {
        return Ok(None);
    }
    Ok(session.settled().await?.is_none().then_some(session))
}
