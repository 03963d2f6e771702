//! Tool sessions: helpers that start with an assignment's first call and stop at its end.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use homing_agent::tool::ToolError;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::env::expand_all;
use crate::error::{Error, Result, for_model, lock};
use crate::fixed_by::FixedBy;
use crate::process::{Capture, Exit, Handle, Holder, Launch, Process, drain};
use crate::program::Place;
use crate::{FixedCommand, ToolSessionConfig, Tools, text};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_KEPT: usize = 4096;

/// Every start that was tried, so that a failed one is not tried again.
#[derive(Default)]
pub(crate) struct ToolSessions(Mutex<HashMap<(Holder, String), Start>>);

type Start = Result<Arc<ToolSession>, StartError>;

#[derive(Debug, thiserror::Error)]
enum SessionError<'a> {
    #[error("there is no tool session {0}")]
    Unknown(&'a str),
    #[error("the tool session {0} did not start, so its tools cannot be used: {1}")]
    NotStarted(&'a str, StartError),
    #[error("the tool session {0} has ended and is not restarted: it {1}")]
    Ended(&'a str, Exit),
}

#[derive(Clone, Debug, thiserror::Error)]
enum StartError {
    #[error(transparent)]
    NotRun(Arc<Error>),
    #[error("it {exit} before printing a line{}", text::on_next_line(.stderr))]
    Exited { exit: Exit, stderr: String },
    #[error(
        "it printed no line within {}{}",
        humantime::format_duration(*.patience), text::on_next_line(.stderr)
    )]
    Silent { patience: Duration, stderr: String },
}

struct ToolSession {
    handle: Handle,
    /// The first line, or why none came.
    first_line: watch::Sender<Option<Result<String, StartError>>>,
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
pub(super) async fn ready(tools: &Tools, place: &Place, name: &str) -> Result<Ready, ToolError> {
    let config = tools.0.config.tool_sessions.get(name);
    let config = config.ok_or_else(|| for_model(SessionError::Unknown(name)))?;
    let not_started = |cause| for_model(SessionError::NotStarted(name, cause));
    let session = start_once(tools, place, name, config)?.map_err(not_started)?;
    let mut first_line = session.first_line.subscribe();
    let first_line = first_line.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
    first_line.transpose().map_err(not_started)?;
    if let Some(exit) = session.handle.exit() {
        return Err(for_model(SessionError::Ended(name, exit)));
    }
    Ok(Ready { env: session.env(), folder: session.folder.clone() })
}

/// Trouble with the machine is not remembered, since the call will be made again.
fn start_once(
    tools: &Tools,
    place: &Place,
    name: &str,
    config: &ToolSessionConfig,
) -> Result<Start> {
    match lock(&tools.0.sessions.0).entry((place.holder(), name.to_owned())) {
        Entry::Occupied(tried) => Ok(tried.get().clone()),
        Entry::Vacant(untried) => match start(tools, place, name, config) {
            Err(error) if error.fixed_by() != FixedBy::Model => Err(error),
            started => {
                let started = started.map_err(|error| StartError::NotRun(Arc::new(error)));
                Ok(untried.insert(started).clone())
            }
        },
    }
}

fn start(
    tools: &Tools,
    place: &Place,
    name: &str,
    config: &ToolSessionConfig,
) -> Result<Arc<ToolSession>> {
    let processes = &tools.0.processes;
    let workspace = place.root.path().to_owned();
    let mut launch =
        Launch::new(place.holder(), config.start.command.get_ref().clone(), &workspace);
    launch.env = expand_all(&config.env)?;
    let folder = processes.folder(&launch.holder, name)?;
    launch.env.push(("HOMING_TOOL_SESSION_DIR".to_owned(), folder.to_string_lossy().into_owned()));
    launch.lasting = true;
    // Some servers exit at the end of their input, so it stays open.
    launch.has_input = true;
    let Process { stdin, stdout, stderr, handle } = processes.spawn(&launch)?;
    let first_line = watch::Sender::new(None);
    let stop = config.stop.clone();
    let session =
        Arc::new(ToolSession { handle, first_line, folder, workspace, env: launch.env, stop });
    // A task of its own, so that the start outlives a call that is dropped while waiting for it.
    let watched = session.clone();
    let patience = config.start.timeout.unwrap_or(DEFAULT_TIMEOUT);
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
            Err(self.handle.ended().await)
        };
        let result = match timeout(patience, first_line).await {
            Ok(Ok(line)) => Ok(line),
            failed => {
                self.handle.stop().await;
                let _ = timeout(Duration::from_secs(2), drained).await;
                let stderr = lock(&errors).text();
                match failed {
                    Ok(Err(exit)) => Err(StartError::Exited { exit, stderr }),
                    _ => Err(StartError::Silent { patience, stderr }),
                }
            }
        };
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
            Err(fault) => fault.to_string(),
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
        let Ok(session) = session else { continue };
        let tools = tools.clone();
        stopping.push(tokio::spawn(async move {
            session.stop(&tools, holder, &name).await;
            session.handle.stop().await;
        }));
    }
    for task in stopping {
        let _ = task.await;
    }
}
