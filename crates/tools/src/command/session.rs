//! Tool sessions: helpers that start with an assignment's first call and stop at its end.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::env::expand_all;
use crate::error::lock;
use crate::process::{Capture, Handle, Holder, Launch, Process, drain};
use crate::program::Place;
use crate::{FixedCommand, ToolSessionConfig, Tools, text};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_KEPT: usize = 4096;

/// Every start that was tried, so that a failed one is not tried again.
#[derive(Default)]
pub(crate) struct ToolSessions(Mutex<HashMap<(Holder, String), Start>>);

type Start = Result<Arc<ToolSession>, String>;

struct ToolSession {
    handle: Handle,
    /// The first line, or why none came.
    first_line: watch::Sender<Option<Result<String, String>>>,
    folder: PathBuf,
    workspace: PathBuf,
    env: Vec<(String, String)>,
    stop: Option<FixedCommand>,
}

/// What a call needs of its tool session.
pub(super) struct Ready {
    pub(super) env: Vec<(String, String)>,
    pub(super) folder: PathBuf,
}

/// Starts the tool session unless it was, and waits until it is ready.
pub(super) async fn ready(tools: &Tools, place: &Place, name: &str) -> Result<Ready, String> {
    let config = tools.0.config.tool_sessions.get(name).ok_or("there is no such tool session")?;
    let failed = |cause| {
        format!("the tool session {name} did not start, so its tools cannot be used: {cause}")
    };
    let session = lock(&tools.0.sessions.0)
        .entry((place.holder(), name.to_owned()))
        .or_insert_with(|| start(tools, place, name, config))
        .clone()
        .map_err(failed)?;
    let mut first_line = session.first_line.subscribe();
    let first_line = first_line.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
    first_line.transpose().map_err(failed)?;
    if let Some(exit) = session.handle.exit() {
        return Err(format!("the tool session {name} has ended and is not restarted: it {exit}"));
    }
    Ok(Ready { env: session.env(), folder: session.folder.clone() })
}

fn start(tools: &Tools, place: &Place, name: &str, config: &ToolSessionConfig) -> Start {
    let (processes, workspace) = (&tools.0.processes, place.root.path().to_owned());
    let mut launch =
        Launch::new(place.holder(), config.start.command.get_ref().clone(), &workspace);
    launch.env = expand_all(&config.env)?;
    let folder = processes.folder(&launch.holder, name)?;
    launch.env.push(("HOMING_TOOL_SESSION_DIR".to_owned(), folder.to_string_lossy().into_owned()));
    launch.lasting = true;
    // Some servers exit at the end of their input, so it stays open.
    launch.has_input = true;
    let Process { stdin, stdout, stderr, handle } = processes.spawn(&launch)?;
    let (first_line, stop) = (watch::Sender::new(None), config.stop.clone());
    let session =
        Arc::new(ToolSession { handle, first_line, folder, workspace, env: launch.env, stop });
    // A task of its own, so that the start outlives a call that is dropped while waiting for it.
    let (watched, patience) = (session.clone(), config.start.timeout.unwrap_or(DEFAULT_TIMEOUT));
    tokio::spawn(async move {
        watched.watch(stdout, stderr, patience).await;
        watched.handle.ended().await;
        drop(stdin);
    });
    Ok(session)
}

impl ToolSession {
    fn env(&self) -> Vec<(String, String)> {
        let line = self.first_line.borrow().clone().and_then(Result::ok);
        let ready = line.map(|line| ("HOMING_TOOL_SESSION_READY".to_owned(), line));
        self.env.iter().cloned().chain(ready).collect()
    }

    async fn watch(&self, stdout: ChildStdout, stderr: ChildStderr, patience: Duration) {
        let errors = Arc::new(Mutex::new(Capture::new(MAX_KEPT)));
        let sink = errors.clone();
        let drained = tokio::spawn(drain(stderr, move |bytes| lock(&sink).push(bytes)));
        let mut stdout = BufReader::new(stdout);
        let first_line = async {
            let mut line = Vec::new();
            let _ = (&mut stdout).take(MAX_KEPT as u64).read_until(b'\n', &mut line).await;
            if line.ends_with(b"\n") || line.len() == MAX_KEPT {
                return Ok(text::lossy(&line).trim_end().to_owned());
            }
            Err(format!("it {} before printing a line", self.handle.ended().await))
        };
        let late = || format!("it printed no line within {}", humantime::format_duration(patience));
        let mut result = timeout(patience, first_line).await.unwrap_or_else(|_| Err(late()));
        if let Err(cause) = &mut result {
            self.handle.stop().await;
            let _ = timeout(Duration::from_secs(2), drained).await;
            *cause = format!("{cause}\n{}", lock(&errors).text()).trim_end().to_owned();
        }
        self.first_line.send_replace(Some(result));
        drain(stdout, |_| {}).await;
    }

    /// Runs `stop`. Its failure is only logged: what counts is that the processes go.
    async fn stop(&self, tools: &Tools, holder: Holder, name: &str) {
        let Some(step) = &self.stop else { return };
        let mut launch = Launch::new(holder, step.command.get_ref().clone(), &self.workspace);
        launch.env = self.env();
        let patience = step.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let fault = match tools.0.processes.spawn(&launch) {
            Ok(process) => match process.finish(&[], patience, MAX_KEPT).await {
                output if output.success() => return,
                output => output.describe("it"),
            },
            Err(fault) => fault,
        };
        tracing::warn!(tool_session = name, %fault, "`stop` failed");
    }
}

/// Ends the selected holders' calls, and then their tool sessions.
pub(crate) async fn stop(tools: &Tools, select: impl Fn(&Holder) -> bool + Copy) {
    tools.0.processes.stop_calls(select).await;
    let chosen: Vec<_> = lock(&tools.0.sessions.0).extract_if(|key, _| select(&key.0)).collect();
    let mut stopping = Vec::new();
    for ((holder, name), session) in chosen {
        let (Ok(session), tools) = (session, tools.clone()) else { continue };
        stopping.push(tokio::spawn(async move {
            session.stop(&tools, holder, &name).await;
            session.handle.stop().await;
        }));
    }
    for task in stopping {
        let _ = task.await;
    }
}
