//! The tools' work. Whatever goes wrong in one goes back to the model as a tool error.

use std::time::Duration;

use homing_runtime::{Job, JobLimits, Jobs, Task};
use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CreateTaskResult,
    ProgressNotificationParam,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::next_step;
use super::tasks::{self, Context};
use super::view::{self, AgentList, Collection, LISTED, OutcomeView, RunList, RunView};
use crate::Service;

const PROGRESS_EVERY: Duration = Duration::from_secs(1);
const COLLECTED: usize = 10;
const MAX_ERROR: usize = 2000;

/// What the model is told when a call fails.
#[derive(Debug, thiserror::Error)]
enum ToolError {
    #[error("bad arguments: {0}")]
    Arguments(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("{0} must not be negative")]
    Negative(&'static str),
    #[error("`{id}` has had no assignment {assignment}")]
    NoAssignment { id: String, assignment: u32 },
    #[error(transparent)]
    Runtime(#[from] homing_runtime::Error),
}

type Answer<T = CallToolResponse> = Result<T, ToolError>;

pub(super) async fn call(
    service: &Service,
    request: CallToolRequestParams,
    context: &Context,
) -> Result<CallToolResponse, ErrorData> {
    let jobs = &service.jobs;
    let arguments = Value::from(request.arguments.unwrap_or_default());
    let answer = match &*request.name {
        "run_agent" => run_agent(jobs, arguments, context).await,
        "check_run" => check_run(jobs, arguments, context).await,
        "collect" => collect(jobs, arguments).await,
        "list_runs" => list_runs(jobs, arguments).await,
        "list_agents" => show(AgentList::of(&service.agents)),
        "send_message" => send_message(jobs, arguments).await,
        "cancel_run" => cancel_run(jobs, arguments, context).await,
        name => return Err(ErrorData::invalid_params(format!("there is no tool {name:?}"), None)),
    };
    Ok(answer.unwrap_or_else(|error| {
        let text: String = error.to_string().chars().take(MAX_ERROR).collect();
        CallToolResult::error(vec![ContentBlock::text(text)]).into()
    }))
}

fn show(view: impl Serialize) -> Answer {
    Ok(CallToolResult::structured(json!(view)).into())
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Answer<T> {
    Ok(serde_path_to_error::deserialize(arguments)?)
}

fn seconds(name: &'static str, seconds: f64) -> Answer<Duration> {
    Duration::try_from_secs_f64(seconds.min(1e12)).map_err(|_| ToolError::Negative(name))
}

/// Models often fill an optional field with an empty string.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunAgent {
    task: String,
    agent: Option<String>,
    id: Option<String>,
    background: Option<bool>,
    max_cost_usd: Option<f64>,
    max_tokens: Option<u64>,
    timeout_seconds: Option<u32>,
}

async fn run_agent(jobs: &Jobs, arguments: Value, context: &Context) -> Answer {
    let RunAgent { task, agent, id, background, max_cost_usd, max_tokens, timeout_seconds } =
        parse(arguments)?;
    let limits = JobLimits { max_cost_usd, max_tokens, timeout_seconds };
    // Named here, so that progress can be reported before the call returns.
    let id = given(id).unwrap_or_else(|| Uuid::new_v4().simple().to_string().split_off(20));
    let mut task = Task::new(task).with_name(&id).with_limits(limits.into());
    if let Some(agent) = given(agent) {
        task = task.with_agent(agent);
    }
    let job = if background == Some(true) {
        jobs.submit(task).await?
    } else if context.client_capabilities().is_some_and(|client| client.supports_tasks()) {
        let task = tasks::describe(jobs, &jobs.submit(task).await?);
        return Ok(CallToolResponse::Task(CreateTaskResult::new(task)));
    } else {
        with_progress(jobs, &id, context, jobs.run(task)).await?
    };
    Ok(view::result(RunView::of(&job, 0), job.status).into())
}

/// Tells a client that asked for it how the job is doing, for as long as `wait` takes.
async fn with_progress(
    jobs: &Jobs,
    id: &str,
    context: &Context,
    wait: impl Future<Output = homing_runtime::Result<Job>>,
) -> homing_runtime::Result<Job> {
    let Some(token) = context.meta.get_progress_token() else { return wait.await };
    let report = async {
        let mut count = 0.0;
        loop {
            tokio::time::sleep(PROGRESS_EVERY).await;
            count += 1.0;
            let message =
                jobs.get(id).await.map_or("starting".to_owned(), |job| next_step::progress(&job));
            let progress = ProgressNotificationParam::new(token.clone(), count);
            // If the client has gone, the call is dropped as well.
            let _ = context.peer.notify_progress(progress.with_message(message)).await;
        }
    };
    tokio::select! {
        job = wait => job,
        never = report => never,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckRun {
    id: String,
    wait_seconds: Option<f64>,
    offset: Option<usize>,
    assignment: Option<u32>,
}

async fn check_run(jobs: &Jobs, arguments: Value, context: &Context) -> Answer {
    let CheckRun { id, wait_seconds, offset, assignment } = parse(arguments)?;
    let patience = seconds("wait_seconds", wait_seconds.unwrap_or(0.0))?;
    let job = with_progress(jobs, &id, context, jobs.wait(&id, patience)).await?;
    let Some(earlier) = assignment.filter(|number| ![0, job.assignment].contains(number)) else {
        return show(RunView::of(&job, offset.unwrap_or(0)));
    };
    let found = jobs.outcome(&job, earlier).await?;
    let (_, outcome) = found.ok_or(ToolError::NoAssignment { id, assignment: earlier })?;
    show(OutcomeView::of(&outcome, offset.unwrap_or(0), view::PAGE))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Collect {
    cursor: Option<String>,
    since_hours: Option<f64>,
}

async fn collect(jobs: &Jobs, arguments: Value) -> Answer {
    let Collect { cursor, since_hours } = parse(arguments)?;
    let age = since_hours.map(|hours| seconds("since_hours", hours * 3600.0)).transpose()?;
    let cursor = given(cursor).or(age.map(|age| jobs.cursor_since(age)));
    let overview = jobs.overview(LISTED).await?;
    let page = jobs.collect(cursor.as_deref(), COLLECTED).await?;
    show(Collection::of(&page, &overview))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListRuns {
    cursor: Option<String>,
}

async fn list_runs(jobs: &Jobs, arguments: Value) -> Answer {
    let ListRuns { cursor } = parse(arguments)?;
    let page = jobs.list(given(cursor).as_deref(), LISTED).await?;
    show(RunList::of(&page))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SendMessage {
    id: String,
    text: String,
    key: Option<String>,
}

async fn send_message(jobs: &Jobs, arguments: Value) -> Answer {
    let SendMessage { id, text, key } = parse(arguments)?;
    let mut session = jobs.recipient(id).await?;
    if let Some(key) = given(key) {
        session = session.with_key(key);
    }
    session.send(text).await?;
    jobs.hand_over(&session).await?;
    show(RunView::of(&jobs.get(session.id().root()).await?, 0))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CancelRun {
    id: String,
}

async fn cancel_run(jobs: &Jobs, arguments: Value, context: &Context) -> Answer {
    let CancelRun { id } = parse(arguments)?;
    let job = jobs.get(id).await?;
    tasks::stop(jobs, &job, context).await?;
    show(RunView::of(&jobs.wait(&job.id, Duration::MAX).await?, 0))
}
