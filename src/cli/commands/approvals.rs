//! `homing approvals`, `approve`, `deny` and `answer`.

use clap::Args;
use homing::{Decision, ErrorKind, RequestView, Session, SessionId, Snapshot};
use homing_runtime::ParkedCall;
use homing_workspace::{Runtime, is_question, printable, waiting_approvals};
use serde_json::json;

use crate::cli::terminal::stdin::text_or_stdin;
use crate::cli::terminal::{ask, note, print};
use crate::cli::then::Then;
use crate::cli::views::{self, Effect};
use crate::cli::{Exit, Failure, Global};

#[derive(Args)]
pub(super) struct Approvals {
    /// Only this session and its descendants [default: every tree]
    session: Option<String>,
}

impl Approvals {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let observer = global.observer().await?;
        let mut requests = Vec::new();
        let mut shown = 0;
        let mut result = Ok(());
        if let Some(session) = &self.session {
            let (tree, top) = global.read(session).await?;
            requests = ask::for_person(&tree, &top);
            shown += show(global, &tree, &top).await?;
        } else {
            for root in observer.unfinished().await? {
                match observer.snapshot(&root).await {
                    Ok(tree) => {
                        requests.extend(ask::for_person(&tree, &root));
                        shown += show(global, &tree, &root).await?;
                    }
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => {
                        Failure::from(error).show();
                        result = Err(Failure::silent(Exit::Failed));
                    }
                }
            }
        }
        if global.json {
            print(json!(views::Approvals::of(&requests)))?;
            return result;
        }
        if shown == 0 {
            note("No call waits for approval.");
        }
        result
    }
}

/// Prints each call with how to answer it, unless JSON is wanted, and says how many there are.
async fn show(global: &Global, tree: &Snapshot, top: &SessionId) -> Result<usize, Failure> {
    let calls = ask::for_person(tree, top);
    if global.json || calls.is_empty() {
        return Ok(0);
    }
    let global = global.advising_on(tree);
    let workspace = global.workspace_of(tree);
    for call in &calls {
        let command =
            |verb, last: &str| global.command_line(&format!("{verb} {} {last}", call.session));
        let number = call.request.id.to_string();
        let answer = match is_question(&call.request) {
            true => format!("`{}`", command("answer", "TEXT")),
            false => format!("`{}` or `{}`", command("approve", &number), command("deny", &number)),
        };
        let call = ask::describe(workspace.as_ref(), tree, call, false).await;
        print(format_args!("{call}\nAnswer with {answer}.\n"))?;
    }
    Ok(calls.len())
}

#[derive(Args)]
struct Which {
    /// The session that asked, or an ancestor of it
    session: String,
    /// The request's number, where several wait
    id: Option<u64>,
    #[command(flatten)]
    then: Then,
}

impl Which {
    async fn find(&self, global: &Global) -> Result<(Snapshot, ParkedCall), Failure> {
        let (tree, top) = global.read(&self.session).await?;
        let mut requests = waiting_approvals(&tree, &top)?;
        requests.retain(|call| self.id.is_none_or(|id| id == call.request.id));
        let problem = match (requests.len(), self.id) {
            (1, _) => return Ok((tree, requests.remove(0))),
            (0, Some(id)) => format!("no request {id} waits for approval under `{top}`"),
            (0, None) => format!("no call waits for approval under `{top}`"),
            (count, _) => format!("{count} calls wait under `{top}`, so give the number of one"),
        };
        let list = global.command_line(&format!("approvals {}", top.root()));
        Err(Failure::usage(format!("{problem}; `{list}` lists them")))
    }
}

async fn decide(
    global: &Global,
    then: &Then,
    (tree, call): (Snapshot, ParkedCall),
    answer: ask::Answer,
) -> Result<(), Failure> {
    let ParkedCall { session: asker, request: RequestView { id, tool, .. }, .. } = &call;
    let decide = async |runtime: &Runtime, session: &Session| {
        let (word, rule) = match answer {
            ask::Answer::Always => ("approved", Some(runtime.approve_always(&tree, &call).await?)),
            ask::Answer::Once(decision) => {
                let word = match decision {
                    Decision::Approve => "approved",
                    Decision::Deny(_) => "denied",
                    _ => "answered",
                };
                // By number, so that a call which took this one's place meanwhile is not answered.
                session.in_incarnation(&tree.incarnation())?.decide(Some(*id), decision).await?;
                (word, None)
            }
        };
        let rule =
            rule.map(|rule| format!(" This tree now allows {}.", printable(&rule.to_string())));
        let sentence = format!("Request {id} of {asker}, to use {tool}, is {word}.");
        let effect = Effect::Decided { id: *id, tool: tool.clone(), decision: word };
        Ok((sentence + &rule.unwrap_or_default(), effect))
    };
    then.command(global, asker.as_str(), decide).await
}

#[derive(Args)]
pub(super) struct Approve {
    #[command(flatten)]
    which: Which,
    /// Also let this tree run the same command, or write in the same folder, without asking
    #[arg(long)]
    always: bool,
}

impl Approve {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let answer =
            if self.always { ask::Answer::Always } else { ask::Answer::Once(Decision::Approve) };
        decide(global, &self.which.then, self.which.find(global).await?, answer).await
    }
}

#[derive(Args)]
pub(super) struct Deny {
    #[command(flatten)]
    which: Which,
    /// What the agent is told, such as what to do instead
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Deny {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let answer = ask::Answer::Once(Decision::Deny(self.reason.unwrap_or_default()));
        decide(global, &self.which.then, self.which.find(global).await?, answer).await
    }
}

#[derive(Args)]
pub(super) struct Answer {
    /// The child that asked, or its item
    session: String,
    /// The answer, or `-` to read it from stdin
    text: String,
    #[command(flatten)]
    then: Then,
}

impl Answer {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let text = text_or_stdin(self.text, "answer")?;
        let (tree, top) = global.read(&self.session).await?;
        let mut questions = ask::for_person(&tree, &top);
        questions.retain(|call| is_question(&call.request));
        if questions.len() != 1 {
            let list = global.command_line(&format!("approvals {}", top.root()));
            return Err(Failure::usage(format!(
                "{} questions wait under `{top}`; name a child that has one, which `{list}` lists",
                questions.len()
            )));
        }
        let answer = ask::Answer::Once(Decision::Result(text));
        decide(global, &self.then, (tree, questions.remove(0)), answer).await
    }
}
