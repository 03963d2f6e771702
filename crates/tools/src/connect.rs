//! Programs that an agent's runner talks with while they run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use homing_agent::connect::{Connection, Connector, Invocation, Site};
use homing_agent::tool::{Caller, ToolError};
use tokio::sync::oneshot;

use crate::Tools;
use crate::env::expand_all;
use crate::error::lock;
use crate::process::{Capture, Launch, Process, drain};

const MAX_STDERR: usize = 3 << 10;
/// How long standard error is still read once the program has ended.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[async_trait]
impl Connector for Tools {
    async fn clear_site(&self, caller: &Caller) -> Result<Site, ToolError> {
        let place = self.place(caller.clone()).await?;
        let holder = place.holder();
        let processes = &self.0.processes;
        processes.stop_calls(|it| *it == holder).await;
        // The sweep before a recovery only logs what it could not end.
        if let Some(fault) = processes.release_dead(&caller.incarnation).await.pop() {
            return Err(fault.into());
        }
        let private = processes.folder(&holder, "connection")?;
        Ok(Site { folder: place.root.path().to_owned(), private })
    }

    async fn connect(
        &self,
        caller: &Caller,
        invocation: Invocation<'_>,
    ) -> Result<Connection, ToolError> {
        let place = self.place(caller.clone()).await?;
        let reads_only = caller.write_paths.as_ref().is_some_and(Vec::is_empty);
        let writer = match caller.worktree.is_some() || reads_only {
            true => None,
            false => Some(self.register_writer().await?),
        };
        let room = self.0.processes.wait_for_room().await;
        self.check_place(&place)?;
        let mut launch = Launch::new(place.holder(), invocation.argv.to_vec(), place.root.path());
        let temp = self.0.processes.folder(&launch.holder, "")?;
        launch.env.push(("TMPDIR".to_owned(), temp.to_string_lossy().into_owned()));
        launch.env.extend(expand_all(invocation.configured)?);
        launch.env.extend(invocation.env);
        launch.has_input = true;
        let Process { stdin, stdout, stderr, handle } = self.0.processes.spawn(&launch)?;

        let captured = Arc::new(Mutex::new(Capture::new(MAX_STDERR)));
        let sink = captured.clone();
        let reading = tokio::spawn(drain(stderr, move |bytes| lock(&sink).push(bytes)));
        let (stop, stopped) = oneshot::channel();
        let (report_end, ended) = oneshot::channel();
        tokio::spawn(async move {
            let exit = tokio::select! {
                exit = handle.ended() => exit,
                _ = stopped => handle.stop().await,
            };
            drop((room, writer));
            let _ = tokio::time::timeout(LAST_WORDS, reading).await;
            let text = format!("{exit}\n{}", lock(&captured).text().trim());
            let _ = report_end.send(text.trim_end().to_owned());
        });
        Ok(Connection { input: Box::new(stdin), output: Box::new(stdout), stop, ended })
    }
}
